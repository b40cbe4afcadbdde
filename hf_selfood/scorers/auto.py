"""The default scorer. docs/methods.md gives the reasons for its parts."""

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..modeling.features import Features
from ..modeling.head import Head
from ..stats.bank import BANK_SIZE, Bank, rank_within_label
from ..stats.moments import explained_share, faintness
from .base import Scorer
from .knn import in_blocks
from .mahalanobis import Mahalanobis, nearest_centre

SHARPNESS, RIDGE, NEIGHBOUR_WEIGHT = 4.0, 0.3, 2.0
RIDGE_ROWS = 8192  # the solve is cubic in this
PROBE_ROWS = 1024
GUARD_OFFSET = 1.2
LEAST_SPREAD = 0.1
STEADY_SPREADS = (0.22, 0.32)  # of style: news articles are near the first, and short queries above the second
WEAK_SHARES = (0.15, 0.35)  # explained after training: most sets of topics are above the second
COPY = 1e-5


def _standardiser(values: Tensor) -> Tensor:
    """The median, and a spread from the upper tail alone: that of a normal with the same 90th centile."""
    median, upper = values.double().quantile(values.new_tensor([0.5, 0.9], dtype=torch.float64))
    return torch.stack([median, ((upper - median) / 1.2816).clamp_min(LEAST_SPREAD)])


def _style_scale(values: Tensor) -> Tensor:
    """The standardiser, with its centre lowered where style varies little, so that the guard comes in sooner."""
    centre, spread = _standardiser(values)
    return torch.stack(
        [centre - spread * float(np.interp(float(spread), STEADY_SPREADS, (GUARD_OFFSET / 2, 0))), spread]
    )


def _style_weight(vectors: Tensor, labels: Tensor, words: Bank) -> float:
    """Up to a half where labels are few, and faint in the embeddings or still weak in the vectors; 0 for intents."""
    few = np.interp(math.log2(len(labels.unique())), (3, 4), (1, 0))
    weak = float(np.interp(explained_share(vectors, labels), WEAK_SHARES, (1, 0)))
    return float(few * max(weak, faintness(words.vectors, words.labels)) / 2)


@dataclass(eq=False)
class Auto(Scorer):
    """The larger of two standardised scores, from one forward pass.

    `topic` asks whether the text fits a label: the distance to its nearest training text, less the top output of a
    kernel ridge classifier, which falls towards 0 both between labels and away from all of them. `style` asks whether
    it is the same kind of text: the log Mahalanobis distance of its layer average.

    Both are standardised by leave-one-out scores of training rows, so no calibration row is spent.
    """

    holds_bank = True

    bank_size: int = BANK_SIZE

    @staticmethod
    def _vectors(features: Features) -> Tensor:
        return F.normalize(features.view("last") + features.view("average"), dim=2)[:, 0].float()

    def start(self) -> None:
        self._bank, self._probes, self._style = Bank(self.bank_size), Bank(PROBE_ROWS), Mahalanobis()
        self._words = Bank(PROBE_ROWS)
        self._style.start()
        self._rows = 0

    def update(self, features: Features, labels: Tensor) -> None:
        self._bank.add(self._vectors(features), labels)
        self._probes.add(features.view("average"), labels)
        self._words.add(F.normalize(features.mean[:, 0], dim=1), labels)
        self._style.update(features, labels)
        self._rows += len(labels)

    def finish(self, head: Head | None) -> None:
        bank, probes, words, style = (vars(self).pop(name) for name in ("_bank", "_probes", "_words", "_style"))
        style.finish(head)
        # The ridge takes the first rows, so spread the labels evenly from the top.
        shuffled = np.random.default_rng(0).permutation(len(bank.labels))
        order = shuffled[rank_within_label(bank.labels.cpu().numpy(), shuffled)[shuffled].argsort(kind="stable")]
        order[:RIDGE_ROWS] = np.random.default_rng(0).permutation(order[:RIDGE_ROWS])  # the last become the probes
        vectors, labels = bank.vectors[order], bank.labels[order]
        variance = (vectors - vectors.mean(0)).square().sum(1).mean().clamp_min(1e-4)
        weights, topic = self._solve(vectors, labels[:RIDGE_ROWS], variance)
        seen = nearest_centre(probes.vectors, **style.state)
        left_out = seen / (1 - seen / self._rows).clamp_min(0.05)  # Sherman-Morrison, ignoring the shrinkage
        self.state = {
            **{f"style.{name}": tensor for name, tensor in style.state.items()},
            "bank": vectors,
            "variance": variance,
            "weights": weights,
            "topic_scale": _standardiser(topic),
            "style_scale": _style_scale(left_out.log1p()),
            "style_weight": variance.new_tensor(_style_weight(vectors, labels, words)),
        }

    @staticmethod
    def _solve(vectors: Tensor, labels: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        """Ridge weights for the first `len(labels)` vectors, and leave-one-out topic scores of the last of those."""
        rows, targets = vectors[: len(labels)], F.one_hot(labels.unique(return_inverse=True)[1]).float()
        # Squared gaps about the mean: 1 - cosine would lose too many digits where all vectors are alike.
        centred = (rows - rows.mean(0)) * (SHARPNESS / variance).sqrt()
        halves = centred.square().sum(1) / 2
        kernel = (centred @ centred.T).sub_(halves).sub_(halves[:, None]).exp_()
        kernel.diagonal().add_(RIDGE)
        factor = torch.linalg.cholesky(kernel)
        del kernel
        weights = torch.cholesky_solve(targets, factor)
        last = slice(-PROBE_ROWS, None)
        left_out = targets[last] - weights[last] / torch.cholesky_inverse(factor[last, last]).diagonal()[:, None]
        distances = 1 - rows[last] @ vectors.T
        nearest = distances.masked_fill(distances < COPY, 2).amin(1)
        return weights, NEIGHBOUR_WEIGHT * (nearest / variance).clamp_max(1) - left_out.amax(1)

    def _topic(self, vectors: Tensor) -> Tensor:
        similarity, weights, variance = vectors @ self.state["bank"].T, self.state["weights"], self.state["variance"]
        kernel = ((similarity[:, : len(weights)] - 1) * (SHARPNESS / variance)).exp()
        return NEIGHBOUR_WEIGHT * (1 - similarity.amax(1)) / variance - (kernel @ weights).amax(1)

    def score(self, features: Features) -> Tensor:
        def standardised(values: Tensor, scale: Tensor) -> Tensor:
            return (values.double() - scale[0]) / scale[1]

        state = self.state
        points = features.view("average")
        distance = nearest_centre(points, state["style.origin"], state["style.whitening"], state["style.centres"])
        topic = standardised(in_blocks(self._topic, self._vectors(features)), state["topic_scale"])
        style = standardised(distance.log1p(), state["style_scale"])
        return torch.maximum(topic + state["style_weight"] * (style - topic), style - GUARD_OFFSET)
