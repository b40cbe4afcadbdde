from torch import Tensor

from .base import Loss, Step


class CrossEntropy(Loss):
    """The stock Trainer's loss."""

    def forward(self, logits: Tensor, labels: Tensor, step: Step | None = None) -> Tensor:
        return self.cross_entropy(logits, labels)
