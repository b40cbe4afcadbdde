import numpy as np
import pytest

from hf_selfood.backends.onnx.agreement import agrees
from hf_selfood.decision.verdicts import Scored

ROWS = 256
SCORES, NOISE = np.random.default_rng(0).normal(size=(2, ROWS))
LABELS = np.arange(ROWS) % 4


def scored(scores=SCORES, wrong=slice(0)):
    closest = LABELS.copy()
    closest[wrong] = (closest[wrong] + 1) % 4
    return Scored(scores, np.eye(4)[closest], np.empty((ROWS, 2, 0)), np.empty((ROWS, 0)))


def test_slight_noise_and_a_label_changed_by_chance_pass():
    assert agrees(scored(SCORES + 0.04 * NOISE, wrong=slice(1)), scored(), LABELS)


@pytest.mark.parametrize(
    "found",
    [
        scored(SCORES + 0.2 * NOISE),
        scored(SCORES + 0.15 * (SCORES > 1)),
        scored(SCORES - 0.15 * (SCORES > 1)),
        scored(wrong=slice(5)),
        scored(np.where(np.arange(ROWS), SCORES, np.nan)),
    ],
    ids=["another order", "more rejected", "fewer rejected", "less accurate", "not a number"],
)
def test_each_kind_of_harm_fails(found):
    assert not agrees(found, scored(), LABELS)


def test_many_changed_labels_fail_though_as_many_are_right():
    assert not agrees(scored(wrong=slice(10)), scored(wrong=slice(10, 20)), LABELS)
