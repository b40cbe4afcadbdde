import json
import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from hf_selfood import OODDetector
from hf_selfood.backends import base
from hf_selfood.backends.onnx import build, parts
from hf_selfood.backends.onnx.backend import OnnxBackend
from hf_selfood.backends.torch import TorchBackend
from hf_selfood.hub.manifest import FAST_GRAPH
from hf_selfood.modeling.head import Head
from hf_selfood.scorers import Energy
from tests import tiny

TEXTS = [*tiny.texts(tiny.rows(200, 2, words=(1, 12))), *tiny.strange(20), "", "soup " * 400]


@pytest.fixture(scope="module")
def saved(encoder_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("int8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "LEAST_PARAMETERS", 0)
        patch.setattr(build, "LEAST_BANK_ROWS", 100)
        OODDetector.fit(encoder_folder, tiny.rows(300), tiny.rows(600, 1), device="cpu").save_pretrained(folder)
    return folder


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "detector")


@pytest.fixture
def fast(folder):
    return OODDetector.from_pretrained(folder, device="cpu")


def test_a_cpu_gets_int8_with_the_labels_and_the_rate_of_torch(fast, folder):
    exact = OODDetector.from_pretrained(folder, device="cpu", backend="torch")
    assert isinstance(exact.backend, TorchBackend) and fast.backend.runner.metadata["encoder"] == "int8"
    texts = tiny.texts(tiny.rows(1500, 3))
    found, expected = fast.predict(texts), exact.predict(texts)
    assert np.mean([a["closest_label"] == b["closest_label"] for a, b in zip(found, expected, strict=True)]) > 0.99
    assert np.mean([row["is_ood"] for row in found]) == pytest.approx(
        np.mean([row["is_ood"] for row in expected]), abs=0.006
    )


def test_tiny_models_get_no_graph(detector_folder, detector):
    assert not (detector_folder / FAST_GRAPH).exists() and isinstance(detector.backend, TorchBackend)


@pytest.mark.parametrize("threads", ["1", "3"])
def test_a_score_depends_on_neither_its_batch_nor_other_callers(fast, monkeypatch, threads):
    backend = fast.backend
    together = backend.run(backend.tokenise(TEXTS))
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda text: backend.run(backend.tokenise([text])), TEXTS))
    np.testing.assert_allclose([part.scores[0] for part in alone], together.scores, atol=1e-4, rtol=1e-4)


def test_serving_imports_no_torch_and_starts_no_telemetry(fast, folder, tmp_path):
    """With telemetry on, onnxruntime keeps a device id and a queue of events under the home folder."""
    code = """
import json, sys
from hf_selfood import OODDetector
from hf_selfood.backends import base

class Watcher:
    def find_spec(self, name, *_):
        assert name not in ("torch", "transformers"), name
        assert name != "onnxruntime" or sys.modules["os"].environ["ORT_DISABLE_TELEMETRY"] == "1"

assert not {"torch", "transformers", "onnxruntime"} & set(sys.modules)
sys.meta_path.insert(0, Watcher())
base.GPU_FILES = ()
print(json.dumps(OODDetector.from_pretrained(sys.argv[1]).predict(sys.argv[2:])))
"""
    (home := tmp_path / "home").mkdir()
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("ORT_", "XDG_"))}
    output = tiny.python("-c", code, folder, *TEXTS[:9], env=environment | {"HOME": str(home), "PATH": ""})
    assert json.loads(output) == fast.predict(TEXTS[:9])
    assert not list(home.iterdir())


def test_torch_is_asked_for_the_device_where_a_driver_is_found(monkeypatch):
    monkeypatch.setattr(base, "GPU_FILES", (__file__,))
    monkeypatch.setattr("hf_selfood.modeling.precision.default_device", lambda: torch.device("cuda:0"))
    assert [base.means_cpu(device) for device in (None, "auto", "cuda", 0)] == [False] * 4
    assert all(base.means_cpu(device) for device in ("cpu", -1, torch.device("cpu")))


def test_a_pickle_predicts_without_the_folder(fast, folder):
    expected, _ = fast.predict(TEXTS), fast.model
    content = pickle.dumps(fast)
    shutil.rmtree(folder)
    assert pickle.loads(content).predict(TEXTS) == expected


@pytest.mark.parametrize("replaced", [True, False])
def test_torch_objects_never_come_from_another_detector(fast, folder, detector, replaced):
    expected = fast.predict(TEXTS)
    detector.save_pretrained(folder) if replaced else shutil.rmtree(folder)
    assert fast.predict(TEXTS) == expected
    with pytest.raises(ValueError, match="removed or replaced"):
        fast.backend.as_torch()


@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_saving_again_keeps_the_int8_verdicts(fast, folder, backend):
    expected = fast.predict(TEXTS)
    OODDetector.from_pretrained(folder, device="cpu", backend=backend).save_pretrained(folder)
    assert OODDetector.from_pretrained(folder, device="cpu").predict(TEXTS) == expected


@pytest.mark.parametrize("through_torch", [False, True])
def test_new_parts_keep_the_encoders_graph(fast, tmp_path, monkeypatch, through_torch):
    monkeypatch.delattr(parts, "encoder_graph")
    rows = fast.backend.tokenise(TEXTS)
    before, head = fast.backend.run(rows), Head(torch.randn(4, 32), torch.randn(4))
    old = fast.backend.as_torch() if through_torch else fast.backend

    new = old.with_parts(Energy(), head, list("abcd"))
    new.save(tmp_path, {})

    assert type(new) is type(old)
    expected = -head(torch.from_numpy(before.sentence)).logsumexp(1)
    for backend in [OnnxBackend.load(tmp_path, "new", fast.manifest), *[new] * (not through_torch)]:
        np.testing.assert_array_equal(backend.run(rows).views, before.views)
        np.testing.assert_allclose(backend.run(rows).scores, expected, atol=1e-4)
    np.testing.assert_array_equal(fast.backend.run(rows).scores, before.scores)


@pytest.mark.parametrize(("file", "message"), [(FAST_GRAPH, "fingerprint"), ("tokenizer.json", "truncated")])
def test_a_truncated_file_is_named(folder, file, message):
    (folder / file).write_bytes((folder / file).read_bytes()[:-99])
    with pytest.raises(ValueError, match=message):
        OODDetector.from_pretrained(folder, device="cpu")


@pytest.mark.gpu
def test_a_gpu_gets_torch_and_leaves_the_graph_in_a_save(fast, folder, tmp_path):
    on_gpu = OODDetector.from_pretrained(folder)
    assert on_gpu.model.device.type == "cuda"
    on_gpu.save_pretrained(tmp_path / "again")
    assert OODDetector.from_pretrained(tmp_path / "again", device="cpu").predict(TEXTS) == fast.predict(TEXTS)
