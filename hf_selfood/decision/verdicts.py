"""The verdict on a text, made here for every back end."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NotRequired, TypedDict

import numpy as np

from .calibration import Calibration

NO_LABEL = -1.0
"""Stands in `Scored.probabilities` for an output that is never given as a label."""


class RankedLabel(TypedDict):
    """A label with its softmax probability."""

    label: str
    score: float


class Prediction(TypedDict):
    """The verdict on one text.

    Attributes:
        label: the label, or None if the text is out of distribution (OOD).
        closest_label: the classifier's own answer, also for OOD text.
        score: the softmax probability of `closest_label`.
        is_ood: whether `p_value` is at most the false-reject rate.
        ood_score: higher means more out of distribution.
        p_value: about the share of in-distribution text that scores at least as high.
        top: with `top_k`, the most probable labels, in falling order.
    """

    label: str | None
    closest_label: str
    score: float
    is_ood: bool
    ood_score: float
    p_value: float
    top: NotRequired[list[RankedLabel]]


class Predictions(list[Prediction]):
    """A list that tells Arrow its types. From texts that are all OOD, `Dataset.map` would guess no type for `label`."""

    def __arrow_array__(self, type: object = None) -> object:
        import pyarrow

        typed = pyarrow.array([*self[:1], {"label": ""}]).type
        return pyarrow.array(list(self), type or typed)


@dataclass
class Scored:
    """What a back end makes of N texts, for C labels and an encoder of width H.

    Attributes:
        scores: (N,) float64 OOD scores.
        floors: (N,) float64, the part of each score that no allowance for a label takes away.
        probabilities: (N, C) float64, the classifier's softmax.
        views: (N, 2, H) float32 unit vectors: the token means of the last layer, and of the average of all layers.
        sentence: (N, H') float32, the input of the classifier's last layer.
    """

    scores: np.ndarray
    floors: np.ndarray
    probabilities: np.ndarray
    views: np.ndarray
    sentence: np.ndarray

    @classmethod
    def concatenate(cls, parts: Sequence["Scored"]) -> "Scored":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: np.ndarray | slice) -> "Scored":
        return Scored(*(column[rows] for column in vars(self).values()))

    def __setitem__(self, rows: np.ndarray, other: "Scored") -> None:
        for column, values in zip(vars(self).values(), vars(other).values(), strict=True):
            column[rows] = values

    @property
    def closest(self) -> np.ndarray:
        """(N,) label indices."""
        return self.probabilities.argmax(1)

    @property
    def vectors(self) -> np.ndarray:
        """(N, H) unit vectors that are near for texts of like meaning."""
        return meaning_vectors(self.views)


def meaning_vectors(views: np.ndarray) -> np.ndarray:
    """One unit vector a text, from `Scored.views`."""
    summed = views.sum(1, dtype=np.float32)
    return summed / np.linalg.norm(summed, axis=1, keepdims=True).clip(1e-12)


def verdicts(
    scored: Scored, calibration: Calibration, labels: Sequence[str], top_k: int | None = None
) -> list[Prediction]:
    """A text is OOD where its p-value is at most the calibration's rate."""
    closest = scored.closest
    columns = closest, scored.probabilities.max(1), scored.scores, calibration.p_values(scored.scores, closest)
    found = [
        Prediction(
            label=None if p_value <= calibration.rate else labels[index],
            closest_label=labels[index],
            score=confidence,
            is_ood=p_value <= calibration.rate,
            ood_score=score,
            p_value=p_value,
        )
        for index, confidence, score, p_value in zip(*(column.tolist() for column in columns), strict=True)
    ]
    if top_k is not None:
        for prediction, row in zip(found, scored.probabilities, strict=True):
            ranked = np.argsort(-row, kind="stable")[: min(top_k, np.count_nonzero(row != NO_LABEL))]
            prediction["top"] = [RankedLabel(label=labels[index], score=float(row[index])) for index in ranked]
    return found
