import numpy as np

from hf_selfood.training.sampler import by_length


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
