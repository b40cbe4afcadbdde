"""Choosing the scorer by name, and the false-reject rate from OOD examples."""

import copy
from collections.abc import Mapping

import numpy as np

from ..decision.calibration import RATES, rows_needed
from ..defaults import DEFAULT_RATE
from ..registry import build
from ..scorers import SCORERS, Auto, Scorer, scorer_name

CHOOSING_SHARE = 1 / 3  # of the calibration rows choose the rate, and are then kept from the threshold
# A rate below the default must leave this many calibration rows above its threshold, or one odd row would set it.
TAIL_ROWS = 4


def make_scorer(choice: str | Scorer | type[Scorer], settings: Mapping[str, object] | None = None) -> Scorer:
    """A scorer of our own to fit."""
    scorer = copy.deepcopy(build(choice, SCORERS, "scorer", settings))
    if not isinstance(scorer, Scorer):
        raise TypeError(f"A scorer is a name or a hf_selfood.scorers.Scorer, not {type(scorer).__name__}.")
    return scorer


def check_scorer(scorer: Scorer, rate: float | None, has_ood_examples: bool, has_traffic: bool) -> None:
    """Refuse a request that the data at hand cannot meet."""
    if not has_ood_examples and (scorer.needs_ood_examples or rate is None):
        what = "Choosing the false-reject rate" if rate is None else f"The scorer {scorer_name(scorer)!r}"
        raise ValueError(f"{what} needs OOD examples. Pass them with --ood-examples DATA (ood_examples= in Python).")
    if rate is None and scorer.needs_ood_examples:
        raise ValueError(
            "A scorer that learns from the OOD examples cannot also choose the rate with them. Set a rate."
        )
    if has_traffic and not isinstance(scorer, Auto):
        raise ValueError(f"Only the scorer 'auto' learns from traffic, and this is {scorer_name(scorer)!r}.")


def least_rate(rate: float | None) -> float:
    """The rate that the calibration rows must be able to reach."""
    return RATES[-1] if rate is None else rate


def choose_rate(inside: np.ndarray, outside: np.ndarray, calibration_rows: int) -> float:
    """The rate with the least sum of false rejects and misses; of several, the middle one."""
    lowest = min(DEFAULT_RATE, TAIL_ROWS / calibration_rows)
    rates = np.array([rate for rate in RATES if rate >= lowest and rows_needed(rate) <= calibration_rows])
    missed = (outside[:, None] <= np.quantile(inside, 1 - rates, method="higher")).mean(0)
    best = np.flatnonzero(np.isclose(rates + missed, (rates + missed).min()))
    return float(rates[best[len(best) // 2]])
