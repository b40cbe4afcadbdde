"""Everything that is settled, and checked, before training starts."""

import logging
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..data.examples import read_training, read_validation, require_classes
from ..data.options import DataOptions
from ..fitting.fit import FitRows, least_rate
from ..fitting.prepare import read_ood
from ..fitting.splits import hold_out, served_length, usable_calibration
from ..modeling import loading
from ..text.tokens import Rows
from . import start
from .config import DetectorSettings
from .data import RowReader, class_names, is_raw, is_stream, subset

logger = logging.getLogger(__name__)


@dataclass
class Plan:
    """A run's model and data.

    Attributes:
        saved_names: the label names of the saved detector.
        train_dataset, eval_dataset: for Trainer's loops. Calibration rows are not in `train_dataset`.
        data: the same as token rows, for the detector. None if there is no training data.
    """

    model: Any
    reader: RowReader
    saved_names: list[str]
    rate: float
    seed: int
    ood_examples: Any
    train_dataset: Any = None
    eval_dataset: Any = None
    data: FitRows | None = None
    _evaluation: list[tuple[Any, Rows]] = field(default_factory=list)

    def rows(self) -> FitRows:
        if self.data is None:
            raise ValueError("A detector needs a train_dataset.")
        return self.data

    def read(self, evaluation: Any) -> tuple[Any, Rows]:
        if evaluation is None:
            raise ValueError("Evaluation needs an eval_dataset.")
        known = (pair for pair in self._evaluation if pair[0] is evaluation)
        return next(known, None) or self.reader.read(evaluation, "validation")

    def set_data(self, train: Any, evaluation: Any) -> None:
        parts = evaluation if isinstance(evaluation, dict) else {} if evaluation is None else {"": evaluation}
        self._evaluation = [self.reader.read(part, "validation") for part in parts.values()]
        datasets = {name: dataset for name, (dataset, _) in zip(parts, self._evaluation, strict=True)}
        self.eval_dataset = datasets if isinstance(evaluation, dict) else datasets.get("")
        if train is None:
            return
        tokenizer, pairs = self.reader.tokenizer, getattr(train, "are_pairs", False)
        train, rows = self.reader.read(train, "train")
        if rows.is_ood.any():
            if is_stream(train):
                raise ValueError("The training stream has rows with no label. Filter them out first.")
            logger.warning("Skipped %d of %d training rows with no label.", rows.is_ood.sum(), len(rows))
            train, rows = subset(train, np.flatnonzero(~rows.is_ood)), rows.select(~rows.is_ood)
        require_classes([self.saved_names[label] for label in np.unique(rows.labels)], "the training data")
        given, labelled = next((pair for pair in self._evaluation if not pair[1].is_ood.all()), (train, None))
        if labelled is not None:
            held = usable_calibration(labelled, rows, tokenizer, self.rate)
        elif is_stream(train):
            raise ValueError("Rows cannot be held out of a stream. Give an eval_dataset to calibrate on.")
        else:
            kept, spare = hold_out(rows, tokenizer, self.rate, self.seed, extra=self.ood_examples is not None)
            train, held, rows = subset(train, kept), rows.select(spare), rows.select(kept)
            if evaluation is None:
                self.eval_dataset = held
        if not (isinstance(train, Rows) and isinstance(given, Rows)):  # someone else chose where to cut
            self.reader.max_length = served_length(rows, held)
        self.train_dataset = train
        ood = read_ood(self.ood_examples, tokenizer, self.reader.max_length, self.reader.options)
        self.data = FitRows(rows, held, ood, pairs)


def plan_run(
    model: Any,
    args: Any,
    settings: DetectorSettings,
    collator: Any,
    train: Any,
    evaluation: Any,
    tokenizer: Any,
    ood_examples: Any,
) -> Plan:
    options, examples = DataOptions.of(settings), None
    if train is not None and is_raw(train, collator):
        evaluation = read_validation(train, options) if evaluation is None else evaluation
        train = examples = read_training(train, options)
    if loading.is_name(model):
        found = examples.label_names if examples else class_names(train)
        if found is None and not loading.is_classifier(model):
            raise ValueError("With a model name, pass raw text, or tokenised data whose label is a ClassLabel.")
        tokenizer = loading.load_tokenizer(model, tokenizer or getattr(collator, "tokenizer", None))
        model = loading.load_classifier(model, found, args.seed)
    start.check_model(model)
    tokenizer = loading.load_tokenizer(model, tokenizer or getattr(collator, "tokenizer", None))
    if model.config.pad_token_id is None:
        model.config.pad_token_id = tokenizer.pad_token_id
    own = loading.label_names(model.config)
    if examples:
        names = start.names_for_head(model.config, examples)
    else:
        given = class_names(train)
        names = given if given and len(given) == len(own) and not loading.has_label_names(model.config) else own
    reader = RowReader(
        tokenizer, collator, names, loading.length_limit(model.config, tokenizer, settings.max_length), options
    )
    saved = own if loading.has_label_names(model.config) else names
    plan = Plan(model, reader, saved, least_rate(settings.false_reject_rate), args.seed, ood_examples)
    plan.set_data(train, evaluation)
    return plan
