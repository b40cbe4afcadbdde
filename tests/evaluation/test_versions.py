import numpy as np
import pytest
from scipy.stats import binomtest

from hf_selfood.evaluation.versions import ADDED, OVERALL, SHARED, Change, Part, chance_of_breaking, worse_parts


def part(rows, fixed, broken):
    change = Change("soup", "food", None, None)
    return Part(rows, rows - fixed - broken, [change] * fixed, [change] * broken)


def test_the_paired_test_is_the_exact_sign_test():
    assert chance_of_breaking(4, 13) == pytest.approx(binomtest(13, 17, alternative="greater").pvalue)
    assert chance_of_breaking(0, 0) == 1


@pytest.mark.parametrize(
    ("parts", "worse"),
    [
        ({SHARED: part(1000, 20, 28)}, []),
        ({SHARED: part(1000, 0, 15)}, [OVERALL]),
        ({SHARED: part(1000, 0, 15), "far": part(500, 80, 0)}, []),
        ({SHARED: part(100, 0, 60), "far": part(5000, 900, 0)}, [SHARED]),
        ({SHARED: part(1000, 0, 15), ADDED: part(200, 190, 0)}, [OVERALL]),
        ({ADDED: part(200, 190, 0)}, []),
    ],
)
def test_a_gain_excuses_a_small_loss_but_not_a_large_one(parts, worse):
    assert worse_parts(parts) == worse


def test_equally_good_versions_are_rarely_called_worse():
    draws = np.random.default_rng(0).binomial(300, 0.1, (500, 3, 2))
    assert sum(bool(worse_parts({str(at): part(300, *row) for at, row in enumerate(draw)})) for draw in draws) <= 15
