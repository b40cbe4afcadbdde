from torch import Tensor

from ..modeling.features import Features
from .base import Scorer


class MaxLogit(Scorer):
    """Minus the largest logit."""

    def score(self, features: Features) -> Tensor:
        return -features.logits.double().amax(1)
