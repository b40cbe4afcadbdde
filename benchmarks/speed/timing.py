"""Timing rivals side by side."""

import time
from collections.abc import Callable
from typing import Any

import torch


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start, result = time.perf_counter(), work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start, result


def race(rivals: dict[str, Callable[[], Any]], rounds: int) -> dict[str, float]:
    """Each rival's best seconds. They take turns, so that a slow spell of the machine hits them alike."""
    times = [[timed(work)[0] for work in rivals.values()] for _ in range(rounds)]
    return dict(zip(rivals, map(min, zip(*times, strict=True)), strict=True))
