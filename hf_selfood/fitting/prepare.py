"""From a model and raw data to token rows, for fitting without training."""

import copy
from collections.abc import Sequence
from typing import Any

from ..data.examples import Examples, read_examples, read_training, read_validation
from ..data.labels import indices, listing
from ..data.options import DataOptions
from ..modeling import loading
from ..modeling.encoder import Encoder
from ..modeling.precision import default_device, resolve_precision
from ..text.tokens import OOD, Rows
from .fit import FitRows
from .splits import hold_out, usable_calibration


def tokenise(examples: Examples, names: Sequence[str], tokenizer: Any, max_length: int, options: DataOptions) -> Rows:
    """Rows labelled by their index in `names`."""
    labels = [OOD if index is None else index for index in indices(examples.labels, names, examples.name, options)]
    return Rows.from_texts(examples.texts, tokenizer, max_length, labels)


def read_ood(source: Any, tokenizer: Any, max_length: int, options: DataOptions) -> Rows | None:
    if source is None:
        return None
    rows = Rows.from_texts(read_examples(source, options, "train", labelled=False).texts, tokenizer, max_length)
    if rows.blank.all():
        raise ValueError("The OOD examples are all blank.")
    return rows.select(~rows.blank)


def make_encoder(model: Any, tokenizer: Any, max_length: int, precision: str, score_head: Any = None) -> Encoder:
    """An encoder around `model`, which it then owns, set up to be saved as a plain classifier that cuts text alike."""
    tokenizer = copy.deepcopy(tokenizer)
    tokenizer.model_max_length = max_length
    model.config.pad_token_id = (
        tokenizer.pad_token_id if model.config.pad_token_id is None else model.config.pad_token_id
    )
    return Encoder(model, tokenizer, max_length, resolve_precision(precision, model, model.device), score_head)


def prepare_model(
    model: Any, examples: Examples, tokenizer: Any, max_length: int | None, precision: str, device: Any, seed: int
) -> tuple[Encoder, list[str]]:
    """An encoder for a classifier or a bare encoder, and what the data calls each of its outputs."""
    tokenizer = loading.load_tokenizer(model, tokenizer)
    if device is None:
        device = default_device() if loading.is_name(model) else model.device
    if not loading.is_classifier(model):
        names: list[str] | None = examples.label_names
        model = loading.load_classifier(model, names, seed)
    else:
        model = loading.load_classifier(model, None) if loading.is_name(model) else loading.plain_copy(model)
        loading.require_single_label(model.config)
        names = loading.data_names_for_head(model.config, examples.label_names, examples.class_names)
    if names is None:
        raise ValueError(
            f"The classifier's outputs have no names, so the labels {listing(examples.label_names)} cannot be matched "
            f"to them. Set `id2label` in its config, or give labels as indices below {model.config.num_labels}."
        )
    if not loading.has_label_names(model.config) and names == examples.class_names:
        loading.set_label_names(model.config, names)
    length = loading.length_limit(model.config, tokenizer, max_length)
    return make_encoder(model.requires_grad_(False).to(device), tokenizer, length, precision), names


def read_fit_data(model: Any, train: Any, calibration: Any, options: DataOptions) -> tuple[Examples, Examples | None]:
    examples = read_training(train, options)
    held = read_validation(train, options) if calibration is None else read_examples(calibration, options, "validation")
    if held is None and loading.is_classifier(model):
        raise ValueError(
            "An existing classifier needs calibration rows that it was not trained on: those held out of its own "
            "training data would set the threshold too low. Pass --calibration DATA (calibration= in Python)."
        )
    return examples, held


def fit_rows(
    encoder: Encoder,
    names: Sequence[str],
    train: Examples,
    calibration: Examples | None,
    ood: Any,
    options: DataOptions,
    rate: float,
    seed: int,
) -> FitRows:
    how = encoder.tokenizer, encoder.max_length, options
    rows = tokenise(train, names, *how)
    if calibration is None:
        rows, held = map(rows.select, hold_out(rows, encoder.tokenizer, rate, seed, extra=ood is not None))
    else:
        held = usable_calibration(tokenise(calibration, names, *how), rows, encoder.tokenizer, rate)
    return FitRows(rows, held, read_ood(ood, *how), train.are_pairs)
