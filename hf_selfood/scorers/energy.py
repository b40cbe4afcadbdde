from dataclasses import dataclass

from torch import Tensor

from ..modeling.features import Features
from .base import Scorer


@dataclass(eq=False)
class Energy(Scorer):
    """-T log sum exp(logits / T) (Liu et al. 2020)."""

    temperature: float = 1.0

    def score(self, features: Features) -> Tensor:
        return -self.temperature * (features.logits.double() / self.temperature).logsumexp(1)
