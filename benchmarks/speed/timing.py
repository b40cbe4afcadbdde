"""Timing rivals side by side."""

import time
from collections.abc import Callable, Mapping

import torch

Work = Callable[[], object]


def timed(work: Work) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def race(rivals: Mapping[str, Work], rounds: int) -> dict[str, float]:
    """Each rival's best seconds. They take turns, so that a slow spell of the machine hits them alike."""
    times = [[timed(work) for work in rivals.values()] for _ in range(rounds)]
    return dict(zip(rivals, map(min, zip(*times, strict=True)), strict=True))


def fastest(settings: Mapping[str, Work]) -> dict[str, Work]:
    """The best of several ways to set one rival up, under its title."""
    next(iter(settings.values()))()  # or the first would pay for warming up
    seconds = race(settings, 1)
    best = min(seconds, key=seconds.__getitem__)
    return {best: settings[best]}


def warm_race(rivals: Mapping[str, Work], rounds: int = 3) -> dict[str, float]:
    race(rivals, 1)
    return race(rivals, rounds)
