"""The order of the training rows."""

from collections.abc import Callable, Iterator

import numpy as np
import torch

from ..losses import Loss
from ..text.tokens import Rows

WINDOW_BATCHES = 50


def by_length(lengths: np.ndarray, labels: np.ndarray, batch_size: int, rng: np.random.Generator) -> np.ndarray:
    """A random order in which each run of `batch_size` rows is of similar length, and mixes labels where it can."""
    order = rng.permutation(len(lengths))
    whole = len(order) - len(order) % batch_size
    windows = np.arange(whole) // (WINDOW_BATCHES * batch_size)
    batches = order[np.lexsort((lengths[order[:whole]], windows))].reshape(-1, batch_size)
    # Where length gives the label away, a batch holds one label and no pairs. Such batches trade half their rows.
    waiting: list[np.ndarray] = []
    for batch in batches:
        if np.ptp(labels[batch]) == 0:
            if waiting and labels[waiting[-1][0]] != labels[batch[0]]:
                other = waiting.pop()
                batch[1::2], other[1::2] = other[1::2].copy(), batch[1::2].copy()
            else:
                waiting.append(batch)
    return np.concatenate([rng.permutation(batches).ravel(), order[whole:]])


class EpochSampler(torch.utils.data.Sampler[int]):
    """An order that follows from the seed and the epoch alone, so that ranks and resumed runs agree on it.

    Args:
        position: gives the number of the current epoch, and the share of training done at its start.
    """

    def __init__(
        self,
        rows: Rows,
        loss: Loss,
        batch_size: int,
        grouped: bool,
        seed: int,
        position: Callable[[], tuple[int, float]],
    ) -> None:
        self.lengths, self.labels, self.loss = rows.lengths, rows.labels, loss
        self.batch_size, self.grouped, self.seed, self.position = batch_size, grouped, seed, position

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[int]:
        epoch, progress = self.position()
        rng = np.random.default_rng([self.seed, epoch])
        order = self.loss.order(self.labels, self.batch_size, progress, rng)
        if order is None:
            order = (
                by_length(self.lengths, self.labels, self.batch_size, rng)
                if self.grouped
                else rng.permutation(len(self))
            )
        return iter(order.tolist())
