"""Whether a cheaper form of a detector may stand in for the one that was calibrated."""

import math
from collections.abc import Sequence

import numpy as np

from ...decision.verdicts import Scored
from ...text.tokens import Rows

# The root mean square of the moves in rank, as a share of all rows. Noise of that size costs about a tenth of a point
# of AUROC. Only the upper half counts: the lowest scores lie close together, and far from any threshold or OOD text.
RANK_NOISE = 0.03
REJECTED_SHIFT, ACCURACY_LOSS, CHANGED_LABELS = 0.005, 0.002, 0.03
LEAST_ROWS, MOST_ROWS, MOST_TOKENS = 16, 256, 4096
DROPPED_SHARE = 0.25


def trial_rows(rows: Rows | None, special_tokens: Sequence[int]) -> Rows | None:
    """A sample that is quick to score, or None if there are too few rows to judge by.

    Every second row loses some tokens. Little data is calibrated on its own training rows, which the finished scorer
    knows by heart: as they stand, their scores are all alike, and far below the threshold.
    """
    if rows is None or (~rows.blank).sum() < LEAST_ROWS:
        return None
    random = np.random.default_rng(0)
    order = random.permutation(np.flatnonzero(~rows.blank))[:MOST_ROWS]
    sample = rows.select(order[: max((rows.lengths[order].cumsum() <= MOST_TOKENS).sum(), 2 * LEAST_ROWS)])
    for index in range(1, len(sample), 2):
        row = sample.tokens[index]
        ordinary = random.permutation(np.flatnonzero(~np.isin(row[0], special_tokens)))
        sample.tokens[index] = np.delete(row, ordinary[1:][: math.ceil(DROPPED_SHARE * len(ordinary))], axis=1)
    return sample


def _centiles(scores: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """From 0 to 1, and smooth, so that a small move never counts as a whole rank."""
    values, counts = np.unique(reference, return_counts=True)
    return np.interp(scores, values, (counts.cumsum() - counts / 2) / len(reference), left=0, right=1)


def _share_rejected(centiles: np.ndarray) -> float:
    """The mean of the shares above the 90th to the 100th centile, which is steadier than that above the 95th."""
    return float(np.interp(centiles, (0.9, 1), (0, 1)).mean())


def agrees(found: Scored, reference: Scored, labels: np.ndarray) -> bool:
    """Whether `found` keeps the labels, the accuracy, the order of the scores and the share rejected of `reference`.

    Each bound allows for what chance does to so few rows.
    """
    if not np.isfinite(found.scores).all():
        return False
    rows = len(labels)
    centiles, expected = (_centiles(part.scores, reference.scores) for part in (found, reference))
    moves = (centiles - expected)[np.maximum(centiles, expected) >= np.median(expected)]
    losses = (reference.closest == labels).astype(int) - (found.closest == labels)
    return bool(
        np.sqrt(np.mean(moves**2)) <= RANK_NOISE * (1 + 1.5 / math.sqrt(len(moves)))
        and abs(_share_rejected(centiles) - _share_rejected(expected)) <= REJECTED_SHIFT + 0.5 / rows
        and np.mean(found.closest != reference.closest) <= CHANGED_LABELS + 1 / rows
        and losses.sum() <= ACCURACY_LOSS * rows + 1.5 * math.sqrt(np.count_nonzero(losses))
    )
