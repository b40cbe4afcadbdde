"""The default scorer. docs/methods.md gives the reasons for its parts."""

import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..modeling.features import Features
from ..modeling.head import Head
from ..stats.bank import BANK_SIZE, Bank, rank_within_label
from ..stats.moments import labels_are_broad
from .base import Scorer
from .knn import in_blocks
from .mahalanobis import Mahalanobis, nearest_centre

SHARPNESS = 4.0  # the kernel falls to exp(-4) at the mean distance between two training texts
RIDGE = 0.3  # the noise that the kernel classifier allows each row, so that one wrong label bends it little
NEIGHBOUR_WEIGHT = 2.0  # puts the distance to the nearest text on the scale of the classifier's outputs
OOD_WEIGHT = 4.0  # OOD rows are few and scattered, so their output stays low even among them
STYLE_OFFSET = 1.2  # style decides only where it is plainly off, since unseen intents share the style of known ones
LEAST_SPREAD = 0.1  # of a score, for training rows that are all alike
RIDGE_ROWS, PROBE_ROWS = 8192, 1024  # bounds on the work: the solve is cubic in the first
COPY = 1e-5  # a training text nearer than this is the row itself or its copy, and so is no neighbour


def meaning(views: Tensor) -> Tensor:
    """(B, H) unit vectors from `Features.views`."""
    return F.normalize(views[:, 0] + views[:, 1], dim=1).float()


def _standardiser(values: Tensor) -> Tensor:
    """The median, and a spread from the upper tail alone: that of a normal with the same 90th centile."""
    median, upper = values.double().quantile(values.new_tensor([0.5, 0.9], dtype=torch.float64))
    return torch.stack([median, ((upper - median) / 1.2816).clamp_min(LEAST_SPREAD)])


def _standardised(values: Tensor, scale: Tensor) -> Tensor:
    return (values.double() - scale[0]) / scale[1]


