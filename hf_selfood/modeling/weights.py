"""Filling a model with weights, so that none is left random by accident."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple, cast

import torch
from torch import Tensor
from transformers import MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING, PreTrainedConfig, PreTrainedModel
from transformers.utils import logging as transformers_logging

from ..data.labels import listing


@contextmanager
def quiet() -> Iterator[None]:
    """Without transformers' progress bars, and its report on the weights, which `fill` hands back instead."""
    level, bars = transformers_logging.get_verbosity(), transformers_logging.is_progress_bar_enabled()
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(level)
        if bars:
            transformers_logging.enable_progress_bar()


class Filled(NamedTuple):
    """A model, the names of its weights that are still random, and those of the source's that found no place."""

    model: PreTrainedModel
    random: list[str]
    unused: list[str]

    def without_head(self) -> "Filled":
        """Less the random weights of the head. A pooler counts as head: many encoders are published without one."""
        body = f"{self.model.base_model_prefix}."
        return self._replace(random=[key for key in self.random if key.startswith(body) and ".pooler." not in key])

    def mismatch(self) -> str:
        """What did not fit, as part of a message."""
        parts = {"no weights of the right shape for": self.random, "weights with no place in it:": self.unused}
        found = " and ".join(f"{what} {listing(keys)}" for what, keys in parts.items() if keys)
        return f"does not fit {type(self.model).__name__}. It has {found}"


def classifier_class(config: PreTrainedConfig) -> type[PreTrainedModel]:
    """The class that `AutoModelForSequenceClassification` picks."""
    if type(config) not in MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING:
        raise ValueError(f"transformers has no sequence classifier for a {type(config).__name__}. Use another model.")
    return cast(type[PreTrainedModel], MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING[type(config)])


def require_unquantised(config: PreTrainedConfig) -> None:
    if getattr(config, "quantization_config", None):
        raise ValueError(
            "The model's weights are quantised (4-bit or 8-bit), and a detector needs plain ones. Load an unquantised "
            "checkpoint with no quantization_config. LoRA on bfloat16 weights works."
        )


def fill(
    kind: type[PreTrainedModel],
    config: PreTrainedConfig,
    source: str | Mapping[str, Tensor],
    seed: int = 0,
    use_safetensors: bool | None = None,
) -> Filled:
    """A float32 model on the CPU.

    Args:
        kind: its class.
        config: its settings.
        source: the name of a checkpoint, or tensors that the model may keep as its own.
        seed: of the weights that `source` lacks.
        use_safetensors: as in `from_pretrained`.
    """
    require_unquantised(config)
    name, tensors = (source, None) if isinstance(source, str) else (None, dict(source))
    with quiet(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        loaded = kind.from_pretrained(
            name,
            config=config,
            state_dict=tensors,
            dtype=torch.float32,
            use_safetensors=use_safetensors,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    model, report = cast(tuple[PreTrainedModel, Mapping[str, Collection[str]]], loaded)
    model.name_or_path = model.config.name_or_path = name or config.name_or_path
    random = [*report["missing_keys"], *(entry[0] for entry in report["mismatched_keys"])]
    return Filled(model, sorted(random), sorted(report["unexpected_keys"]))
