"""Whether traffic still looks like the calibration data."""

import math
import random
from dataclasses import dataclass

import numpy as np

from ..stats.metrics import accepted_counts

FALSE_ALARM = 0.005  # for each of the two tests


class Reservoir:
    """A seeded, even sample of a stream of scores."""

    def __init__(self, size: int) -> None:
        self.size, self.seen, self._random = size, 0, random.Random(0)
        self.items: list[float] = []

    def add(self, item: float) -> None:
        self.seen += 1
        if self.seen <= self.size:
            self.items.append(item)
        elif (slot := self._random.randrange(self.seen)) < self.size:
            self.items[slot] = item


@dataclass
class Drift:
    """The outcome of two tests.

    Attributes:
        gap: the Kolmogorov-Smirnov distance between the two sets of scores.
        limit: the largest gap that chance explains.
        most_rejected: the largest share rejected that chance explains.
        found: whether the traffic is past either.
    """

    gap: float
    limit: float
    most_rejected: float
    found: bool


def measure_drift(calibration: np.ndarray, traffic: np.ndarray, rejected_share: float, rate: float) -> Drift:
    """Whether the scores as a whole, or the share rejected, differ from the calibration data by more than chance."""
    n, m = len(calibration), len(traffic)
    first, second = accepted_counts(np.concatenate([calibration, traffic]), np.arange(n + m) >= n)
    gap = float(np.abs(first / n - second / m).max())
    limit = math.sqrt(-math.log(FALSE_ALARM / 2) / 2 * (1 / n + 1 / m))
    # The true rate of a conformal threshold is beta-distributed, and the traffic is a binomial draw at that rate.
    rng, above = np.random.default_rng(0), max(int(rate * (n + 1)), 1)
    most = float(np.quantile(rng.binomial(m, rng.beta(above, n + 1 - above, 20_000)), 1 - FALSE_ALARM)) / m
    return Drift(gap, min(limit, 1), most, gap > limit or rejected_share > most)
