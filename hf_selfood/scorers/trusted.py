from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..modeling.features import Features, Pooling
from ..modeling.head import Head
from ..stats.bank import BANK_SIZE, Bank
from .base import Scorer


@dataclass(eq=False)
class Trusted(Scorer):
    """Minus the integrated rank-weighted depth of a text in its predicted class (Colombo et al. 2022).

    The depth is the mean, over random directions, of min(F, 1 - F). F is the share of the class's layer-averaged
    training vectors that lie below the text.
    """

    holds_bank = True
    exportable = False

    directions: int = 1000
    pooling: Pooling = "first"
    bank_size: int = BANK_SIZE
    seed: int = 0

    def _vectors(self, features: Features) -> Tensor:
        return features.view("average", self.pooling, normalize=False)[:, 0].float()

    def start(self) -> None:
        self._bank = Bank(self.bank_size)

    def update(self, features: Features, labels: Tensor) -> None:
        self._bank.add(self._vectors(features), labels)

    def finish(self, head: Head | None) -> None:
        bank = vars(self).pop("_bank")
        noise = torch.randn(self.directions, bank.vectors.shape[1], generator=torch.Generator().manual_seed(self.seed))
        directions = F.normalize(noise, dim=1).to(bank.vectors.device)
        self.state = {"directions": directions}
        for label in bank.labels.unique().tolist():
            self.state[f"projections.{label}"] = (directions @ bank.vectors[bank.labels == label].T).sort(1).values

    def score(self, features: Features) -> Tensor:
        projected = self.state["directions"] @ self._vectors(features).T
        depth = torch.zeros_like(features.confidence)  # a label with no training rows has no inside
        for label in features.closest.unique().tolist():
            if (reference := self.state.get(f"projections.{label}")) is not None:
                rows = features.closest == label
                below = torch.searchsorted(reference, projected[:, rows].contiguous()).double() / reference.shape[1]
                depth[rows] = torch.minimum(below, 1 - below).mean(0)
        return -depth
