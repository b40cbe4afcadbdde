"""Split-conformal p-values from the scores of held-out in-distribution rows."""

import math

import numpy as np

RATES = (0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2)
"""The rates that a report compares, and that OOD examples choose from."""


def rows_needed(rate: float) -> int:
    """The fewest calibration rows with which a p-value can be as low as `rate`."""
    if isinstance(rate, bool) or not isinstance(rate, int | float | np.floating) or not 0 < rate < 1:
        raise ValueError(f"false_reject_rate must be a fraction between 0 and 1, such as 0.05, but is {rate!r}.")
    rows = max(math.ceil(1 / rate) - 2, 1)
    return rows if 1 / (rows + 1) <= rate else rows + 1


def require_rows(rows: int, rate: float, detail: str = "") -> None:
    if rows < rows_needed(rate):
        works = f", or ask for a rate of {math.ceil(100 / (rows + 1)) / 100:g} or more" if rows else ""
        raise ValueError(
            f"A false-reject rate of {rate:g} needs at least {rows_needed(rate)} calibration rows, but there are "
            f"{rows}{detail}. Give more rows{works} (--false-reject-rate, or false_reject_rate= in Python)."
        )


class Calibration:
    """Calibration scores, with the label that each row was predicted to have.

    With `per_class`, a text is compared with the rows of its own predicted label. Labels with too few rows for the
    rate share one group; if that is still too small, they are compared with all rows.
    """

    def __init__(self, scores: np.ndarray, closest: np.ndarray, num_labels: int, rate: float, per_class: bool) -> None:
        if not np.isfinite(scores).all():
            raise ValueError("Some calibration scores are not finite. Training diverged, or the scorer is at fault.")
        require_rows(len(scores), rate)
        order = scores.argsort(kind="stable")
        self.scores, self.closest = scores[order], closest[order]
        self.num_labels, self.rate, self.per_class = num_labels, float(rate), per_class
        self._references = [self.scores] * num_labels
        if per_class:
            enough = np.bincount(closest, minlength=num_labels) >= rows_needed(rate)
            shared = self.scores[~enough[self.closest]]
            shared = shared if len(shared) >= rows_needed(rate) else self.scores
            self._references = [self.scores[self.closest == c] if enough[c] else shared for c in range(num_labels)]

    def at_rate(self, rate: float) -> "Calibration":
        return Calibration(self.scores, self.closest, self.num_labels, rate, self.per_class)

    def rate_interval(self) -> tuple[float, float]:
        """Where this threshold's true false-reject rate lies for 95% of calibration sets of this size."""
        from scipy.stats import beta

        above = int(np.sum(np.arange(1, len(self.scores) + 1) / (len(self.scores) + 1) <= self.rate))
        low, high = beta.interval(0.95, above, len(self.scores) + 1 - above)
        return float(low), float(high)

    @property
    def blank_score(self) -> float:
        """The score of blank text: finite, and above every calibration score."""
        return float(self.scores[-1] + max(1.0, abs(self.scores[-1])))

    def p_values(self, scores: np.ndarray, closest: np.ndarray) -> np.ndarray:
        """(1 + calibration scores at least as high) / (1 + their number)."""
        values = np.empty(len(scores))
        for label in np.unique(closest) if self.per_class else [0]:
            rows = closest == label if self.per_class else slice(None)
            reference = self._references[label]
            values[rows] = (1 + len(reference) - np.searchsorted(reference, scores[rows])) / (1 + len(reference))
        return values

    def thresholds(self) -> np.ndarray:
        """For each predicted label, the highest score that is accepted."""
        found = np.empty(self.num_labels)
        for label, reference in enumerate(self._references):
            if label and reference is self._references[label - 1]:
                found[label] = found[label - 1]
            else:
                found[label] = reference[self.p_values(reference, np.full(len(reference), label)) > self.rate][-1]
        return found
