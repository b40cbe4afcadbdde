"""Choosing the precision of the forward pass from the hardware."""

import torch
from transformers import PreTrainedModel

Device = torch.device | str | int

PRECISIONS = ("auto", "float32", "bfloat16")
# Below this size the casts cost more than the faster products save.
MIN_PARAMETERS_FOR_BF16 = 5_000_000


def default_device() -> torch.device:
    return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")


def host_device(device: torch.device) -> torch.device:
    """Where float64 work on a model's outputs runs: beside the model under CUDA, and else on the CPU. MPS has none."""
    return device if device.type == "cuda" else torch.device("cpu")


def has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def check_precision(precision: str) -> None:
    if precision not in PRECISIONS:
        raise ValueError(f"Unknown precision {precision!r}. Choose from: {', '.join(PRECISIONS)}.")


def resolve_precision(precision: str, model: PreTrainedModel, device: torch.device) -> str:
    check_precision(precision)
    if precision != "auto":
        return precision
    return "bfloat16" if has_fast_bf16(device) and model.num_parameters() >= MIN_PARAMETERS_FOR_BF16 else "float32"
