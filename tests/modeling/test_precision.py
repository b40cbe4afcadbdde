import pytest
import torch

from hf_selfood.modeling.precision import default_device, has_fast_bf16, host_device, parse_device


@pytest.fixture
def machine(monkeypatch):
    def with_devices(kind, count):
        monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: kind and torch.device(kind))
        monkeypatch.setattr(torch.accelerator, "device_count", lambda: count)
        monkeypatch.setattr(torch.accelerator, "current_device_index", lambda: 0)

    monkeypatch.delenv("ACCELERATE_USE_CPU", raising=False)
    return with_devices


@pytest.mark.parametrize(
    ("kind", "device", "host"), [(None, "cpu", "cpu"), ("mps", "mps:0", "cpu"), ("cuda", "cuda:0", "cuda:0")]
)
def test_the_default_device_is_the_accelerator_and_only_cuda_does_float64_work(machine, kind, device, host):
    machine(kind, 1)
    assert default_device() == parse_device(None) == parse_device("auto") == torch.device(device)
    assert host_device(default_device()) == torch.device(host)


def test_accelerate_can_ask_for_the_cpu(machine, monkeypatch):
    machine("mps", 1)
    monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
    assert default_device() == torch.device("cpu")


def test_apple_silicon_runs_float32():
    assert not has_fast_bf16(torch.device("mps"))


@pytest.mark.parametrize(
    ("value", "device"),
    [
        ("CPU", "cpu"),
        (-1, "cpu"),
        ("cuda", "cuda:0"),
        (1, "cuda:1"),
        ("1", "cuda:1"),
        (torch.device("cuda", 1), "cuda:1"),
    ],
)
def test_a_device_is_named_as_in_torch_or_in_a_pipeline(machine, value, device):
    machine("cuda", 2)
    assert parse_device(value) == torch.device(device)


@pytest.mark.parametrize("value", ["gpu", "cuda", "mps:1", 1, "meta", ""])
def test_an_unknown_or_absent_device_is_refused_with_those_that_are_there(machine, value):
    machine("mps", 1)
    with pytest.raises(ValueError, match="Choose from: auto, cpu, mps:0"):
        parse_device(value)
