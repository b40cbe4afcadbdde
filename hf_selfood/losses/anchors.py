"""Holding training texts near the vectors that the untrained model gave them."""

from collections.abc import Iterable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def text_keys(rows: Iterable[Any]) -> Tensor:
    """A number for each unpadded row of token ids. Unlike a row's index, it is there in any batch, a stream's too."""
    return torch.tensor([hash(tuple(row.tolist())) for row in rows])


class Anchors(nn.Module):
    """Unit vectors under sorted keys. Called with a batch, it gives the mean cosine distance of the rows it knows."""

    keys: Tensor
    vectors: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("keys", torch.zeros(0, dtype=torch.long))
        self.register_buffer("vectors", torch.zeros(0))

    def keep(self, keys: Tensor, vectors: Tensor) -> None:
        self.keys, order = keys.to(vectors.device).sort()
        self.vectors = F.normalize(vectors[order], dim=1)

    def forward(self, keys: Tensor, vectors: Tensor) -> Tensor:
        places = torch.searchsorted(self.keys, keys).clamp_max(len(self.keys) - 1)
        known = self.keys[places] == keys
        return ((1 - F.cosine_similarity(vectors, self.vectors[places])) * known).sum() / known.sum().clamp_min(1)

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *args: Any) -> None:
        for name, buffer in self.named_buffers():
            buffer.resize_(state[prefix + name].shape)
        super()._load_from_state_dict(state, prefix, *args)
