"""What a detector keeps so that it can be updated without its training files. None of it is text."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from ..data.examples import Text
from ..decision.calibration import Calibration
from ..text.copies import copy_keys
from .procedure import Procedure, Reading

NO_FOLD, MAX_FOLDS = -1, 10


@dataclass(eq=False)
class CalibrationRows:
    """The N rows that set the threshold. The first six fields are those of their `Reading`.

    Attributes:
        views: (N, 2, H) in float16.
        labels: their true labels.
        keys: their `copy_keys`.
        folds: the fold of a row that was also learnt, and else `NO_FOLD`.
    """

    scores: np.ndarray
    floors: np.ndarray
    closest: np.ndarray
    lengths: np.ndarray
    bare_scores: np.ndarray
    bare_closest: np.ndarray
    views: np.ndarray
    labels: np.ndarray
    keys: np.ndarray
    folds: np.ndarray

    @classmethod
    def of(cls, reading: Reading, texts: Sequence[Text], labels: np.ndarray, fold: int = NO_FOLD) -> "CalibrationRows":
        """The rows that the model could read."""
        scored, lengths, bare_scores, bare_closest, blank = reading
        read = scored.scores, scored.floors, scored.closest, lengths, bare_scores, bare_closest
        return cls(*read, scored.views.astype(np.float16), labels, copy_keys(texts), np.full(len(labels), fold))[~blank]

    @classmethod
    def concatenate(cls, parts: Sequence["CalibrationRows"]) -> "CalibrationRows":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: np.ndarray) -> "CalibrationRows":
        return CalibrationRows(*(column[rows] for column in vars(self).values()))

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.closest == self.labels))

    def calibration(self, procedure: Procedure, num_labels: int, rate: float, per_class: bool) -> Calibration:
        scores = procedure.final_scores(self, self.lengths)
        return Calibration(scores, self.closest, num_labels, rate, per_class)


@dataclass(eq=False)
class LearntRows:
    """The rows that were learnt.

    Attributes:
        keys: the `copy_keys` of all labelled ones, so that none of them ever sets the threshold.
        sizes: (C,), how many each label has.
        bank_folds: the fold of each row of the scorer's bank, or `NO_FOLD`.
        sentences, sentence_labels: float16 inputs of the last layer for a sample, to fit that layer again.
    """

    keys: np.ndarray
    sizes: np.ndarray
    bank_folds: np.ndarray
    sentences: np.ndarray
    sentence_labels: np.ndarray


@dataclass(eq=False)
class OodRows:
    """The M texts that were learnt as OOD.

    Attributes:
        vectors: (M, H) unit vectors.
        marked: whether a person marked it. The others were found in traffic.
        chosen: (M, `MAX_FOLDS` + 1), whether the detector without each fold would have learnt it. The last column, at
            `NO_FOLD`, is the detector itself. Traffic near a training row is seldom taken for OOD, so a training row
            can only calibrate against what would have been taken without it.
    """

    vectors: np.ndarray
    marked: np.ndarray
    chosen: np.ndarray

    @classmethod
    def marked_by_a_person(cls, vectors: np.ndarray) -> "OodRows":
        return cls(vectors, np.ones(len(vectors), bool), np.ones((len(vectors), MAX_FOLDS + 1), bool))

    def __len__(self) -> int:
        return len(self.marked)

    def __getitem__(self, rows: np.ndarray | slice) -> "OodRows":
        return OodRows(self.vectors[rows], self.marked[rows], self.chosen[rows])

    def __add__(self, other: "OodRows") -> "OodRows":
        return OodRows(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def learnt_without(self, fold: int) -> np.ndarray:
        return self.vectors[self.chosen[:, fold]]


@dataclass(eq=False)
class Memory:
    calibration: CalibrationRows
    learnt: LearntRows
    ood: OodRows
