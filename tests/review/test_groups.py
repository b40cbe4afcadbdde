import numpy as np
import pytest

from hf_selfood.review import groups
from hf_selfood.review.groups import find_groups, typical_words


def planted(topics, size, scale=1.0):
    """Unit vectors, with row r near topic r % topics. A small `scale` crowds them all, as some encoders do."""
    rng = np.random.default_rng(0)
    offsets = np.eye(64)[np.arange(topics * size) % topics] + 0.06 * rng.normal(size=(topics * size, 64))
    vectors = np.eye(64)[-1] + scale * offsets
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


@pytest.mark.parametrize(("topics", "size", "scale"), [(2, 8, 1), (3, 60, 1), (25, 12, 1), (25, 12, 0.05)])
def test_planted_groups_are_found_whatever_their_number_size_and_scale(topics, size, scale):
    found = find_groups(planted(topics, size, scale))
    assert sorted(np.concatenate(found)) == list(range(topics * size))
    assert all(len(set(rows % topics)) == 1 for rows in found) and len(found) <= 1.1 * topics


def test_rows_past_those_that_are_clustered_join_their_neighbours(monkeypatch):
    monkeypatch.setattr(groups, "CLUSTERED_ROWS", 60)
    found = sorted(sorted(rows) for rows in find_groups(planted(3, 100)))
    assert found == [list(range(topic, 300, 3)) for topic in range(3)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [0, 1, 7, 8, 50])
def test_too_few_rows_or_rows_that_do_not_differ_make_no_group(rows):
    assert find_groups(np.full((rows, 4), 0.5, np.float32)) == []


def test_a_group_is_named_by_the_words_that_set_it_apart():
    texts = ["the cat", "The Cat sat", "the dog", "dog the"]
    assert typical_words(texts, [np.array([0, 1]), np.array([2, 3])], 1) == [["cat"], ["dog"]]
