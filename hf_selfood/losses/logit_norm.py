import torch.nn.functional as F
from torch import Tensor

from .base import Loss, Step


class LogitNorm(Loss):
    """Cross-entropy on z / (temperature |z|) (Wei et al. 2022). Scores use the raw logits."""

    def __init__(self, temperature: float = 0.04, label_smoothing: float = 0.0) -> None:
        super().__init__(label_smoothing)
        self.temperature = temperature

    def forward(self, logits: Tensor, labels: Tensor, step: Step | None = None) -> Tensor:
        return self.cross_entropy(F.normalize(logits, dim=1, eps=1e-7) / self.temperature, labels)
