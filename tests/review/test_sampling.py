import numpy as np
import pytest

from hf_selfood.review.sampling import DistinctSample, draw_key, representatives


def sample_of(numbers, size):
    sample = DistinctSample(size)
    for number in numbers:
        sample.add(draw_key(f"text {number}"), number)
    return sample.items()


def test_a_sample_is_even_and_ignores_order_and_repeats():
    found = sample_of(range(10_000), 500)
    assert len(set(found)) == 500 and np.mean(found) == pytest.approx(5000, rel=0.07)
    assert sample_of([*[7] * 5000, *reversed(range(10_000)), *range(100)], 500) == found


def test_representatives_are_those_of_a_plain_greedy_search():
    vectors = np.random.default_rng(0).normal(size=(60, 5))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    distances = 1 - vectors @ vectors.T
    likeness, expected = np.exp(-4 * distances / distances.mean()), []
    for _ in range(8):
        expected.append(max(range(60), key=lambda row: likeness[[*expected, row]].max(0).sum()))
    assert representatives(vectors, 8) == expected


def test_no_row_represents_twice():
    assert sorted(representatives(np.full((5, 4), 0.5), 9)) == [0, 1, 2, 3, 4]
