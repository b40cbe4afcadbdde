"""Loading and preparing transformers models and tokenizers."""

import copy
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeGuard

from torch import nn
from transformers import AutoConfig, AutoTokenizer, PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from .plain import float32_copy, merge_adapters, unwrapped
from .plain import plain_copy as plain_copy
from .weights import classifier_class, fill
from .weights import quiet as quiet

Name = str | os.PathLike[str]
"""A Hub id or a folder."""

LONGEST_DEFAULT_LENGTH = 512


def is_name(model: object) -> TypeGuard[Name]:
    return isinstance(model, str | os.PathLike)


def load_config(model: Name | nn.Module) -> PreTrainedConfig:
    if isinstance(model, str | os.PathLike):
        return AutoConfig.from_pretrained(os.fspath(model), trust_remote_code=False)
    return unwrapped(model).config


def is_classifier(model: Name | nn.Module) -> bool:
    """Whether a model, or the checkpoint of that name, has a sequence-classification head."""
    if isinstance(model, str | os.PathLike):
        names = load_config(model).architectures or []
    else:
        names = [kind.__name__ for kind in type(unwrapped(model)).__mro__]
    return any(name.endswith("ForSequenceClassification") for name in names)


def load_tokenizer(
    model: Name | nn.Module, given: Name | PreTrainedTokenizerBase | None = None, in_place: bool = True
) -> PreTrainedTokenizerBase:
    """The given tokenizer, or the one saved with the model. One with no padding token pads with its end token.

    Args:
        model: a model or its name.
        given: a tokenizer or its name.
        in_place: give a missing padding token to `given` itself, not to a copy. Trainer and its collator need that,
            since they pad with the user's object. Nothing else is ever changed.
    """
    tokenizer: PreTrainedTokenizerBase
    if given is None or isinstance(given, str | os.PathLike):
        name = str(given or (model if is_name(model) else load_config(model).name_or_path))
        if not name:
            raise ValueError(
                "A detector needs its tokenizer. Pass it as `processing_class`, or to `fit` as `tokenizer`."
            )
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        if len(tokenizer) <= len(tokenizer.all_special_tokens):  # transformers makes an empty one from a config alone
            raise ValueError(f"{name} holds no tokenizer. Pass one as `processing_class`, or to `fit` as `tokenizer`.")
    else:
        tokenizer = copy.deepcopy(given) if given.pad_token is None and not in_place else given
    if tokenizer.pad_token is None:
        if tokenizer.eos_token is None:
            raise ValueError("The tokenizer has no padding token, and no end token to pad with. Set its `pad_token`.")
        tokenizer.pad_token = tokenizer.eos_token
    return tokenizer


def load_classifier(model: Name | nn.Module, labels: Sequence[str] | None, seed: int = 0) -> PreTrainedModel:
    """A float32 classifier. Only a head that is yet to be fitted may lack weights.

    Args:
        model: the name of a checkpoint, or a bare encoder, which is copied.
        labels: those of a head that is about to be fitted or trained. With None, a classifier keeps its own head.
        seed: of a new head.
    """
    config = copy.deepcopy(load_config(model))
    if labels is not None:
        set_label_names(config, labels)
    if isinstance(model, str | os.PathLike):
        name = os.fspath(model)
        filled = fill(classifier_class(config), config, name, seed)
    else:
        encoder = float32_copy(model)
        merge_adapters(encoder)
        name = f"This {type(encoder).__name__}"
        filled = fill(classifier_class(config), config, encoder.base_model.state_dict(), seed)
    if labels is not None or not is_classifier(model):
        filled = filled.without_head()
    if filled.random:
        raise ValueError(
            f"{name} {filled.mismatch()}. The missing ones would be random. Use a checkpoint that "
            "AutoModelForSequenceClassification loads whole."
        )
    return filled.model


def load_saved(folder: Path, name: str, labels: list[str]) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    """The classifier and the tokenizer of a saved detector, which messages call `name`."""
    try:
        with quiet():
            config = load_config(folder)
            filled = fill(classifier_class(config), config, os.fspath(folder), use_safetensors=True)
            tokenizer = AutoTokenizer.from_pretrained(os.fspath(folder), trust_remote_code=False)
    except Exception as error:  # tokenizers raises a bare Exception
        raise ValueError(
            f"{name}: the config or tokenizer is truncated or damaged ({error}). Save it again."
        ) from error
    if len(tokenizer) <= len(tokenizer.all_special_tokens) or label_names(config) != labels:
        raise ValueError(f"{name}: the tokenizer is missing, or config.json has other labels. Save the detector again.")
    if filled.random:
        raise ValueError(f"{name}: the saved model {filled.mismatch()}. Train or fit the detector again.")
    return filled.model.requires_grad_(False), tokenizer


def require_single_label(config: PreTrainedConfig) -> None:
    if config.problem_type == "multi_label_classification":
        raise ValueError("Multi-label classification is not supported: each text must have one label.")
    if config.problem_type == "regression" or len(label_names(config)) < 2:
        raise ValueError("The model is set up for regression or a single label. It needs at least two labels.")


def length_limit(config: PreTrainedConfig, tokenizer: PreTrainedTokenizerBase, wanted: int | None) -> int:
    """`wanted`, or as much of it as the model can read."""
    if wanted is not None and wanted <= tokenizer.num_special_tokens_to_add(pair=True):
        raise ValueError(f"max_length is {wanted}, which leaves no room for text beside the special tokens.")
    positions = getattr(config, "max_position_embeddings", None) or 0
    if config.model_type.endswith(("roberta", "mpnet", "camembert")):  # their positions start after the padding index
        positions -= 2
    length = wanted or min(tokenizer.model_max_length, LONGEST_DEFAULT_LENGTH)
    return min(length, positions) if positions > 0 else length


def label_names(config: PreTrainedConfig) -> list[str]:
    names = {int(index): str(name) for index, name in (config.id2label or {}).items()}
    return [names[index] for index in range(len(names))]


def has_label_names(config: PreTrainedConfig) -> bool:
    return any(name != f"LABEL_{index}" for index, name in enumerate(label_names(config)))


def set_label_names(config: PreTrainedConfig, names: Sequence[str]) -> None:
    config.id2label = dict(enumerate(names))
    config.label2id = {name: index for index, name in enumerate(names)}
    config.problem_type = "single_label_classification"


def hub_name(config: PreTrainedConfig) -> str | None:
    """The Hub id that a model was loaded from. A local path is not one, and is never published."""
    name = config.name_or_path
    return name if name and name.count("/") <= 1 and name[0] not in "/.~" and not Path(name).exists() else None
