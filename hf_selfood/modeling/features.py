"""What one forward pass yields for each text, and the views of it that scorers use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from .precision import host_device

Layers = Literal["last", "average", "each"]
Pooling = Literal["mean", "first"]


@dataclass
class Features:
    """Per-row outputs for B texts, C labels and L layers of width H. Layer 0 is the embeddings.

    Attributes:
        logits: (B, C), from the head that scores. After a pure IDIL loss that is not the head that labels.
        probabilities: (B, C), the float64 softmax of the head that labels.
        sentence: (B, H), the input of the head's last linear layer.
        mean: (B, L, H), each layer averaged over tokens.
        first: (B, L, H), each layer at the token that the head reads: the first, or a decoder's last.
    """

    logits: Tensor
    probabilities: Tensor
    sentence: Tensor
    mean: Tensor
    first: Tensor

    @classmethod
    def from_vectors(cls, vectors: Tensor, logits: Tensor) -> "Features":
        """Features from ready embeddings, (B, H) or (B, L, H)."""
        host = host_device(logits.device)
        vectors, logits = vectors.to(host), logits.to(host)
        layers = vectors if vectors.ndim == 3 else vectors[:, None]
        return cls(logits, logits.double().softmax(1), layers[:, -1], layers, layers)

    @classmethod
    def concatenate(cls, parts: Sequence["Features"]) -> "Features":
        return cls(*(torch.cat(column) for column in zip(*(vars(part).values() for part in parts), strict=True)))

    def __getitem__(self, rows: Tensor | slice) -> "Features":
        return Features(*(column[rows] for column in vars(self).values()))

    def to(self, device: torch.device | str) -> "Features":
        return Features(*(column.to(device) for column in vars(self).values()))

    @property
    def closest(self) -> Tensor:
        """(B,), the index of the predicted label."""
        return self.probabilities.argmax(1)

    @property
    def confidence(self) -> Tensor:
        """(B,), its softmax probability."""
        return self.probabilities.amax(1)

    @property
    def views(self) -> Tensor:
        """(B, 2, H) unit vectors: the token means of the last layer, and of the average of all."""
        return torch.cat([self.view("last"), self.view("average")], 1)

    def view(self, layers: Layers, pooling: Pooling = "mean", normalize: bool = True) -> Tensor:
        """(B, V, H) vectors. V is 1, or with `each` the number of layers."""
        return layer_view(self.mean if pooling == "mean" else self.first, layers, normalize)


def layer_view(pooled: Tensor, layers: Layers, normalize: bool = True) -> Tensor:
    """Select or average (B, L, H) layers. Normalising first keeps a layer with a large norm from ruling the mean."""
    vectors = pooled[:, -1:] if layers == "last" else pooled
    if normalize:
        vectors = F.normalize(vectors, dim=-1)
    if layers != "average":
        return vectors
    vectors = vectors.mean(1, keepdim=True)
    return F.normalize(vectors, dim=-1) if normalize else vectors


def hidden_states(outputs: Mapping[str, tuple[Tensor, ...]]) -> tuple[Tensor, ...]:
    """The token states of each layer of a model's output; for an encoder-decoder model, its encoder's.

    All have one width. A narrower layer, such as OPT's projected last, is filled up with zeros, which move no distance.
    """
    states = outputs["hidden_states" if "hidden_states" in outputs else "encoder_hidden_states"]
    width = max(layer.shape[-1] for layer in states)
    return tuple(layer if layer.shape[-1] == width else F.pad(layer, (0, width - layer.shape[-1])) for layer in states)


def _token_weights(mask: Tensor, length: int) -> Tensor:
    """(B, 1, length), summing to 1. Where a layer has merged neighbouring tokens, as Funnel's do, so does the mask."""
    if mask.shape[1] != length:
        mask = F.adaptive_max_pool1d(mask.float(), length)
    return (mask / mask.sum(1, keepdim=True).clamp_min(1))[:, None].float()


def mean_pool(states: Sequence[Tensor], mask: Tensor | None) -> Tensor:
    """(B, L, H) float32 means over real tokens."""
    with torch.autocast(states[0].device.type, enabled=False):
        if mask is None:
            return torch.stack([layer.float().mean(1) for layer in states], 1)
        return torch.cat([_token_weights(mask, layer.shape[1]) @ layer.float() for layer in states], 1)
