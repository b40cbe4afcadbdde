"""Everything about the data that is settled, and checked, before training starts."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import nn
from transformers import IntervalStrategy, PreTrainedTokenizerBase, TrainingArguments

from .. import defaults
from ..data.checked import fit_to_calibrate
from ..data.examples import Source, read_examples, read_validation
from ..data.options import DataOptions
from ..data.scope import training_ood_labels
from ..fitting.data import FitData, OtherTexts, Preparer, read_labelled, read_texts
from ..fitting.labels import names_for_head
from ..fitting.models import default_model, earlier_training, require_readable
from ..fitting.rows import TextRows
from ..hub.manifest import Info
from ..modeling import loading
from ..modeling.checks import check_classifier
from .config import DetectorSettings
from .data import Collator, TrainerData, class_names, is_raw, is_stream, subset, token_rows
from .lengths import cut_of, served_length


@dataclass
class Plan:
    """A run's model and data.

    Attributes:
        saved_names: the label names of the saved detector.
        holds_out: whether Trainer needs rows to evaluate, which rules out cross-fitting.
        earlier: whether the model is that of a detector, and so has learnt rows of its own.
        train_dataset, eval_dataset: all rows of each, in a form that Trainer's loops take.
        data: the rows for the detector. None if there is no training data.
    """

    model: nn.Module
    preparer: Preparer
    collator: Collator | None
    saved_names: list[str]
    other: OtherTexts
    holds_out: bool
    earlier: bool
    train_source: TrainerData | None = None
    train_dataset: Any = None
    eval_dataset: Any = None
    data: FitData | None = None
    info: Info = field(default_factory=Info)
    _evaluation: list[tuple[Any, TextRows]] = field(default_factory=list)

    def fit_data(self) -> FitData:
        if self.data is None:
            raise ValueError("A detector needs a train_dataset.")
        return self.data

    def dataset_of(self, rows: TextRows) -> Any:
        """Some of the training rows, for Trainer's loops."""
        if isinstance(self.train_dataset, TextRows):
            return rows
        whole = is_stream(self.train_dataset) or len(rows) == len(self.train_dataset)
        return self.train_dataset if whole else subset(self.train_dataset, rows.numbers)

    def read(self, data: TrainerData, split: str) -> tuple[Any, TextRows]:
        """The data set for Trainer's own loops, and the same rows for the detector."""
        if known := next((pair for pair in self._evaluation if pair[0] is data), None):
            return known
        if isinstance(data, TextRows):
            return data, data
        if is_raw(data, self.collator):
            rows = self.preparer.tokenise(read_examples(data, self.preparer.options, split))
            return rows, rows
        return data, token_rows(data, split, self.collator, self.preparer)

    def set_data(self, train: TrainerData | None, evaluation: TrainerData | dict[str, TrainerData] | None) -> None:
        preparer, examples = self.preparer, None
        if train is not None and is_raw(train, self.collator):
            train = examples = read_examples(train, preparer.options, "train")
            self.info = Info(pairs=examples.are_pairs, columns=examples.columns)
        parts = evaluation if isinstance(evaluation, dict) else {} if evaluation is None else {"": evaluation}
        self._evaluation = [self.read(self._checked(part), "validation") for part in parts.values()]
        datasets = {name: dataset for name, (dataset, _) in zip(parts, self._evaluation, strict=True)}
        self.eval_dataset = datasets if isinstance(evaluation, dict) else datasets.get("")
        if train is None:
            return
        self.train_source = train
        self.train_dataset, rows = self.read(train, "train")
        source, given = next((pair for pair in self._evaluation if preparer.in_scope(pair[1]).any()), (None, None))
        if is_stream(train) and rows.is_ood.any():
            raise ValueError("The training stream has rows with no label. Filter them out first.")
        if given is None and is_stream(train):
            raise ValueError("Rows cannot be held out of a stream. Give an eval_dataset to calibrate on.")
        if given is None and self.earlier:
            raise ValueError(
                "This model is that of a detector, so it may have learnt these rows, and they cannot set a threshold. "
                "Start from its base model, give new rows with --validation (eval_dataset= in Python), or use `update`."
            )
        if examples is None and not isinstance(train, TextRows):
            require_readable(rows.texts, preparer.tokenizer)
            self.info = Info(pairs=_are_pairs(rows, preparer.tokenizer))
        may_split = not self.earlier and not is_stream(train)
        self.data = preparer.prepare(rows, examples, given, self.other, not self.holds_out, may_split)
        held_as_text = isinstance(source if self.data.given else self.train_dataset, TextRows)
        self._set_length(
            rows, isinstance(self.train_dataset, TextRows), given if self.data.given and given else rows, held_as_text
        )

    def _checked(self, data: TrainerData) -> TrainerData:
        if is_raw(data, self.collator):
            return fit_to_calibrate(read_examples(data, self.preparer.options, "validation"))
        return data

    def _set_length(self, train: TextRows, train_is_raw: bool, held: TextRows, held_is_raw: bool) -> None:
        preparer = self.preparer
        train_cut, held_cut = (
            preparer.max_length if is_raw else cut_of(rows.lengths, preparer.tokenizer)
            for rows, is_raw in ((train, train_is_raw), (held, held_is_raw))
        )
        limit = loading.length_limit(loading.load_config(self.model), preparer.tokenizer, None)
        preparer.max_length = served_length(train.lengths, train_cut, held.lengths, held_cut, limit)


