import numpy as np
import pytest
from scipy.stats import ks_2samp

from hf_selfood.evaluation.drift import Reservoir, measure_drift


def test_drift_is_rarely_found_by_chance():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(200):
        calibration, traffic = rng.normal(size=199), rng.normal(size=2000)
        drift = measure_drift(calibration, traffic, np.mean(traffic > np.sort(calibration)[-10]), 0.05)
        alarms += drift.found
    assert alarms <= 6
    assert drift.gap == pytest.approx(ks_2samp(calibration, traffic).statistic)


def test_a_reservoir_samples_the_whole_stream():
    reservoir = Reservoir(500)
    for value in range(50_000):
        reservoir.add(value)
    assert len(reservoir.items) == 500 and np.mean(reservoir.items) == pytest.approx(25_000, rel=0.1)
