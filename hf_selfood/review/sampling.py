"""Samples of traffic in which the repeats of a text count once."""

from hashlib import blake2b
from typing import Generic, TypeVar

import numpy as np

from ..data.examples import Text, as_string
from ..data.labels import folded

T = TypeVar("T")
NEARNESS_DECAY = 4  # two texts at the average distance count as exp(-4) alike


def draw_key(text: Text) -> bytes:
    """A pseudo-random key, shared by texts that differ only by letter case or spaces."""
    return blake2b(folded(as_string(text)).encode(errors="replace"), digest_size=8).digest()


class DistinctSample(Generic[T]):
    """A uniform sample of a stream's distinct texts, in bounded memory: those with the lowest `draw_key`.

    It does not depend on the order of the stream, and its first items are a uniform sample too.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._items: dict[bytes, T] = {}

    def add(self, key: bytes, item: T) -> None:
        self._items.setdefault(key, item)
        if len(self._items) > 2 * self.size:
            self._items = {key: self._items[key] for key in self._lowest()}

    def items(self) -> list[T]:
        return [self._items[key] for key in self._lowest()]

    def _lowest(self) -> list[bytes]:
        return sorted(self._items)[: self.size]


def representatives(vectors: np.ndarray, count: int) -> list[int]:
    """Up to `count` rows, each the one most like the rows that are unlike all before it (greedy facility location).

    Args:
        vectors: (N, H) unit vectors.
        count: how many to choose.
    """
    distances = (1 - vectors @ vectors.T).clip(0)
    likeness = np.exp(-NEARNESS_DECAY * distances / max(distances.mean(), 1e-6))
    covered, gains = np.zeros(len(vectors), likeness.dtype), likeness.sum(0, dtype=np.float64)
    chosen: list[int] = []
    for _ in range(min(count, len(vectors))):
        chosen.append(row := int(gains.argmax()))
        nearer = np.flatnonzero(likeness[row] > covered)
        before, after = covered[nearer, None], likeness[row, nearer, None]
        gains -= (likeness[nearer].clip(before, after) - before).sum(0)
        gains[row], covered[nearer] = -np.inf, after[:, 0]
    return chosen
