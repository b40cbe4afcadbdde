from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..modeling.features import Features, Layers, Pooling
from ..modeling.head import Head
from .base import Scorer


@dataclass(eq=False)
class Cosine(Scorer):
    """1 - the cosine with the mean training vector: the essay's cosine projection.

    Args:
        per_class: use the nearest class mean instead of the mean of all rows.
    """

    layers: Layers = "average"
    pooling: Pooling = "mean"
    per_class: bool = False
    normalize: bool = False

    def _vectors(self, features: Features) -> Tensor:
        return features.view(self.layers, self.pooling, self.normalize).flatten(1).double()

    def start(self) -> None:
        self.state = {}

    def update(self, features: Features, labels: Tensor) -> None:
        vectors = self._vectors(features)
        sums = self.state.setdefault("means", vectors.new_zeros(features.logits.shape[1], vectors.shape[1]))
        sums.index_add_(0, labels if self.per_class else torch.zeros_like(labels), vectors)

    def finish(self, head: Head | None) -> None:
        sums = self.state["means"]
        self.state = {"means": F.normalize(sums[sums.any(1)], dim=1)}

    def score(self, features: Features) -> Tensor:
        return 1 - (F.normalize(self._vectors(features), dim=1) @ self.state["means"].T).amax(1)
