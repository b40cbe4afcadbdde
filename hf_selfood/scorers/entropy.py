from torch import Tensor

from ..modeling.features import Features
from .base import Scorer


class Entropy(Scorer):
    """The entropy of softmax(logits), in nats."""

    def score(self, features: Features) -> Tensor:
        log_probabilities = features.logits.double().log_softmax(1)
        return -(log_probabilities.exp() * log_probabilities).sum(1)