def _are_pairs(rows: TextRows, tokenizer: PreTrainedTokenizerBase) -> bool:
    """Whether every row has the special tokens of a pair."""
    single, pair = (tokenizer.num_special_tokens_to_add(pair) for pair in (False, True))
    special = [token for token in tokenizer.all_special_ids if token != tokenizer.unk_token_id]
    return pair > single and all(np.isin(row[0], special).sum() >= pair for row in rows.tokens)


def initial_model(model_init: Callable[..., nn.Module]) -> nn.Module:
    return model_init(None) if inspect.signature(model_init).parameters else model_init()


def plan_run(
    model: loading.Name | nn.Module | None,
    args: TrainingArguments,
    settings: DetectorSettings,
    collator: Collator | None,
    train: TrainerData | None,
    evaluation: TrainerData | dict[str, TrainerData] | None,
    tokenizer: PreTrainedTokenizerBase | None,
    ood_examples: Source | None,
    traffic: Source | None,
) -> Plan:
    options, examples = DataOptions.of(settings), None
    if train is not None and is_raw(train, collator):
        evaluation = read_validation(train, options) if evaluation is None else evaluation
        examples, ood_labels = read_labelled(train, options)
        train, options = examples, options.remembering(examples.columns)
    if model is None:
        model = default_model(examples.texts) if examples else defaults.MODEL
    if not loading.is_name(model) and not hasattr(model, "config"):
        raise TypeError(
            f"IDILTrainer needs a transformers sequence classifier or its name, not {type(model).__name__}."
        )
    tokenizer = loading.load_tokenizer(model, tokenizer or getattr(collator, "tokenizer", None))
    learnt = earlier_training(model)
    if examples:
        require_readable(examples.texts, tokenizer)
    if not isinstance(model, nn.Module):
        found = [name for name in examples.label_names if name not in ood_labels] if examples else class_names(train)
        if found is None and not loading.is_classifier(model):
            raise ValueError("With a model name, pass raw text, or tokenised data whose label is a ClassLabel.")
        model = loading.load_classifier(model, found, args.seed)
    check_classifier(model, tokenizer)
    config = loading.load_config(model)
    if config.pad_token_id is None:  # Trainer's own steps need it
        config.pad_token_id = tokenizer.pad_token_id
    own, named = loading.label_names(config), loading.has_label_names(config)
    if examples:
        names = names_for_head(config, examples.label_names, ood_labels, examples.class_names, trained=False)
    else:
        given = class_names(train)
        names = given if given and len(given) == len(own) and not named else own
        ood_labels = training_ood_labels(names, options)
    length = loading.length_limit(config, tokenizer, settings.max_length)
    preparer = Preparer(tokenizer, length, names, ood_labels, options, settings.false_reject_rate, args.seed)
    preparer.learnt_keys = np.empty(0, np.int64) if learnt is None else learnt
    other = OtherTexts(read_texts(ood_examples, options), traffic=read_texts(traffic, options))
    holds_out = args.eval_strategy != IntervalStrategy.NO
    plan = Plan(model, preparer, collator, own if named else names, other, holds_out, learnt is not None)
    plan.set_data(train, evaluation)
    return plan
