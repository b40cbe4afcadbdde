import torch.nn.functional as F
from torch import Tensor

from .base import Loss, Step


class OneVsRest(Loss):
    """One binary classifier a label, as C sigmoid outputs on one encoder. Summed over labels, averaged over rows.

    The paper scores it by the normalised sigmoids: `msp` with `sigmoid=True`.
    """

    has_cross_entropy = False

    def forward(self, logits: Tensor, labels: Tensor, step: Step | None = None) -> Tensor:
        targets = logits.new_zeros(logits.shape).scatter_(1, labels[:, None], 1.0)
        return F.binary_cross_entropy_with_logits(logits, targets, reduction="sum") / len(labels)
