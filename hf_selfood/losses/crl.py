import torch
from torch import Tensor

from .base import Loss, Step


class CorrectnessRanking(Loss):
    """Cross-entropy plus a hinge between each row and the next in the batch (Moon et al. 2020).

    The row that has been classified correctly more often must be the more confident, by the gap between their counts.
    Counts are scaled so that the lowest is 0 and the highest 1.
    """

    needs_rows = True
    correct: Tensor

    def __init__(self, weight: float = 1.0, label_smoothing: float = 0.0) -> None:
        super().__init__(label_smoothing)
        self.weight = weight

    def prepare(self, num_rows: int, num_labels: int, width: int) -> None:
        self.register_buffer("correct", torch.zeros(num_rows))

    def forward(self, logits: Tensor, labels: Tensor, step: Step | None = None) -> Tensor:
        loss = self.cross_entropy(logits, labels)
        if step is None or step.rows is None:  # rows outside training have no history
            return loss
        low, high = self.correct.aminmax()
        history = (self.correct[step.rows] - low) / (high - low).clamp_min(1)
        confidence, predicted = logits.softmax(1).max(1)
        gap = history - history.roll(-1)
        hinge = (gap.abs() - gap.sign() * (confidence - confidence.roll(-1))).relu()
        self.correct.index_add_(0, step.rows, (predicted == labels).float())
        return loss + self.weight * hinge.mean()
