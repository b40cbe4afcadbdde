"""What every loss shares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch.nn.functional as F
from torch import Tensor, nn


@dataclass
class Step:
    """What a loss may know about a batch beside its logits and labels. Tensors span all ranks.

    Attributes:
        vectors: (B, H) token means of the last layer, if the loss `needs_vectors`.
        rows: (B,) indices into the training data, if the loss `needs_rows` and this is training.
        progress: the share of training done, from 0 to 1.
        adversarial: in training, maps a loss of `vectors` and a radius to the `vectors` of the batch with its token
            embeddings moved by that radius up the gradient of that loss.
    """

    vectors: Tensor | None = None
    rows: Tensor | None = None
    progress: float = 1.0
    adversarial: Callable[[Callable[[Tensor], Tensor], float], Tensor] | None = None


class Loss(nn.Module):
    """A loss of (B, C) float32 logits and (B,) labels. Its buffers are saved with each checkpoint.

    Args:
        label_smoothing: applies to the cross-entropy term. The trainer sets it from `label_smoothing_factor`.
    """

    trains_head: ClassVar[bool] = True
    """False if the model's own head is no classifier afterwards. Labels then come from the features."""
    has_cross_entropy: ClassVar[bool] = True
    needs_vectors: ClassVar[bool] = False
    needs_rows: ClassVar[bool] = False
    warm_starts: ClassVar[bool] = False
    """Whether to call `start_from` before the first step, and to start an untrained head at the class means."""
    scorer: ClassVar[str] = "auto"
    """The scorer that belongs to the method, used where none is named."""
    per_class_thresholds: ClassVar[bool] = False
    class_weight: Tensor | None
    """(C,) weights of the cross-entropy term. The trainer sets them from its setting of that name."""

    def __init__(self, label_smoothing: float = 0.0) -> None:
        super().__init__()
        self.label_smoothing = label_smoothing
        self.register_buffer("class_weight", None, persistent=False)

    def prepare(self, num_rows: int, num_labels: int, width: int) -> None:
        """Make the buffers for a new run. `width` is the model's hidden size."""

    def start_from(self, vectors: Tensor, labels: Tensor) -> None:
        """See the untrained model's (B, H) vectors for a sample of the training rows."""

    def order(
        self, labels: np.ndarray, batch_size: int, progress: float, rng: np.random.Generator
    ) -> np.ndarray | None:
        """Row indices for the epoch that begins at `progress`, if the method composes its own batches."""
        return None

    def cross_entropy(self, logits: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(logits, labels, self.class_weight, label_smoothing=self.label_smoothing)

    def forward(self, logits: Tensor, labels: Tensor, step: Step | None = None) -> Tensor:
        raise NotImplementedError


class FunctionLoss(Loss):
    """A user's own `(logits, labels) -> loss`."""

    has_cross_entropy = False

    def __init__(self, function: Callable[[Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, logits: Tensor, labels: Tensor, step: Step | None = None) -> Tensor:
        return self.function(logits, labels)
