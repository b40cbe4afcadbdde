"""From the user's data to the rows that teach and the rows that calibrate. The trainer and `fit` both come here."""

import logging
import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from transformers import PreTrainedTokenizerBase

from ..data.examples import Examples, Source, Text, read_examples, require_classes, require_trainable
from ..data.options import DataOptions
from ..data.scope import training_ood_labels, without_ood_labels
from ..decision.calibration import require_rows, rows_needed
from ..text.copies import copy_keys, near_copy_groups
from ..text.readability import unreadable
from ..text.tokens import Rows
from . import splits
from .rows import TextRows
from .selection import CHOOSING_SHARE, least_rate

logger = logging.getLogger(__name__)


@dataclass
class OtherTexts:
    """Text with no label.

    Attributes:
        ood: known to be out of scope.
        unlabelled: training rows with a null label. They are out of scope, or nobody has labelled them yet.
        traffic: in and out of scope mixed.
    """

    ood: list[Text] = field(default_factory=list)
    unlabelled: list[Text] = field(default_factory=list)
    traffic: list[Text] = field(default_factory=list)


@dataclass
class FitData:
    """The rows of one run.

    Attributes:
        labelled: all that the model has an output for.
        train: those that detection learns.
        calibration: those that set the threshold. With `groups` they are rows of `train`.
        groups: for cross-fitting, the `near_copy_groups` of `train`.
        given: whether the calibration rows came apart from the training data.
    """

    labelled: TextRows
    train: TextRows
    calibration: TextRows
    groups: np.ndarray | None
    given: bool
    other: OtherTexts


def read_texts(source: Source | None, options: DataOptions) -> list[Text]:
    """The texts of unlabelled data, without the blank ones."""
    texts = [] if source is None else read_examples(source, options, "train", labelled=False).texts
    found = [text for text in texts if "".join(text).strip()]
    if texts and not found:
        raise ValueError("The OOD examples or the traffic are all blank.")
    return found


def read_labelled(source: Source, options: DataOptions) -> tuple[Examples, list[str]]:
    """All rows of raw training data, and its labels that mean "none of these"."""
    examples = read_examples(source, options, "train")
    require_trainable(examples)
    return examples, training_ood_labels(examples.label_names, options)


@dataclass
class Preparer:
    """Turns a run's data into `FitData`.

    Attributes:
        names: what the data calls each output of the head.
        ood_labels: the data's labels that mean "none of these". Some may be in `names`.
        rate: the false-reject rate, or None if OOD examples are to choose it.
        learnt_keys: the `copy_keys` of texts that the model learnt before this run.
    """

    tokenizer: PreTrainedTokenizerBase
    max_length: int
    names: list[str]
    ood_labels: list[str]
    options: DataOptions
    rate: float | None
    seed: int
    learnt_keys: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))

    @property
    def ood_outputs(self) -> list[int]:
        return [index for index, name in enumerate(self.names) if name in self.ood_labels]

    def tokenise(self, examples: Examples) -> TextRows:
        """An out-of-scope label for which the head has no output becomes a null one."""
        outside = [name for name in self.ood_labels if name not in self.names]
        examples = without_ood_labels(examples, self.options, self.names, outside)
        return TextRows.of(examples, self.names, self.tokenizer, self.max_length, self.options)

    def in_scope(self, rows: TextRows) -> np.ndarray:
        """A mask of the rows that have a proper label, and a word that the model can read."""
        tokenise = partial(Rows.from_texts, tokenizer=self.tokenizer, max_length=self.max_length)
        blank = unreadable(rows.texts, rows, tokenise, self.tokenizer.unk_token_id)
        return ~(rows.is_ood | blank | np.isin(rows.labels, self.ood_outputs))

    def prepare(
        self,
        rows: TextRows,
        examples: Examples | None,
        given: TextRows | None,
        other: OtherTexts,
        may_cross_fit: bool = True,
        may_split: bool = True,
    ) -> FitData:
        """Sort the training `rows`, which are those of `examples` if they came as text.

        Args:
            rows: all of the training data.
            examples: the same before tokenising.
            given: calibration rows from the user.
            other: the OOD examples and the traffic. The training data's own are added to a copy.
            may_cross_fit: False if rows must be held out, to be evaluated during training.
            may_split: False if no training row may calibrate, since the model may have learnt it already.
        """
        marked = np.isin(rows.labels, self.ood_outputs)
        if examples is not None:
            marked |= np.array([label in self.ood_labels for label in examples.labels])
        unlabelled = rows.select(rows.is_ood & ~marked & ~rows.blank).texts
        ood = [*other.ood, *rows.select(marked & ~rows.blank).texts, *(examples.counterexamples if examples else ())]
        other = OtherTexts(ood, unlabelled, other.traffic)
        if rows.blank.any():
            logger.warning("Skipped %d of %d training rows with blank text.", rows.blank.sum(), len(rows))
        labelled = rows.select(~rows.is_ood & ~rows.blank)
        usable = self.in_scope(labelled)
        require_classes([self.names[label] for label in np.unique(labelled.labels[usable])], "the training data")
        held = (
            None if given is None else self._usable_calibration(given.select(self.in_scope(given)), labelled, may_split)
        )
        if held is not None:
            return self._checked(FitData(labelled, labelled, held, None, True, other))
        known, groups = labelled.select(usable), np.full(len(labelled), -1)
        own = near_copy_groups(known.texts, known.labels)
        groups[usable] = np.where(own < 0, -1, np.flatnonzero(usable)[own])
        if may_cross_fit and splits.wants_cross_fitting(known, own):
            held = labelled.select(groups >= 0)
            data = FitData(labelled, labelled, held.select(splits.distinct(held)), groups, False, other)
        else:
            apart = splits.hold_out(labelled, groups, self._rows_needed, self.seed)
            held = labelled.select(apart)
            data = FitData(labelled, labelled.select(~apart), held.select(splits.distinct(held)), None, False, other)
            logger.warning(
                "No calibration data given: held out %d of %d training rows to set the threshold.", len(held), len(rows)
            )
        return self._checked(data)

    @property
    def _rows_needed(self) -> int:
        return math.ceil(rows_needed(least_rate(self.rate)) / (1 - CHOOSING_SHARE * (self.rate is None)))

    def _usable_calibration(self, given: TextRows, train: TextRows, may_split: bool) -> TextRows | None:
        """None if too few are left of them, and the training rows can stand in."""
        learnt = np.concatenate([self.learnt_keys, copy_keys(train.texts)])
        given = splits.without_copies(given, learnt, least_rate(self.rate))
        if (near := splits.near_copies_to_leave_out(given, train)).any():
            logger.warning(
                "%d of %d calibration rows are near-copies of training rows, and do not set the threshold.",
                near.sum(),
                len(near),
            )
            if may_split and len(near) - near.sum() < max(
                self._rows_needed, splits.HOLD_OUT_SHARE * splits.CROSS_FIT_ROWS
            ):
                return None
        return given.select(~near)

    def _checked(self, data: FitData) -> FitData:
        rows = len(data.calibration)
        if self.rate is None:
            require_rows(rows - math.ceil(CHOOSING_SHARE * rows), least_rate(None), " once a third has chosen the rate")
        else:
            require_rows(rows, self.rate, " (distinct texts that can be kept from training)")
        return data
