"""Inter-document intra-label ranking: equation 1 of SELFOOD (Mekala et al. 2023, arXiv 2305.14696)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .base import Loss, Step

GRADIENTS = ("minuend", "subtrahend", "both")


def check_gradient(gradient: str) -> None:
    if gradient not in GRADIENTS:
        raise ValueError(f"gradient must be one of {GRADIENTS}, not {gradient!r}.")


def differences(logits: Tensor, labels: Tensor, gradient: str, intra_document: bool) -> tuple[Tensor, Tensor]:
    """p(y_i | x_j) - p(y_i | x_i) at [j, i], and which of these terms count: those with y_i != y_j.

    With `intra_document`, C more rows hold p(c | x_i) - p(y_i | x_i), which count for c != y_i.
    """
    if logits.ndim != 2 or labels.shape != logits.shape[:1]:
        raise ValueError(
            f"Expected (B, C) logits and (B,) labels, got {tuple(logits.shape)} and {tuple(labels.shape)}."
        )
    check_gradient(gradient)
    probabilities = logits.softmax(1, dtype=torch.promote_types(logits.dtype, torch.float32))
    minuend, counted = probabilities.index_select(1, labels), labels[:, None] != labels
    subtrahend = (minuend.detach() if gradient == "minuend" else minuend).diagonal()
    if intra_document:
        minuend = torch.cat([minuend, probabilities.T])
        counted = torch.cat([counted, torch.arange(logits.shape[1], device=labels.device)[:, None] != labels])
    return (minuend.detach() if gradient == "subtrahend" else minuend) - subtrahend, counted


def idil_loss(
    logits: Tensor,
    labels: Tensor,
    reduction: str = "mean",
    *,
    gradient: str = "minuend",
    intra_document: bool = False,
    silu: bool = True,
) -> Tensor:
    """SiLU(p(y1 | x2) - p(y1 | x1)) over all ordered pairs of rows with different labels. No pairs give 0.

    Args:
        logits: (B, C).
        labels: (B,) label indices.
        reduction: `mean` over pairs, or `sum`, the paper's batch loss.
        gradient: the side of the difference that is not detached: `minuend`, `subtrahend` or `both`.
        intra_document: also rank each row's own label above its other labels.
        silu: if False, the hinge max(0, difference) stands in for SiLU.
    """
    if reduction not in ("mean", "sum"):
        raise ValueError(f"reduction must be 'mean' or 'sum', not {reduction!r}.")
    difference, counted = differences(logits, labels, gradient, intra_document)
    weights = counted.to(difference.dtype)
    total = ((F.silu(difference) if silu else difference.relu()) * weights).sum()
    return total if reduction == "sum" else total / weights.sum().clamp_min(1)


class IDIL(Loss):
    """Equation 1 alone. The options are those of `idil_loss`, and the ablations of the paper's table 3."""

    trains_head = False
    has_cross_entropy = False

    def __init__(self, gradient: str = "minuend", intra_document: bool = False, silu: bool = True) -> None:
        super().__init__()
        check_gradient(gradient)
        self.gradient, self.intra_document, self.silu = gradient, intra_document, silu

    def ranking(self, logits: Tensor, labels: Tensor, silu: bool) -> Tensor:
        return idil_loss(logits, labels, gradient=self.gradient, intra_document=self.intra_document, silu=silu)

    def forward(self, logits: Tensor, labels: Tensor, step: Step | None = None) -> Tensor:
        return self.ranking(logits, labels, self.silu)
