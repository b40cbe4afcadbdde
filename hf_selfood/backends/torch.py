"""The back end that runs anywhere torch does, with any model and scorer."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self, cast

import numpy as np
import safetensors.torch
import torch
from torch import nn
from transformers import PreTrainedModel

from ..data.examples import Text
from ..decision.verdicts import Scored
from ..hub.manifest import FAST_GRAPH, STATE, UNTUNED, Manifest
from ..modeling import loading
from ..modeling.encoder import Encoder
from ..modeling.features import Features
from ..modeling.head import Head, output_layer
from ..modeling.plain import plain_copy
from ..modeling.precision import Device, parse_device
from ..scorers import SCORERS, Scorer
from ..text.tokens import Rows


def scored_columns(features: Features, scorer: Scorer) -> tuple[torch.Tensor, ...]:
    """The fields of `Scored`, as tensor code that also traces to a graph."""
    return *scorer.score_with_floor(features), features.probabilities, features.views, features.sentence


def _with_last_layer(model: PreTrainedModel, last_layer: Head, labels: Sequence[str]) -> PreTrainedModel:
    """A copy that shares every other weight with `model`."""
    model = copy.deepcopy(model, {id(weight): weight for weight in model.parameters()})
    layer = output_layer(model)
    weight, bias = (nn.Parameter(tensor.detach().to(layer.weight, copy=True), False) for tensor in last_layer)
    if layer.bias is None and bias.any():
        raise ValueError(f"The last layer of {type(model).__name__} has no bias, so it cannot be given one.")
    layer.weight, layer.out_features = weight, len(labels)
    if layer.bias is not None:
        layer.bias = bias
    loading.set_label_names(model.config, labels)
    model.num_labels = len(labels)  # type: ignore[assignment]
    return model


@dataclass(frozen=True, eq=False)
class TorchBackend:
    """An encoder and the scorer that was fitted on its features.

    Attributes:
        sharded: share each call's batches among the ranks of torch.distributed, which must all make the same calls.
        check_rows: in-distribution rows that a faster form of the model must score alike. They are never saved.
        earlier_graph: the fast graph that this encoder was loaded with. A save keeps its precision.
    """

    encoder: Encoder
    scorer: Scorer
    sharded: bool = False
    check_rows: Rows | None = field(default=None, repr=False)
    earlier_graph: bytes | None = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"check_rows": None}  # token ids are the user's text

    @property
    def max_length(self) -> int:
        return self.encoder.max_length

    @property
    def unknown_token(self) -> int | None:
        return self.encoder.tokenizer.unk_token_id

    def tokenise(self, texts: Sequence[Text]) -> Rows:
        return Rows.from_texts(texts, self.encoder.tokenizer, self.max_length)

    @torch.no_grad()
    def run(self, rows: Rows) -> Scored:
        columns = scored_columns(self.encoder.features(rows, self.sharded), self.scorer)
        return Scored(*(column.cpu().numpy() for column in columns))

    def as_torch(self) -> Self:
        return self

    def to(self, device: Device) -> Self:
        """This back end on another device. This one stays where it is."""
        encoder = self.encoder.to(device)
        return self if encoder is self.encoder else replace(self, encoder=encoder, scorer=self.scorer.to(encoder.host))

    def with_parts(self, scorer: Scorer, last_layer: Head, labels: Sequence[str]) -> Self:
        old = self.encoder
        model = _with_last_layer(old.model, last_layer, labels)
        score_head = old.score_head if len(labels) == old.model.config.num_labels else None
        encoder = Encoder(model, old.tokenizer, old.max_length, old.precision, score_head, old.untuned)
        return replace(self, encoder=encoder, scorer=scorer.to(encoder.host))

    def save(self, folder: Path, arrays: Mapping[str, np.ndarray]) -> None:
        from .onnx.build import fast_graph

        encoder = self.encoder
        with loading.quiet():
            encoder.model.save_pretrained(folder)
        encoder.tokenizer.save_pretrained(folder)
        if encoder.untuned is not None:
            safetensors.torch.save_model(encoder.untuned, str(folder / UNTUNED))
        tensors = {key: torch.tensor(value) for key, value in arrays.items()}
        tensors |= {f"scorer.{key}": value for key, value in self.scorer.state.items()}
        if encoder.score_head is not None:
            tensors |= {f"score_head.{key}": value for key, value in encoder.score_head._asdict().items()}
        safetensors.torch.save_file({key: value.cpu().contiguous() for key, value in tensors.items()}, folder / STATE)
        if (graph := fast_graph(self, folder)) is not None:
            (folder / FAST_GRAPH).write_bytes(graph)

    @classmethod
    def load(cls, folder: Path, name: str, manifest: Manifest, device: Device | None = None) -> Self:
        if manifest.scorer not in SCORERS:
            raise ValueError(
                f"{name} uses a custom scorer. "
                f"Before loading, set hf_selfood.scorers.SCORERS[{manifest.scorer!r}] to it."
            )
        model, tokenizer = loading.load_saved(folder, name, manifest.labels)
        model.to(parse_device(device))
        untuned = None
        if manifest.info.get("reads_untuned"):
            untuned = cast(PreTrainedModel, plain_copy(model).base_model)
            safetensors.torch.load_model(untuned, folder / UNTUNED)

        def group(prefix: str) -> dict[str, torch.Tensor]:
            with safetensors.safe_open(folder / STATE, "pt") as state:
                keys = [key for key in state.keys() if key.startswith(prefix)]  # noqa: SIM118 (it is no dict)
                # Copies, so that a later save to this folder does not pull the mapped file from under us.
                return {key.removeprefix(prefix): state.get_tensor(key).clone() for key in keys}

        head = group("score_head.")
        encoder = Encoder(
            model, tokenizer, manifest.max_length, manifest.precision, Head(**head) if head else None, untuned
        )
        scorer = SCORERS[manifest.scorer](**manifest.scorer_settings)
        scorer.state = group("scorer.")
        graph = (folder / FAST_GRAPH).read_bytes() if (folder / FAST_GRAPH).is_file() else None
        return cls(encoder, scorer.to(encoder.host), earlier_graph=graph)
