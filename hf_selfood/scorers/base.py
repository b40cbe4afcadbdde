"""What every scorer shares."""

import copy
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal, Self, get_args, get_origin, get_type_hints

import torch
from torch import Tensor

from ..modeling.features import Features
from ..modeling.head import Head


@dataclass(eq=False)
class Scorer:
    """Turns features into float64 OOD scores. Higher means more out of distribution.

    A subclass is a dataclass whose fields are its settings. It sees the training rows a chunk at a time, between
    `start` and `finish`, and keeps in `state` every tensor that `score` needs. Settings and state are what is saved.
    """

    needs_ood_examples: ClassVar[bool] = False
    """Whether `update` also gets OOD rows, with the label `OOD` (-100)."""
    holds_bank: ClassVar[bool] = False
    """Whether `state` holds embeddings of single training texts."""

    exportable: ClassVar[bool] = True
    """Whether `score` is plain tensor code that traces to ONNX."""

    state: dict[str, Tensor] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        hints = get_type_hints(type(self))
        for name, value in self.settings().items():
            if get_origin(hints[name]) is Literal and value not in get_args(hints[name]):
                raise ValueError(
                    f"{type(self).__name__}: {name} must be one of {get_args(hints[name])}, not {value!r}."
                )
            if hints[name] is int and name != "seed" and not (isinstance(value, int) and value >= 1):
                raise ValueError(f"{type(self).__name__}: {name} must be a whole number from 1 up, not {value!r}.")

    def settings(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self) if item.init}

    def to(self, device: torch.device) -> Self:
        """A copy whose state is on `device`."""
        moved = copy.copy(self)
        moved.state = {name: tensor.to(device) for name, tensor in self.state.items()}
        return moved

    def start(self) -> None:
        """Begin a fit."""

    def update(self, features: Features, labels: Tensor) -> None:
        """Take in one chunk of training rows."""

    def finish(self, head: Head | None) -> None:
        """Fill `state`. `head` is the layer that makes `Features.logits`."""

    def fit(self, features: Features, labels: Tensor, head: Head | None = None) -> Self:
        """Fit on features that are all in memory."""
        self.start()
        self.update(features, labels)
        self.finish(head)
        return self

    def score(self, features: Features) -> Tensor:
        """(B,) float64 scores. A row's score must not depend on the other rows."""
        raise NotImplementedError

    def score_with_floor(self, features: Features) -> tuple[Tensor, Tensor]:
        """The scores, and the part of each that does not depend on how many rows a label has."""
        scores = self.score(features)
        return scores, scores
