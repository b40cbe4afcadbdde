import numpy as np
import pytest

from hf_selfood.decision.calibration import Calibration, require_rows, rows_needed


@pytest.mark.parametrize("per_class", [False, True])
def test_p_values_and_thresholds_follow_the_definition(per_class):
    rng = np.random.default_rng(0)
    for _ in range(40):
        closest = rng.choice(4, rng.integers(19, 120), p=[0.6, 0.2, 0.15, 0.05])
        scores, rate = rng.normal(size=len(closest)).round(1), rng.choice([0.05, 0.1, 0.3])
        calibration = Calibration(scores, closest, 5, rate, per_class)
        queries, labels = rng.normal(size=50).round(1) * 2, rng.integers(5, size=50)
        small = [label for label in range(5) if (closest == label).sum() < rows_needed(rate)]
        for score, label, found in zip(queries, labels, calibration.p_values(queries, labels), strict=True):
            group = scores[np.isin(closest, small if label in small else [label])]
            group = group if per_class and len(group) >= rows_needed(rate) else scores
            assert found == (1 + (group >= score).sum()) / (1 + len(group))
            assert (found <= rate) == (score > calibration.thresholds()[label])


def test_the_rows_needed_for_a_rate():
    assert [rows_needed(rate) for rate in (0.05, 0.01, 0.03, 0.1, 0.9)] == [19, 99, 33, 9, 1]
    for rate in (0, 1, 5, float("nan"), "0.05"):
        with pytest.raises(ValueError, match="between 0 and 1"):
            rows_needed(rate)


def test_a_refusal_names_a_rate_that_works():
    for rows in range(1, 19):
        with pytest.raises(ValueError, match="a rate of") as refusal:
            require_rows(rows, 0.05)
        require_rows(rows, float(str(refusal.value).split("ask for a rate of ")[1].split()[0]))


def test_the_interval_covers_the_true_rate_of_95_thresholds_in_100():
    rng = np.random.default_rng(0)
    low, high = Calibration(rng.random(200), np.zeros(200, int), 1, 0.05, False).rate_interval()
    rates = [1 - Calibration(rng.random(200), np.zeros(200, int), 1, 0.05, False).thresholds()[0] for _ in range(2000)]
    assert np.mean([low <= rate <= high for rate in rates]) == pytest.approx(0.95, abs=0.015)
