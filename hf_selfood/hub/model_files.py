"""Telling the files of a saved transformers model from the user's own. Names such as config.json prove nothing."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

CONFIG, WEIGHTS = "config.json", "model.safetensors"
FAST_TOKENIZER, TOKENIZER_CONFIG = "tokenizer.json", "tokenizer_config.json"
# Every tokenizer reads these if they are there. It reads a vocabulary only for want of tokenizer.json.
TOKENIZER_SETTINGS = (FAST_TOKENIZER, TOKENIZER_CONFIG, "special_tokens_map.json", "added_tokens.json")
VOCABULARIES = (
    *("vocab.txt", "vocab.json", "merges.txt", "bpe.codes"),
    *("spiece.model", "spm.model", "sentencepiece.bpe.model", "tokenizer.model"),
)
MODEL_FILES = (CONFIG, WEIGHTS, *TOKENIZER_SETTINGS, *VOCABULARIES)
ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_FILES = (ADAPTER_CONFIG, "adapter_model.safetensors", "adapter_model.bin")
# Whole or in shards, in each format that transformers has loaded.
ANY_WEIGHTS = re.compile(
    r"(adapter_model|model|pytorch_model|tf_model|flax_model)(-\d+-of-\d+)?"
    r"\.(safetensors|bin|h5|msgpack)(\.index\.json)?"
)


def settings_in(path: Path) -> dict[str, Any]:
    """The JSON object in a file, or an empty one if there is no such thing."""
    try:
        content = json.loads(path.read_bytes()) if path.is_file() else None
    except ValueError:
        return {}
    return content if isinstance(content, dict) else {}


def saved_model_files(folder: Path, new_names: Collection[str], is_detector: bool) -> set[str]:
    """The names in `folder` that a saved model, tokenizer or adapter has, and that must make way for another.

    Args:
        folder: where to look.
        new_names: the files of the other model. An old vocabulary that is not among them does no harm, and stays.
        is_detector: whether the folder is known to hold a model, however damaged its files may be.
    """
    config = settings_in(folder / CONFIG)
    has_model = is_detector or ("model_type" in config and bool({"transformers_version", "architectures"} & {*config}))
    names = {CONFIG, WEIGHTS} if has_model else set()
    if has_model or "tokenizer_class" in settings_in(folder / TOKENIZER_CONFIG):
        names |= {*TOKENIZER_SETTINGS, *(name for name in new_names if name.endswith(".jinja"))}
        if not (folder / FAST_TOKENIZER).exists():
            names |= set(VOCABULARIES) & set(new_names)
    if "peft_type" in settings_in(folder / ADAPTER_CONFIG):
        names |= set(ADAPTER_FILES)
    return names
