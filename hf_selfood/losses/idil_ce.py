"""The default loss."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .base import Loss, Step

MOMENTUM = 0.97  # of a class mean, for each row of its label: it follows about the last thirty


def ranking(scores: Tensor, labels: Tensor) -> Tensor:
    """IDIL on (B, C) class scores: each row must outscore, on its own label, every row of another label.

    The mean over rows i of log(1 + sum over j with y_j != y_i of exp(s[j, y_i] - s[i, y_i])).
    """
    on_label = scores.index_select(1, labels)
    gaps = (on_label - on_label.diagonal()).masked_fill(labels[:, None] == labels, -1e4)
    return F.softplus(gaps.logsumexp(0)).mean()


class IDILCrossEntropy(Loss):
    """Cross-entropy on the head and on cosines to the class means, plus an IDIL ranking of those cosines.

    The cosines are those of the last layer's token mean, which is what the scorers read. The class means are running
    averages, so the loss adds no parameter to the model. Given logits alone, it ranks those.

    Args:
        ranking_weight: of the ranking term. 0 gives the same recipe without IDIL.
        scale: multiplies the cosines.
    """

    needs_vectors = True
    warm_starts = True
    means: Tensor

    def __init__(self, ranking_weight: float = 0.5, scale: float = 16.0, label_smoothing: float = 0.0) -> None:
        super().__init__(label_smoothing)
        self.ranking_weight, self.scale = ranking_weight, scale

    def prepare(self, num_rows: int, num_labels: int, width: int) -> None:
        self.register_buffer("means", torch.zeros(num_labels, width))

    def start_from(self, vectors: Tensor, labels: Tensor) -> None:
        vectors = F.normalize(vectors, dim=1)
        self.means = F.normalize(self.means.index_add(0, labels, vectors), dim=1)

    def forward(self, logits: Tensor, labels: Tensor, step: Step | None = None) -> Tensor:
        loss = self.cross_entropy(logits, labels)
        if step is None or step.vectors is None:
            return loss + self.ranking_weight * ranking(logits, labels)
        vectors = F.normalize(step.vectors, dim=1)
        scores = self.scale * vectors @ F.normalize(self.means, dim=1).T
        if self.training:
            self._follow(vectors.detach(), labels)
        return loss + self.cross_entropy(scores, labels) + self.ranking_weight * ranking(scores, labels)

    def _follow(self, vectors: Tensor, labels: Tensor) -> None:
        counts = self.means.new_zeros(len(self.means), 1).index_add_(0, labels, torch.ones_like(vectors[:, :1]))
        batch_means = torch.zeros_like(self.means).index_add_(0, labels, vectors) / counts.clamp_min(1)
        self.means = batch_means.lerp(self.means, MOMENTUM**counts)
