import numpy as np
import pytest

from hf_selfood.backends.onnx.agreement import agrees, trial_rows
from hf_selfood.decision.verdicts import Scored
from hf_selfood.text.tokens import Rows

ROWS = 256
SCORES, NOISE = np.random.default_rng(0).normal(size=(2, ROWS))
LABELS = np.arange(ROWS) % 4


def scored(scores=SCORES, wrong=slice(0)):
    closest = LABELS.copy()
    closest[wrong] = (closest[wrong] + 1) % 4
    return Scored(scores, scores, np.eye(4)[closest], np.empty((ROWS, 2, 0)), np.empty((ROWS, 0)))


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


def rows_of(count, words):
    return Rows.from_encodings([{"input_ids": [0, *range(10, 10 + words), 2]}] * count, None, special=2)


def test_every_second_trial_row_loses_ordinary_tokens_and_the_given_rows_none():
    rows = rows_of(20, words=8)
    trial = trial_rows(rows, [0, 2])
    assert trial.lengths.tolist() == [10, 8] * 10 and set(rows.lengths) == {10}
    assert {(row[0, 0], row[0, -1]) for row in trial.tokens} == {(0, 2)}
    assert set(trial_rows(rows_of(20, words=1), [0, 2]).lengths) == {3}


def test_a_trial_is_bounded_and_needs_some_rows():
    assert [len(trial_rows(rows_of(1000, words), [0, 2])) for words in (8, 500)] == [256, 32]
    assert trial_rows(rows_of(15, words=8), [0, 2]) is trial_rows(rows_of(99, words=0), [0, 2]) is None
