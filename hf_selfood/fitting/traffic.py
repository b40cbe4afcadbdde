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
NEIGHBOURS = 5  # an unseen intent needs about this many different texts to show
STANDARD_ERRORS = 2.5
BLOCK = 512


def has_excess(p_values: np.ndarray, calibration_rows: int) -> bool:
    """Whether low p-values are commoner than they would be among good texts alone."""
    noise = STANDARD_ERRORS * math.sqrt(1 / len(p_values) + 1 / calibration_rows)
    return any(np.mean(p_values <= p) > p + noise * math.sqrt(p * (1 - p)) for p in (DEFAULT_RATE, DOUBTFUL))


def find_ood(
    texts: Sequence[Text], rows: CalibrationRows, p_values: np.ndarray, bank: np.ndarray, calibration_rows: int
) -> np.ndarray:
    """The indices of the doubtful texts whose neighbours, among traffic and training texts, are mostly doubtful too.

    A mistyped or odd text of a known label lies among that label's good ones, so it is outvoted. Near-copies count
    once, so that no text can outvote the rest by being repeated.
    """
    if not len(rows):
        return np.empty(0, np.int64)
    groups = near_copy_groups(texts, rows.closest)
    voters = np.flatnonzero((groups < 0) | (groups == np.arange(len(groups))))
    if not has_excess(p_values[voters], calibration_rows):
        return np.empty(0, np.int64)
    points = np.concatenate([meaning_vectors(rows.views[voters]), bank])
    # Where a second look found noise, some may be left, so it takes more to call the text doubtful.
    levels = np.where(rows.scores < rows.bare_scores, NOISY_DOUBTFUL, DOUBTFUL)
    doubtful = np.pad((p_values <= levels)[voters], (0, len(bank)))
    asked, size = np.flatnonzero(doubtful), min(NEIGHBOURS + 1, len(points))  # a text is its own first neighbour
    votes = [
        doubtful[np.argpartition(points[block] @ points.T, -size)[:, -size:]].mean(1)
        for block in np.array_split(asked, len(asked) // BLOCK + 1)
    ]
    return voters[asked[np.concatenate(votes) > 0.5]]
