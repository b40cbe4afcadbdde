"""Choosing the precision of the forward pass from the hardware."""

from typing import Any

import torch

PRECISIONS = ("auto", "float32", "bfloat16")
# Below this size the casts cost more than the faster products save.
MIN_PARAMETERS_FOR_BF16 = 5_000_000


def default_device() -> torch.device:
    return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")


def has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def check_precision(precision: str) -> None:
    if precision not in PRECISIONS:
        raise ValueError(f"Unknown precision {precision!r}. Choose from: {', '.join(PRECISIONS)}.")


def resolve_precision(precision: str, model: Any, device: torch.device) -> str:
    check_precision(precision)
    if precision != "auto":
        return precision
    return "bfloat16" if has_fast_bf16(device) and model.num_parameters() >= MIN_PARAMETERS_FOR_BF16 else "float32"
