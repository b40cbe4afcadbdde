"""Keeping the false rejects from falling on a few kinds of good text: long ones, and those of thin labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

UNUSUAL = 2  # a text is long at this many times the median length, and a label thin at the usual size over it
FEWEST_ROWS = 2  # an allowance that rests on this many rows is halved


def excess(scores: np.ndarray, others: np.ndarray) -> float:
    """By how much the higher `scores` exceed the higher `others`, if at all."""
    if not len(scores) or not len(others):
        return 0.0
    steps = np.linspace(0.6, 0.9, 7)  # high enough to speak for the threshold, and low enough to be steady
    gap = np.mean(np.quantile(scores, steps) - np.quantile(others, steps))
    return float(max(gap, 0) * len(scores) / (len(scores) + FEWEST_ROWS))


def _slope(scores: np.ndarray, amounts: np.ndarray) -> float:
    """The `excess` of the rows that have an amount, for each unit of it."""
    unusual = amounts > 0
    return excess(scores[unusual], scores[~unusual]) / amounts[unusual].mean() if unusual.any() else 0.0


@dataclass(eq=False)
class Allowance:
    """What is taken off a text's score, for its closest label and for its length.

    Attributes:
        by_label: (C,), for thin labels. Text of another kind is often closest to one, so this stops at a score's floor.
        by_new_label: (C,), for labels that came with an update. Their style is new too, so this has no floor.
        log_lengths, by_length: the corners of the allowance for length, which rises, stays level, and falls again.
    """

    by_label: np.ndarray
    by_new_label: np.ndarray
    log_lengths: np.ndarray
    by_length: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, labels: np.ndarray, lengths: np.ndarray, sizes: np.ndarray) -> "Allowance":
        """From the calibration rows' scores, true labels and lengths, and the number of training rows of each label."""
        logs, start = np.log(lengths), np.log(UNUSUAL * np.median(lengths))
        span = np.median(logs[logs > start]) - start if (logs > start).any() else 1.0
        longness = (logs - start).clip(0, span)
        slope = _slope(scores, longness)
        usual = np.median(np.repeat(sizes, sizes))
        thinness = np.log(usual / UNUSUAL / sizes.clip(1)).clip(0) * (sizes > 0)
        by_label = thinness * _slope(scores - slope * longness, thinness[labels])
        # Text far longer than any calibration row is not like them, and gets nothing.
        corners = np.append([start, start + span], max(logs.max(), start + span) + np.log([1.25, 2]))
        return cls(by_label, np.zeros_like(by_label), corners, slope * span * np.array([0, 1, 1, 0]))

    def with_new_labels(self, amounts: Sequence[float]) -> "Allowance":
        by_label = np.pad(self.by_label, (0, len(amounts)))
        return replace(self, by_label=by_label, by_new_label=np.append(self.by_new_label, amounts))

    def applied(self, scores: np.ndarray, floors: np.ndarray, closest: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        for_label = np.minimum(self.by_label[closest], (scores - floors).clip(0)) + self.by_new_label[closest]
        return scores - for_label - np.interp(np.log(lengths.clip(1)), self.log_lengths, self.by_length)
