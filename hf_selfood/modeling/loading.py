"""Loading and preparing transformers models and tokenizers."""

import copy
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import extract_model_from_parallel
from transformers import (
    AutoConfig,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.utils import logging as transformers_logging

from ..data.labels import folded, listing

LONGEST_DEFAULT_LENGTH = 512


@contextmanager
def quiet() -> Iterator[None]:
    """Without transformers' progress bars, and its report on the new head that we asked for."""
    level, bars = transformers_logging.get_verbosity(), transformers_logging.is_progress_bar_enabled()
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(level)
        if bars:
            transformers_logging.enable_progress_bar()


def is_name(model: Any) -> bool:
    return isinstance(model, str | os.PathLike)


def load_config(model: Any) -> Any:
    return AutoConfig.from_pretrained(str(model), trust_remote_code=False) if is_name(model) else model.config


def is_classifier(model: Any) -> bool:
    """Whether a model, or the checkpoint of that name, has a sequence-classification head."""
    if is_name(model):
        names = load_config(model).architectures or []
    else:
        plain = model.get_base_model() if hasattr(model, "get_base_model") else model
        names = [kind.__name__ for kind in type(plain).__mro__]
    return any(name.endswith("ForSequenceClassification") for name in names)


def load_tokenizer(model: Any, given: Any = None) -> Any:
    """The given tokenizer, or the one saved with the model. One with no padding token pads with its end token."""
    if given is None or is_name(given):
        name = str(given or (model if is_name(model) else model.config.name_or_path))
        if not name:
            raise ValueError(
                "A detector needs its tokenizer. Pass it as `processing_class`, or to `fit` as `tokenizer`."
            )
        given = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        if len(given) <= len(given.all_special_tokens):  # transformers makes an empty one from a config alone
            raise ValueError(f"{name} holds no tokenizer. Pass one as `processing_class`, or to `fit` as `tokenizer`.")
    if given.pad_token is None:
        given.pad_token = given.eos_token
    return given


def load_classifier(model: Any, labels: Sequence[str] | None, seed: int = 0) -> Any:
    """A float32 classifier from a name or a bare encoder: with a new head for `labels`, or else with its own."""
    config = copy.deepcopy(load_config(model))
    if labels is not None:
        set_label_names(config, labels)
    with quiet(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if is_name(model):
            return AutoModelForSequenceClassification.from_pretrained(
                str(model), config=config, dtype=torch.float32, ignore_mismatched_sizes=True, trust_remote_code=False
            )
        classifier = AutoModelForSequenceClassification.from_config(config, dtype=torch.float32)
        classifier.base_model.load_state_dict(model.base_model.state_dict(), strict=False)  # poolers come and go
        return classifier


def load_saved(folder: Path, name: str, labels: list[str]) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """The classifier and the tokenizer of a saved detector, which messages call `name`."""
    try:
        with quiet():
            model = AutoModelForSequenceClassification.from_pretrained(
                os.fspath(folder), dtype=torch.float32, use_safetensors=True, trust_remote_code=False
            )
            tokenizer = AutoTokenizer.from_pretrained(os.fspath(folder), trust_remote_code=False)
    except Exception as error:  # tokenizers raises a bare Exception
        raise ValueError(
            f"{name}: the config or tokenizer is truncated or damaged ({error}). Save it again."
        ) from error
    if len(tokenizer) <= len(tokenizer.all_special_tokens) or label_names(model.config) != labels:
        raise ValueError(f"{name}: the tokenizer is missing, or config.json has other labels. Save the detector again.")
    return model.requires_grad_(False), tokenizer


def plain_copy(model: Any) -> Any:
    """A float32 copy of a model, free of training wrappers, with any PEFT adapter merged in."""
    model = copy.deepcopy(extract_model_from_parallel(model, keep_torch_compile=False))
    for name in ("forward", "_original_forward"):  # accelerate's mixed-precision wrapper
        vars(model).pop(name, None)
    if hasattr(model, "merge_and_unload"):
        model = model.merge_and_unload()
    model.zero_grad()
    return model.float().requires_grad_(False).eval()


def require_single_label(config: Any) -> None:
    if config.problem_type == "multi_label_classification":
        raise ValueError("Multi-label classification is not supported: each text must have one label.")
    if config.problem_type == "regression" or config.num_labels < 2:
        raise ValueError("The model is set up for regression or a single label. It needs at least two labels.")


def length_limit(config: Any, tokenizer: Any, wanted: int | None) -> int:
    """`wanted`, or as much of it as the model can read."""
    if wanted is not None and wanted <= tokenizer.num_special_tokens_to_add(pair=True):
        raise ValueError(f"max_length is {wanted}, which leaves no room for text beside the special tokens.")
    positions = getattr(config, "max_position_embeddings", None) or 0
    if config.model_type.endswith(("roberta", "mpnet", "camembert")):  # their positions start after the padding index
        positions -= 2
    length = wanted or min(tokenizer.model_max_length, LONGEST_DEFAULT_LENGTH)
    return min(length, positions) if positions > 0 else length


def label_names(config: Any) -> list[str]:
    return [str(config.id2label[index]) for index in range(config.num_labels)]


def has_label_names(config: Any) -> bool:
    return label_names(config) != [f"LABEL_{index}" for index in range(config.num_labels)]


def set_label_names(config: Any, names: Sequence[str]) -> None:
    config.id2label = dict(enumerate(names))
    config.label2id = {name: index for index, name in enumerate(names)}
    config.problem_type = "single_label_classification"


def data_names_for_head(config: Any, found: Sequence[str], class_names: Sequence[str] | None) -> list[str] | None:
    """What the data calls each output of an existing head, or None if the head has no names to go by."""
    own = label_names(config)
    if set(found) <= set(own):
        return own
    spelled = {folded(name): name for name in found}
    if len(spelled) == len(found) and set(spelled) <= set(map(folded, own)):
        return [spelled.get(folded(name), name) for name in own]
    if set(found) <= set(numbers := [str(index) for index in range(len(own))]):
        return numbers
    if not has_label_names(config):
        return list(class_names) if class_names and len(class_names) == len(own) else None
    unknown = [name for name in found if folded(name) not in set(map(folded, own))] or found
    raise ValueError(f"The data has labels that the model has not: {listing(unknown)}. The model's are {listing(own)}.")


def hub_name(config: Any) -> str | None:
    """The Hub id that a model was loaded from. A local path is not one, and is never published."""
    name = config.name_or_path
    return name if name and name.count("/") <= 1 and name[0] not in "/.~" and not Path(name).exists() else None
