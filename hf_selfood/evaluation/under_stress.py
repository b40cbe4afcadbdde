"""How a detector does on its test rows once they are typed carelessly."""

import random
from collections.abc import Callable, Iterable
from typing import TypedDict

import numpy as np

from ..data.examples import Text
from ..detector import OODDetector
from .answers import Answers, answer_texts
from .stress import KINDS

STRESSED_ROWS = 300  # on each side: a share of 10% is then known to within 4 points


class StressFigures(TypedDict):
    """Fractions for one kind of noise. `ood_accepted` is None where there is no OOD text."""

    false_reject_rate: float
    accuracy: float
    ood_accepted: float | None


class Stress(TypedDict):
    """How many rows were sampled, and their figures when `clean` and under each of `stress.KINDS`."""

    rows: int
    ood_rows: int
    kinds: dict[str, StressFigures]


def _sample(sets: Iterable[Answers]) -> list[tuple[Answers, int]]:
    rows = [(found, row) for found in sets for row, text in enumerate(found.texts) if "".join(text).strip()]
    return random.Random(0).sample(rows, min(len(rows), STRESSED_ROWS))


def _noisy(text: Text, noise: Callable[[str, random.Random], str], rng: random.Random) -> Text:
    return noise(text, rng) if isinstance(text, str) else (noise(text[0], rng), text[1])


def measure_stress(detector: OODDetector, inside: Answers, ood: Iterable[Answers]) -> Stress | None:
    """The figures of one seeded sample under each kind of noise, or None if every test row is blank."""
    if not (good := _sample([inside])):
        return None
    sample = good + _sample(ood)
    truth = np.array([inside.truth[row] for _, row in good])

    def figures(rejected: np.ndarray, closest: np.ndarray) -> StressFigures:
        return StressFigures(
            false_reject_rate=float(rejected[: len(good)].mean()),
            accuracy=float(np.mean(closest[: len(good)] == truth)),
            ood_accepted=float(np.mean(~rejected[len(good) :])) if len(sample) > len(good) else None,
        )

    rejected, closest = zip(*((found.rejected[row], found.closest[row]) for found, row in sample), strict=True)
    kinds = {"clean": figures(np.array(rejected), np.array(closest))}
    for kind, noise in KINDS.items():
        rng = random.Random(0)
        noisy = answer_texts(detector, [_noisy(found.texts[row], noise, rng) for found, row in sample], None, "Stress")
        kinds[kind] = figures(noisy.rejected, noisy.closest)
    return Stress(rows=len(good), ood_rows=len(sample) - len(good), kinds=kinds)
