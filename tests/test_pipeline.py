from types import MappingProxyType

import pytest
from datasets import Dataset
from transformers import pipeline
from transformers.pipelines.pt_utils import KeyDataset

from hf_selfood import OODDetector
from hf_selfood.backends.onnx import build
from hf_selfood.backends.onnx.backend import OnnxBackend
from hf_selfood.backends.torch import TorchBackend
from tests import tiny

TEXTS = [*tiny.texts(tiny.rows(9, 2)), *tiny.strange(3), ""]


@pytest.fixture
def pipe(detector_folder):
    return pipeline("ood-detection", model=detector_folder, device="cpu")


def test_lists_and_data_sets_get_the_detectors_verdicts(pipe, detector):
    data = Dataset.from_dict({"text": TEXTS})
    assert pipe(TEXTS, batch_size=8) == list(pipe(data)) == list(pipe(KeyDataset(data, "text")))
    assert pipe(TEXTS) == detector.predict(TEXTS)
    assert pipe(TEXTS[0]) == detector.predict(TEXTS[:1])
    assert "BertForSequenceClassification" in repr(pipe)


def test_a_pair_may_be_a_mapping(pipe, detector):
    pair, expected = {"text": "soup rice", "text_pair": "cash"}, detector.predict([("soup rice", "cash")])
    assert pipe(pair) == pipe([pair]) == pipe(MappingProxyType(pair)) == expected != pipe("soup rice")


def test_a_calls_top_k_goes_before_the_constructors(detector_folder, detector):
    pipe = pipeline("ood-detection", model=detector_folder, device="cpu", top_k=2)
    assert pipe(TEXTS) == detector.predict(TEXTS, top_k=2)
    assert len(pipe("soup", top_k=3)[0]["top"]) == 3 and "top" not in pipe("soup", top_k=None)[0]
    with pytest.raises(ValueError, match="top_k"):
        pipe("soup", top_k=0)
    with pytest.raises(TypeError, match="function_to_apply"):
        pipe("soup", function_to_apply="none")


def test_it_takes_the_fast_path_and_loads_no_torch_model(tmp_path, detector, monkeypatch):
    monkeypatch.setattr(build, "LEAST_PARAMETERS", 0)
    detector.save_pretrained(tmp_path)
    slow = pipeline("ood-detection", model=tmp_path, device="cpu", backend="torch")
    assert isinstance(slow.detector.backend, TorchBackend)
    monkeypatch.delattr(TorchBackend, "load")
    pipe = pipeline("ood-detection", model=tmp_path, device=-1)
    assert isinstance(pipe.detector.backend, OnnxBackend) and pipe.device.type == "cpu"
    assert pipe(TEXTS) == OODDetector.from_pretrained(tmp_path, device="cpu").predict(TEXTS)


def test_the_callers_detector_is_not_changed(detector):
    pipe = pipeline("ood-detection", model=detector, device="cpu", false_reject_rate=0.5)
    assert (pipe.detector.false_reject_rate, detector.false_reject_rate) == (0.5, 0.05)


def test_it_saves_a_plain_classifier_and_no_code(tmp_path, pipe):
    pipe.save_pretrained(tmp_path)
    assert not list(tmp_path.glob("*.py")) and "custom_pipelines" not in (tmp_path / "config.json").read_text()
    plain = pipeline("text-classification", model=tmp_path, device="cpu")
    assert [row["label"] for row in plain(TEXTS)] == [row["closest_label"] for row in pipe(TEXTS)]
    assert pipeline("ood-detection", model=plain.model)(TEXTS) == pipe(TEXTS)
    (tmp_path / "ood_detector.json").unlink()
    with pytest.raises(FileNotFoundError, match="plain classifier"):
        pipeline("ood-detection", model=tmp_path)