@dataclass(eq=False)
class Auto(Scorer):
    """The larger of two standardised scores.

    `topic` asks whether the text fits a label: the distance to its nearest training text, less the top output of a
    kernel ridge classifier, which falls towards 0 both between labels and away from all of them. OOD rows, if it has
    been taught any, get one more output, which is added. `style` asks whether it is the same kind of text: the log
    Mahalanobis distance of its layer average. Where the labels are broad, style is also half of the first score.

    Both are standardised by leave-one-out scores of training rows, so no calibration row is spent.

    Args:
        bank_size: the most training texts whose vectors are kept.
    """

    holds_bank = True

    bank_size: int = BANK_SIZE

    def start(self) -> None:
        self._bank, self._style = Bank(self.bank_size), Mahalanobis()
        self._style.start()

    def update(self, features: Features, labels: Tensor) -> None:
        self._bank.add(features.views, labels)
        self._style.update(features, labels)

    def finish(self, head: Head | None) -> None:
        bank, style = vars(self).pop("_bank"), vars(self).pop("_style")
        style.finish(head)
        shuffled = torch.from_numpy(np.random.default_rng(0).permutation(len(bank.labels)))
        views, labels = bank.vectors[shuffled], bank.labels[shuffled]
        vectors, seen = meaning(views), nearest_centre(views[:PROBE_ROWS, 1:], **style.state)
        left_out = seen / (1 - seen / bank.seen).clamp_min(0.05)  # Sherman-Morrison, ignoring the shrinkage
        self.state = {
            **{f"style.{name}": tensor for name, tensor in style.state.items()},
            "variance": (vectors - vectors.mean(0)).square().sum(1).mean().clamp_min(1e-4),
            "style_scale": _standardiser(left_out.log1p()),
            "style_weight": vectors.new_tensor(labels_are_broad(vectors, labels) / 2),
        }
        self._solve(vectors, labels, bank.rows[shuffled], vectors[:0])

    def refitted(self, vectors: Tensor, labels: Tensor, rows: Tensor, outside: Tensor) -> Self:
        """A copy with another bank, whose earlier rows are kept first, and with the vectors of OOD texts.

        Args:
            vectors: (N, H) unit vectors of labelled texts.
            labels: (N,) their labels.
            rows: (N,) numbers that `state["rows"]` keeps with them.
            outside: (M, H) unit vectors of OOD texts.
        """
        other = copy.copy(self)
        other.state = {name: tensor for name, tensor in self.state.items() if not name.startswith("outside")}
        other._solve(vectors, labels, rows, outside)
        return other

    def with_styles(self, views: list[Tensor]) -> Self:
        """A copy that also knows the style of new labels, from the `Features.views` of each one's texts."""
        other, state = copy.copy(self), self.state
        centres = [(own[:, 1].mean(0) - state["style.origin"]) @ state["style.whitening"] for own in views]
        other.state = state | {"style.centres": torch.cat([state["style.centres"], *centres], 1)}
        return other

    def _solve(self, vectors: Tensor, labels: Tensor, rows: Tensor, outside: Tensor) -> None:
        # The ridge takes the first rows, so spread the labels evenly from the top.
        order = rank_within_label(labels.cpu().numpy(), np.arange(len(labels))).argsort(kind="stable")[: self.bank_size]
        order[:RIDGE_ROWS] = np.random.default_rng(0).permutation(order[:RIDGE_ROWS])  # the last become the probes
        vectors, labels, variance = vectors[order], labels[order], self.state["variance"]
        points = torch.cat([outside, vectors[:RIDGE_ROWS]])
        known = labels[:RIDGE_ROWS].unique(return_inverse=True)[1]
        targets = F.one_hot(F.pad(known, (len(outside), 0), value=int(known.max()) + 1)).float()
        # Squared gaps about the mean: 1 - cosine would lose too many digits where all vectors are alike.
        centred = (points - points.mean(0)) * (SHARPNESS / variance).sqrt()
        halves = centred.square().sum(1) / 2
        kernel = (centred @ centred.T).sub_(halves).sub_(halves[:, None]).exp_()
        kernel.diagonal().add_(RIDGE)
        factor = torch.linalg.cholesky(kernel)
        del kernel
        weights = torch.cholesky_solve(targets, factor)
        state = {"bank": vectors, "labels": labels, "rows": rows[order], "weights": weights[len(outside) :]}
        if len(outside):
            state |= {"outside": outside, "outside_weights": weights[: len(outside)]}
        self.state |= {name: tensor.contiguous() for name, tensor in state.items()}
        last = slice(-min(PROBE_ROWS, len(known)), None)
        left_out = targets[last] - weights[last] / torch.cholesky_inverse(factor[last, last]).diagonal()[:, None]
        distances = 1 - points[last] @ vectors.T
        nearest = distances.masked_fill(distances < COPY, 2).amin(1)
        topic = NEIGHBOUR_WEIGHT * (nearest / variance).clamp_max(1) - self._fit(left_out)
        self.state["topic_scale"] = _standardiser(topic)

    def _fit(self, outputs: Tensor) -> Tensor:
        """How well texts fit a label, from the ridge's outputs."""
        if "outside" not in self.state:
            return outputs.amax(1)
        return outputs[:, :-1].amax(1) - OOD_WEIGHT * outputs[:, -1]

    def _kernel(self, similarity: Tensor) -> Tensor:
        return ((similarity - 1) * (SHARPNESS / self.state["variance"])).exp()

    def _topic(self, vectors: Tensor) -> Tensor:
        state = self.state
        similarity = vectors @ state["bank"].T
        outputs = self._kernel(similarity[:, : len(state["weights"])]) @ state["weights"]
        if "outside" in state:
            outputs = outputs + self._kernel(vectors @ state["outside"].T) @ state["outside_weights"]
        return NEIGHBOUR_WEIGHT * (1 - similarity.amax(1)) / state["variance"] - self._fit(outputs)

    def _score_and_guard(self, views: Tensor) -> tuple[Tensor, Tensor]:
        state = self.state
        distance = nearest_centre(views[:, 1:], state["style.origin"], state["style.whitening"], state["style.centres"])
        topic = _standardised(in_blocks(self._topic, meaning(views)), state["topic_scale"])
        style = _standardised(distance.log1p(), state["style_scale"])
        guard = style - STYLE_OFFSET
        return torch.maximum(topic + state["style_weight"] * (style - topic), guard), guard

    def score_views(self, views: Tensor) -> Tensor:
        """The scores of texts whose `Features.views` were kept."""
        return self._score_and_guard(views)[0]

    def score(self, features: Features) -> Tensor:
        return self.score_views(features.views)

    def score_with_floor(self, features: Features) -> tuple[Tensor, Tensor]:
        return self._score_and_guard(features.views)
