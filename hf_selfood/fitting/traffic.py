"""Telling which texts of unlabelled traffic are out of scope. No text is ever taken to be in scope."""

import math
from collections.abc import Sequence

import numpy as np

from ..data.examples import Text
from ..decision.verdicts import meaning_vectors
from ..defaults import DEFAULT_RATE
from ..scoring.memory import CalibrationRows
from ..text.copies import near_copy_groups

MAX_TRAFFIC = 20_000  # distinct texts that one update reads
DOUBTFUL, NOISY_DOUBTFUL = 0.2, 0.05  # p-values up to which a text is doubtful
NEIGHBOURS = 2  # few, so that an unseen intent shows with a handful of texts
STANDARD_ERRORS = 2.5
BLOCK = 512


def has_excess(p_values: np.ndarray, calibration_rows: int) -> bool:
    """Whether low p-values are commoner than they would be among good texts alone."""
    noise = STANDARD_ERRORS * math.sqrt(1 / len(p_values) + 1 / calibration_rows)
    return any(np.mean(p_values <= p) > p + noise * math.sqrt(p * (1 - p)) for p in (DEFAULT_RATE, DOUBTFUL))


def voters_among(texts: Sequence[Text], closest: np.ndarray) -> np.ndarray:
    """A mask in which near-copies count once, so that no text can outvote the rest by being repeated."""
    groups = near_copy_groups(texts, closest) if len(texts) else closest
    return (groups < 0) | (groups == np.arange(len(groups)))


def find_ood(rows: CalibrationRows, p_values: np.ndarray, bank: np.ndarray, calibration_rows: int) -> np.ndarray:
    """A mask of the doubtful texts whose neighbourhood, among traffic and training texts, is mostly doubtful too.

    An odd text of a known label lies among that label's good ones, so it is outvoted.
    """
    found = np.zeros(len(rows), bool)
    if not len(rows) or not has_excess(p_values, calibration_rows):
        return found
    points = np.concatenate([meaning_vectors(rows.views), bank])
    # Where a second look found noise, some may be left, so it takes more to call the text doubtful.
    doubtful = np.pad(p_values <= np.where(rows.scores < rows.bare_scores, NOISY_DOUBTFUL, DOUBTFUL), (0, len(bank)))
    asked, size = np.flatnonzero(doubtful), NEIGHBOURS + 1  # a text is its own first neighbour
    for block in np.array_split(asked, len(asked) // BLOCK + 1):
        found[block] = doubtful[np.argpartition(points[block] @ points.T, -size)[:, -size:]].mean(1) > 0.5
    return found
