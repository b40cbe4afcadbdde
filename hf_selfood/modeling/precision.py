"""Choosing the device, and the precision of the forward pass from the hardware."""

import torch
from accelerate.utils import parse_flag_from_env
from transformers import PreTrainedModel

Device = torch.device | str | int

PRECISIONS = ("auto", "float32", "bfloat16")
# Below this size the casts cost more than the faster products save.
MIN_PARAMETERS_FOR_BF16 = 5_000_000


def _accelerator() -> torch.device | None:
    return torch.accelerator.current_accelerator(check_available=True)


def default_device() -> torch.device:
    """The device that Trainer would pick: the machine's accelerator, such as CUDA or Apple's MPS, or else the CPU."""
    accelerator = _accelerator()
    if accelerator is None or parse_flag_from_env("ACCELERATE_USE_CPU"):
        return torch.device("cpu")
    return torch.device(accelerator.type, torch.accelerator.current_device_index())


def parse_device(value: Device | None) -> torch.device:
    """A device that this machine has.

    Args:
        value: a device or its name, such as "cpu", "mps" or "cuda:1"; the number of an accelerator, or -1 for the CPU,
            as in `pipeline`; or None or "auto" for `default_device()`.
    """
    name = str(value).strip().lower()
    if value is None or name == "auto":
        return default_device()
    if name in ("cpu", "cpu:0", "-1"):
        return torch.device("cpu")
    accelerator = _accelerator()
    present = (
        [f"{accelerator.type}:{index}" for index in range(torch.accelerator.device_count())] if accelerator else []
    )
    if accelerator and name == accelerator.type:
        name = f"{name}:{torch.accelerator.current_device_index()}"
    elif accelerator and name.isdecimal():
        name = f"{accelerator.type}:{name}"
    if name not in present:
        raise ValueError(
            f"There is no device {str(value)!r} here. Choose from: {', '.join(['auto', 'cpu', *present])}."
        )
    return torch.device(name)


def host_device(device: torch.device) -> torch.device:
    """Where float64 work on a model's outputs runs: beside the model under CUDA, and else on the CPU. MPS has none."""
    return device if device.type == "cuda" else torch.device("cpu")


def has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)


def check_precision(precision: str) -> None:
    if precision not in PRECISIONS:
        raise ValueError(f"Unknown precision {precision!r}. Choose from: {', '.join(PRECISIONS)}.")


def resolve_precision(precision: str, model: PreTrainedModel, device: torch.device) -> str:
    check_precision(precision)
    if precision != "auto":
        return precision
    return "bfloat16" if has_fast_bf16(device) and model.num_parameters() >= MIN_PARAMETERS_FOR_BF16 else "float32"
