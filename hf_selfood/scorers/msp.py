from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor

from ..modeling.features import Features
from .base import Scorer


@dataclass(eq=False)
class MaxSoftmax(Scorer):
    """1 - max softmax(logits), in float64 (Hendrycks and Gimpel 2017). SELFOOD's own score.

    Args:
        sigmoid: normalise sigmoids instead of exponentials, for a model trained with `one_vs_rest`.
    """

    sigmoid: bool = False

    def score(self, features: Features) -> Tensor:
        logits = features.logits.double()
        probabilities = (F.logsigmoid(logits) if self.sigmoid else logits).softmax(1)
        # Summing the others keeps scores apart where the maximum rounds to 1.
        return probabilities.scatter(1, probabilities.argmax(1, keepdim=True), 0.0).sum(1)
