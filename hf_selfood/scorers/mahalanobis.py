from dataclasses import dataclass

import torch
from torch import Tensor

from ..modeling.features import Features, Layers, Pooling
from ..modeling.head import Head
from ..stats.moments import Moments
from .base import Scorer


def nearest_centre(vectors: Tensor, origin: Tensor, whitening: Tensor, centres: Tensor) -> Tensor:
    """The squared whitened distance from (B, V, H) vectors to the nearest centre, summed over the V views."""
    points = (vectors.float().transpose(0, 1) - origin) @ whitening
    nearest = torch.baddbmm(centres.square().sum(2)[:, None], points, centres.mT, alpha=-2).argmin(2)
    # The product finds the class. The distance is a plain sum of squares, so it cannot cancel or go negative.
    offsets = points - centres.gather(1, nearest[..., None].expand_as(points))
    return offsets.square().sum(2).double().sum(0)


@dataclass(eq=False)
class Mahalanobis(Scorer):
    """The squared Mahalanobis distance to the nearest class mean, under one shrunk covariance (Lee et al. 2018).

    Args:
        layers: the last layer, the average of all, or `each`, which sums every layer's own distance (SELFOOD, table 5).
        per_class: a mean for each label, or one Gaussian for all rows.
        shrinkage: the least weight of the isotropic part of the covariance. Few rows raise it.
    """

    layers: Layers = "average"
    pooling: Pooling = "mean"
    per_class: bool = True
    normalize: bool = True
    shrinkage: float = 0.01

    def start(self) -> None:
        self._moments = Moments()

    def update(self, features: Features, labels: Tensor) -> None:
        vectors = features.view(self.layers, self.pooling, self.normalize)
        self._moments.update(vectors, labels if self.per_class else torch.zeros_like(labels), features.logits.shape[1])

    def finish(self, head: Head | None) -> None:
        moments = vars(self).pop("_moments")
        whitening = moments.whitening(self.shrinkage)
        self.state = {
            "origin": moments.origin.float(),
            "whitening": whitening.float(),
            "centres": (moments.means[:, moments.seen] @ whitening).float(),
        }

    def score(self, features: Features) -> Tensor:
        return nearest_centre(features.view(self.layers, self.pooling, self.normalize), **self.state)
