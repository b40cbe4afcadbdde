from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..modeling.features import Features, Layers, Pooling
from ..modeling.head import Head
from ..stats.bank import BANK_SIZE, Bank
from .base import Scorer

QUERY_BLOCK = 256  # keeps the table of similarities in the processor's cache


def in_blocks(function: Callable[[Tensor], Tensor], queries: Tensor) -> Tensor:
    """`function` of all rows, a block at a time."""
    return torch.cat([function(block) for block in queries.split(QUERY_BLOCK)])


@dataclass(eq=False)
class NearestNeighbours(Scorer):
    """The cosine distance to the k-th nearest training text (Sun et al. 2022)."""

    holds_bank = True

    k: int = 1
    layers: Layers = "average"
    pooling: Pooling = "mean"
    bank_size: int = BANK_SIZE

    def _vectors(self, features: Features) -> Tensor:
        return F.normalize(features.view(self.layers, self.pooling).flatten(1).float(), dim=1)

    def start(self) -> None:
        self._bank = Bank(self.bank_size)

    def update(self, features: Features, labels: Tensor) -> None:
        self._bank.add(self._vectors(features), labels)

    def finish(self, head: Head | None) -> None:
        self.state = {"bank": vars(self).pop("_bank").vectors}

    def _distances(self, queries: Tensor) -> Tensor:
        similarity = queries @ self.state["bank"].T
        kth = similarity.amax(1) if self.k == 1 else similarity.topk(min(self.k, similarity.shape[1])).values[:, -1]
        return (1 - kth).clamp_min(0).double()

    def score(self, features: Features) -> Tensor:
        return in_blocks(self._distances, self._vectors(features))
