import numpy as np
import pytest

from hf_selfood import IDILTrainer, OODDetector
from hf_selfood.decision.calibration import Calibration, rows_needed
from hf_selfood.fitting.selection import choose_rate
from hf_selfood.fitting.splits import hold_out
from hf_selfood.text.tokens import Rows
from tests import tiny


def rejected(detector, texts):
    return np.mean([prediction["is_ood"] for prediction in detector.predict(texts)])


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


def test_copies_in_the_training_data_do_not_raise_the_rate(encoder_folder, caplog):
    rows = tiny.rows(3000)
    doubled = rows + [row | {"text": f" {row['text'].upper()}"} for row in rows]
    detector = OODDetector.fit(encoder_folder, doubled, scorer="knn")
    assert 0.02 < rejected(detector, tiny.texts(tiny.rows(2000, seed=1))) < 0.09
    assert "held out 300 of 6000" in caplog.text


def test_copies_of_training_rows_do_not_calibrate(encoder_folder):
    detector = OODDetector.fit(encoder_folder, tiny.rows(600), tiny.rows(600) + tiny.rows(30, seed=1), scorer="knn")
    assert len(detector.calibration.scores) == 30


def test_an_existing_classifier_needs_rows_that_it_has_not_seen(detector_folder):
    with pytest.raises(ValueError, match="needs calibration rows"):
        OODDetector.fit(detector_folder, tiny.rows(300))


@pytest.mark.parametrize("training_cut", [12, 100, None])
def test_text_is_served_at_the_length_that_calibration_was_cut_to(tmp_path, training_cut):
    train = tiny.tokenised(tiny.rows(150, words=(8, 60)), truncation=True, max_length=training_cut or 99)
    train = train if training_cut else tiny.rows(150, words=(8, 60))  # raw text
    validation = tiny.tokenised(tiny.rows(400, 1, words=(8, 60)), truncation=True, max_length=12, padding="max_length")
    trainer = IDILTrainer(tiny.model(), tiny.arguments(tmp_path), None, train, validation, tiny.tokenizer())
    trainer.train()
    assert trainer.detector.max_length == 12
    assert 0.02 < rejected(trainer.detector, tiny.texts(tiny.rows(1000, 2, words=(8, 60)))) < 0.09


def test_the_hold_out_is_seeded_stratified_and_spares_a_rare_label():
    labels = np.repeat([0, 1, 2], [600, 199, 1])
    rows = Rows.from_texts(tiny.texts(tiny.rows(800, words=(9, 12))), tiny.tokenizer(), 64, labels)
    kept, held = hold_out(rows, tiny.tokenizer(), 0.05, seed=1, extra=False)
    assert np.bincount(labels[held]).tolist() == [60, 20]
    assert sorted([*kept, *held]) == list(range(800))
    assert (held == hold_out(rows, tiny.tokenizer(), 0.05, seed=1, extra=False)[1]).all()
    with pytest.raises(ValueError, match="at least 19 calibration rows"):
        hold_out(rows.select(np.arange(30)), tiny.tokenizer(), 0.05, seed=1, extra=False)


def test_ood_examples_choose_on_other_rows_than_the_threshold(encoder_folder):
    data = tiny.rows(150), tiny.rows(600, seed=1)
    detector = OODDetector.fit(encoder_folder, *data, ood_examples=tiny.strange(30), false_reject_rate=None)
    assert len(detector.calibration.scores) == 400
    assert detector.false_reject_rate < 0.05
    assert rejected(detector, tiny.strange(50, seed=1)) > 0.9


@pytest.mark.parametrize(("rows", "rate"), [(12, 0.1), (40, 0.05), (200, 0.02), (400, 0.01), (800, 0.005)])
def test_a_chosen_rate_does_not_rest_on_the_highest_few_rows(rows, rate):
    inside = np.random.default_rng(0).normal(size=200)
    assert choose_rate(inside, inside[:30] + 100, rows) == rate


def test_another_scorer_is_chosen_only_for_a_clear_gain():
    rng = np.random.default_rng(0)
    inside, outside = rng.normal(size=(3, 300)), rng.normal(size=(3, 40))
    assert choose_scorer(inside, outside + np.array([[1], [1.05], [0]])) == 0
    assert choose_scorer(inside, outside + np.array([[1], [1], [4]])) == 2
