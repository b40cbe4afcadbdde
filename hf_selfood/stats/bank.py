"""Bounded samples of training rows, spread over the labels."""

import numpy as np
import torch
from torch import Tensor

BANK_SIZE = 16384


def rank_within_label(labels: np.ndarray, order: np.ndarray) -> np.ndarray:
    """For each row, how many rows of its label come before it in `order`."""
    grouped = order[labels[order].argsort(kind="stable")]
    ranks = np.empty(len(labels), dtype=np.int64)
    ranks[grouped] = np.arange(len(labels)) - np.searchsorted(labels[grouped], labels[grouped])
    return ranks


def balanced_sample(labels: np.ndarray, size: int, seed: int = 0) -> np.ndarray:
    """Sorted indices of at most `size` rows, spread over the labels as evenly as their counts allow."""
    ranks = rank_within_label(labels, np.random.default_rng(seed).permutation(len(labels)))
    return np.sort(ranks.argsort(kind="stable")[:size])


class Bank:
    """Keeps at most `size` rows: a seeded random sample of each label, as even over the labels as they allow.

    Each row draws a priority as it arrives, so the sample does not depend on how the rows were chunked.
    """

    def __init__(self, size: int) -> None:
        self.size, self.seen = size, 0
        self._generator = torch.Generator().manual_seed(0)
        self._columns: list[Tensor] = []

    def add(self, vectors: Tensor, labels: Tensor) -> None:
        priorities = torch.rand(len(labels), generator=self._generator, dtype=torch.float64)
        columns = [vectors, labels.cpu(), priorities, torch.arange(self.seen, self.seen + len(labels))]
        self.seen += len(labels)
        if self._columns:
            columns = [torch.cat(pair) for pair in zip(self._columns, columns, strict=True)]
        if len(columns[0]) > self.size:
            ranks = torch.from_numpy(rank_within_label(columns[1].numpy(), columns[2].argsort().numpy()))
            kept = (ranks + columns[2]).argsort()[: self.size].sort().values
            columns = [column[kept] for column in columns]
        self._columns = columns

    @property
    def vectors(self) -> Tensor:
        return self._columns[0]

    @property
    def rows(self) -> Tensor:
        """The place of each kept row among all that were added."""
        return self._columns[3].to(self.vectors.device)

    @property
    def labels(self) -> Tensor:
        return self._columns[1].to(self.vectors.device)
