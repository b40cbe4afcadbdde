import numpy as np
import torch

from hf_selfood.training.sampler import by_length
from hf_selfood.training.step import with_splices


def test_batches_by_length_hold_every_row_once_and_little_padding():
    rng = np.random.default_rng(0)
    lengths = rng.integers(5, 60, 3205)
    order = by_length(lengths, rng.integers(9, size=3205), 32, rng)
    assert sorted(order) == list(range(3205))
    assert 32 * lengths[order[:3200]].reshape(-1, 32).max(1).sum() < 1.05 * lengths.sum()


def test_batches_mix_labels_even_where_length_gives_the_label_away():
    labels = np.arange(640) % 2
    order = by_length(5 + 50 * labels, labels, 32, np.random.default_rng(0))
    assert sorted(order) == list(range(640))
    assert (np.ptp(labels[order].reshape(-1, 32), axis=1) == 1).all()


def test_a_splice_joins_halves_and_counts_only_across_labels():
    ids = torch.tensor([[9, 1, 1, 1, 1, 8], [9, 2, 2, 8, 0, 0]]).repeat(3, 1)
    inputs, mixed = with_splices(
        {"input_ids": ids, "attention_mask": (ids > 0).long()}, torch.tensor([0, 1, 0, 1, 2, 2])
    )
    assert inputs["input_ids"][6:].tolist() == [[9, 1, 2, 8, 0, 0]] * 2
    assert inputs["attention_mask"][6:].sum() == 8 and mixed.tolist() == [True, False]
