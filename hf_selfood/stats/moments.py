"""Class means, and the spread of vectors about them."""

import torch
from torch import Tensor

BROAD_SHARE = 0.1


def explained_share(vectors: Tensor, labels: Tensor) -> float:
    """The share of the variance of (B, H) vectors that lies between labels, less what chance gives (adjusted R²)."""
    _, groups, counts = labels.unique(return_inverse=True, return_counts=True)
    if len(counts) == len(labels):
        return 1.0
    means = vectors.new_zeros(len(counts), vectors.shape[1]).index_add(0, groups, vectors) / counts[:, None]
    within = (vectors - means[groups]).square().sum() / (len(labels) - len(counts))
    return 1 - float(within / vectors.var(0).sum().clamp_min(1e-10))


def labels_are_broad(vectors: Tensor, labels: Tensor) -> bool:
    """Whether the labels explain less than a tenth of how texts differ, as sentiment and broad topics do.

    Training keeps what tells the labels apart and wears away the rest, which for such labels is nearly everything.
    """
    return explained_share(vectors, labels) < BROAD_SHARE


class Moments:
    """Float64 sums over (B, V, H) vectors, V independent views of width H, in memory that does not grow with B."""

    def __init__(self) -> None:
        self.rows = 0

    def update(self, vectors: Tensor, labels: Tensor, num_labels: int) -> None:
        values = vectors.double().transpose(0, 1)
        if not self.rows:
            views, _, width = values.shape
            self.origin = values.mean(1, keepdim=True)  # sums about a near point lose no digits
            self.counts = values.new_zeros(num_labels)
            self.sums = values.new_zeros(views, num_labels, width)
            self.scatter = values.new_zeros(views, width, width)
        values = values - self.origin
        self.rows += len(labels)
        self.counts += torch.bincount(labels, minlength=num_labels)
        self.sums.index_add_(1, labels, values)
        self.scatter.baddbmm_(values.mT, values)

    @property
    def seen(self) -> Tensor:
        """(C,), whether each label has a row."""
        return self.counts > 0

    @property
    def means(self) -> Tensor:
        """(V, C, H) class means, less `origin`."""
        return self.sums / self.counts.clamp_min(1)[:, None]

    def whitening(self, shrinkage: float) -> Tensor:
        """(V, H, H) matrices W for which |(x - mean) W| is the Mahalanobis distance.

        The covariance S becomes (1 - a) S + a tr(S) / H I. `a` is `shrinkage` or, where few rows call for more, the
        oracle-approximating estimate (Chen et al. 2010), so the result is finite for any rows.
        """
        covariance = (self.scatter - self.means.mT @ self.sums) / self.rows
        values, axes = torch.linalg.eigh(covariance)
        values = values.clamp_min(0)
        width, freedom = values.shape[1], max(self.rows - int(self.seen.sum()), 1)
        level, square = values.mean(1, keepdim=True), values.square().mean(1, keepdim=True)
        needed = (square + level**2 * width) / ((freedom + 1) * (square - level**2)).clamp_min(1e-300)
        amount = needed.clamp(shrinkage, 1)
        # Identical rows have no spread of their own. The floor keeps float32 rounding from looking like distance.
        floor = 1e-7 * self.origin.square().mean(2) + 1e-12
        return axes * ((1 - amount) * values + amount * level + floor).rsqrt()[:, None]
