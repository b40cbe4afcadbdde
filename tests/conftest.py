import os
import runpy
from pathlib import Path

# Before any Hugging Face import: only the `minilm` fixture may reach beyond this machine.
from tests.loopback_hub import LoopbackHub

OWN_ENVIRONMENT = dict(os.environ)
HUB = LoopbackHub()
os.environ |= HUB.environment()
os.environ.pop("HF_HUB_OFFLINE", None)

import pytest  # noqa: E402
import torch  # noqa: E402

from hf_selfood import OODDetector  # noqa: E402
from hf_selfood.cli.main import main  # noqa: E402
from hf_selfood.defaults import MODEL  # noqa: E402
from tests import tiny  # noqa: E402


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture
def hub(monkeypatch):
    HUB.reset()
    monkeypatch.setenv("HF_TOKEN", "alice-token")
    return HUB


@pytest.fixture(scope="session")
def minilm():
    """The files of the default encoder, downloaded once into your own cache."""
    files = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
    code = f"from huggingface_hub import snapshot_download as get; print(get({MODEL!r}, allow_patterns={files}))"
    folder = Path(tiny.python("-c", code, env=OWN_ENVIRONMENT | {"HF_HUB_DISABLE_TELEMETRY": "1"}).strip())
    return {name: folder / name for name in files}


@pytest.fixture
def hub_with_minilm(hub, minilm):
    hub.add(MODEL, {name: path.read_bytes() for name, path in minilm.items()})
    return hub


@pytest.fixture(scope="session")
def encoder_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    tiny.model().base_model.save_pretrained(folder)
    tiny.tokenizer().save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def detector_folder(encoder_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("detector")
    OODDetector.fit(encoder_folder, tiny.rows(150), tiny.rows(120, seed=1), device="cpu").save_pretrained(folder)
    return folder


@pytest.fixture
def detector(detector_folder):
    return OODDetector.from_pretrained(detector_folder, device="cpu")


@pytest.fixture
def run_example(monkeypatch, capsys):
    """Runs a script of examples/ as `python` would, and gives what it printed."""

    def run(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        runpy.run_path(str(tiny.ROOT / f"examples/{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.fixture
def selfood(capsys):
    """Runs the command, checks its exit code, and gives its stdout and stderr."""

    def run(*arguments, code=0):
        capsys.readouterr()
        assert main(list(map(str, arguments))) == code, capsys.readouterr().err
        return capsys.readouterr()

    return run
