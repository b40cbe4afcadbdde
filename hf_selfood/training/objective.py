"""Making the loss of a run."""

import copy
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from ..data.labels import listing
from ..losses import LOSSES, Loss
from ..losses.base import FunctionLoss
from ..registry import build
from .config import DetectorSettings, as_mapping


def class_weights(
    choice: str | Mapping[str | int, float] | None, names: Sequence[Sequence[str]], labels: np.ndarray
) -> Tensor | None:
    """(C,) weights for the `class_weight` setting. `names` holds each way in which the outputs are called."""
    if choice is None:
        return None
    sizes = np.bincount(labels, minlength=len(names[0]))
    if choice == "balanced":
        return torch.tensor(len(labels) / np.count_nonzero(sizes) / sizes.clip(1), dtype=torch.float32)
    index = {name: at for own in (map(str, range(len(sizes))), *names) for at, name in enumerate(own)}
    weights = torch.ones(len(sizes))
    for name, weight in (as_mapping(choice, "class_weight") or {}).items():
        if str(name) not in index or not (isinstance(weight, int | float) and 0 < weight < np.inf):
            raise ValueError(
                f"class_weight maps labels ({listing(names[0])}) to numbers above 0, but has {name!r}: {weight!r}."
            )
        weights[index[str(name)]] = weight
    return weights


def make_loss(
    settings: DetectorSettings, label_smoothing: float, class_weight: Tensor | None = None, broad: bool = False
) -> Loss:
    """A loss of our own to run. On broad labels, the default is the stock Trainer's."""
    choice, keywords = settings.loss, as_mapping(settings.loss_settings, "loss_settings")
    loss = build(
        "cross_entropy" if broad and choice == "idil_ce" and not keywords else choice, LOSSES, "loss", keywords
    )
    if not callable(loss):
        raise TypeError(f"A loss is a name, a Loss or a function of (logits, labels), not {type(loss).__name__}.")
    loss = copy.deepcopy(loss) if isinstance(loss, torch.nn.Module) else loss
    loss = loss if isinstance(loss, Loss) else FunctionLoss(loss)
    if any(weight.requires_grad for weight in loss.parameters()):
        raise ValueError("The loss has trainable parameters, which the optimiser would not see. Put them in the model.")
    if (label_smoothing or class_weight is not None) and not loss.has_cross_entropy:
        setting = "label_smoothing_factor" if label_smoothing else "class_weight"
        raise ValueError(f"{setting} needs a loss with a cross-entropy term, and this one has none.")
    loss.label_smoothing, loss.class_weight = label_smoothing or loss.label_smoothing, class_weight
    return loss
