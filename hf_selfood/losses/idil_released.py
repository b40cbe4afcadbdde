import torch.nn.functional as F
from torch import Tensor

from .base import Step
from .idil import IDIL


class IDILReleased(IDIL):
    """The loss of the authors' code: SiLU of the mean over pairs of max(0, p(y1 | x2) - p(y1 | x1)).

    Unlike equation 1, it is zero when the ranking holds.
    """

    def forward(self, logits: Tensor, labels: Tensor, step: Step | None = None) -> Tensor:
        hinge = self.ranking(logits, labels, silu=False)
        return F.silu(hinge) if self.silu else hinge
