"""Choosing and checking the model that a run starts from."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from torch import nn
from transformers import PreTrainedTokenizerBase
from transformers.utils import cached_file

from .. import defaults
from ..data.examples import Text
from ..hub import manifest
from ..modeling import loading
from ..text.readability import foreign_share
from ..text.tokens import Rows

logger = logging.getLogger(__name__)

FOREIGN_SHARE = 0.1  # of the training texts; a stray few in another script are no reason to change the model


def _unread_share(texts: Sequence[Text], tokenizer: PreTrainedTokenizerBase) -> float:
    tokenise = partial(Rows.from_texts, tokenizer=tokenizer, max_length=defaults.MAX_LENGTH)
    return foreign_share(texts, tokenise, tokenizer.unk_token_id)


def default_model(texts: Sequence[Text]) -> str:
    """The English encoder, or the multilingual one where that cannot read the texts."""
    if (share := _unread_share(texts, loading.load_tokenizer(defaults.MODEL))) <= FOREIGN_SHARE:
        return defaults.MODEL
    logger.warning(
        "Using %s, as the English default cannot read %.0f%% of the texts.", defaults.MULTILINGUAL_MODEL, 100 * share
    )
    return defaults.MULTILINGUAL_MODEL


def require_readable(texts: Sequence[Text], tokenizer: PreTrainedTokenizerBase) -> None:
    if (share := _unread_share(texts, tokenizer)) > FOREIGN_SHARE:
        raise ValueError(
            f"The model cannot read {share:.0%} of the training texts: its tokenizer has no words in their script. "
            f"Use a model for their language, or a multilingual one such as {defaults.MULTILINGUAL_MODEL}."
        )


def earlier_training(model: loading.Name | nn.Module) -> np.ndarray | None:
    """If the model is that of a detector, the `copy_keys` of what it learnt, as far as they were kept."""
    name = str(model) if loading.is_name(model) else loading.load_config(model).name_or_path
    if not name or not loading.is_classifier(model) or not loading.has_label_names(loading.load_config(model)):
        return None
    try:
        path = cached_file(name, manifest.STATE, local_files_only=not loading.is_name(model))
    except OSError:
        return None
    return (
        None if path is None else manifest.read_arrays(Path(path).parent, "learnt.").get("keys", np.empty(0, np.int64))
    )
