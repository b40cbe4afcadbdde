from dataclasses import dataclass

import torch
from torch import Tensor

from ..modeling.features import Features
from ..modeling.head import Head
from .base import Scorer


@dataclass(eq=False)
class MonteCarloDropout(Scorer):
    """1 - max of the softmax averaged over dropout masks on the sentence vector (Wu et al. 2022).

    Every text meets the same seeded masks, so its score does not depend on its batch.
    """

    dropout: float = 0.5
    draws: int = 100
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.dropout < 1:
            raise ValueError(f"mc_dropout needs a dropout from 0 up to, but below, 1, not {self.dropout}.")

    def finish(self, head: Head | None) -> None:
        if head is None:
            raise ValueError("mc_dropout needs the model's head.")
        noise = torch.rand(self.draws, head.weight.shape[1], generator=torch.Generator().manual_seed(self.seed))
        masks = (noise >= self.dropout).double() / (1 - self.dropout)
        self.state = {"masks": masks.to(head.weight.device), **head._asdict()}

    def score(self, features: Features) -> Tensor:
        head = Head(self.state["weight"].double(), self.state["bias"].double())
        total = torch.zeros_like(features.logits, dtype=torch.float64)
        for mask in self.state["masks"]:
            total = total + head(features.sentence * mask).softmax(1)
        return 1 - total.amax(1) / self.draws
