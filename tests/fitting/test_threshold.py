import random

import numpy as np
import pytest

from hf_selfood import OODDetector
from hf_selfood.fitting.rows import TextRows
from hf_selfood.fitting.selection import choose_rate
from hf_selfood.fitting.splits import assign_folds, hold_out
from hf_selfood.text.tokens import Rows
from tests import tiny
from tests.tiny import rejected


def text_rows(labels):
    rows = Rows.from_texts(tiny.texts(tiny.rows(len(labels), words=(9, 12))), tiny.tokenizer(), 64, labels)
    return TextRows.decoded(rows, tiny.tokenizer())


def test_copies_in_the_training_data_do_not_raise_the_rate(encoder_folder, caplog):
    rows = tiny.rows(3000)
    doubled = rows + [row | {"text": f" {row['text'].upper()}"} for row in rows]
    detector = OODDetector.fit(encoder_folder, doubled, scorer="knn")
    assert 0.02 < rejected(detector, tiny.texts(tiny.rows(2000, seed=1))) < 0.09
    assert "held out" in caplog.text and 300 <= len(detector.calibration.scores) < 320


@pytest.mark.parametrize("given", [False, True], ids=["cross-fitted", "with a validation set of the same texts"])
@pytest.mark.parametrize("form", ["{}?", "Re: {}", "{} 48213907", "{} fee"])
def test_near_copies_in_the_training_data_do_not_raise_the_rate(encoder_folder, form, given):
    rows = tiny.rows(300, words=(8, 12))
    copies = [row | {"text": form.format(row["text"])} for row in rows]
    validation = [row | {"text": f"{row['text']} pay"} for row in rows[:90]] if given else None
    detector = OODDetector.fit(encoder_folder, rows + copies, validation, scorer="knn")
    assert rejected(detector, tiny.texts(tiny.rows(1000, 1, words=(8, 12)))) < 0.09


def test_copies_of_training_rows_do_not_calibrate(encoder_folder):
    detector = OODDetector.fit(encoder_folder, tiny.rows(600), tiny.rows(600) + tiny.rows(30, seed=1), scorer="knn")
    assert len(detector.calibration.scores) == 30


def test_an_existing_classifier_needs_rows_that_it_has_not_seen(detector_folder):
    with pytest.raises(ValueError, match="needs calibration rows"):
        OODDetector.fit(detector_folder, tiny.rows(300))
    with pytest.raises(ValueError, match="150 copies of training texts"):
        OODDetector.fit(detector_folder, tiny.rows(60, 5), tiny.rows(150))


def test_small_data_is_learnt_whole_and_its_threshold_does_not_move_with_the_seed(encoder_folder):
    first, second = (OODDetector.fit(encoder_folder, tiny.rows(600), seed=seed) for seed in (0, 1))
    assert len(first.scorer.state["bank"]) == len(first.calibration.scores) == 600
    texts = tiny.texts(tiny.rows(2000, 1))
    assert 0.025 < rejected(first, texts) < 0.075
    assert rejected(second, texts) == pytest.approx(rejected(first, texts), abs=0.01)


def test_twenty_rows_give_a_detector_and_fewer_are_told_a_rate(encoder_folder):
    detector, own = OODDetector.fit(encoder_folder, tiny.rows(20)), tiny.rows(20)
    assert [found["label"] for found in detector.predict(tiny.texts(own))] == [row["label"] for row in own]
    with pytest.raises(ValueError, match="a rate of 0.08 or more"):
        OODDetector.fit(encoder_folder, tiny.rows(12))
    assert OODDetector.fit(encoder_folder, tiny.rows(12), false_reject_rate=0.08).false_reject_rate == 0.08


def test_labels_of_one_row_count_in_the_threshold_of_large_data(encoder_folder):
    lone = [{"text": text, "label": f"lone {row}"} for row, text in enumerate(tiny.strange(40))]
    detector = OODDetector.fit(encoder_folder, tiny.rows(1200) + lone, scorer="knn")
    assert len(detector.calibration.scores) == 1240


def test_the_hold_out_is_seeded_stratified_and_spares_a_rare_label():
    rows = text_rows(np.repeat([0, 1, 2], [600, 199, 1]))
    held = hold_out(rows, np.arange(800), 19, seed=1)
    assert np.bincount(rows.labels[held]).tolist() == [60, 20]
    assert (held == hold_out(rows, np.arange(800), 19, seed=1)).all()


def test_folds_are_stratified_keep_groups_together_and_ignore_the_order_of_rows():
    rows, groups = text_rows(np.arange(120) // 40), np.arange(120) // 2 * 2
    folds = assign_folds(rows, groups, 5)
    assert (folds[::2] == folds[1::2]).all()
    assert all(np.bincount(folds[rows.labels == label]).tolist() == [8] * 5 for label in range(3))
    order = np.array(random.Random(0).sample(range(120), 120))
    assert (assign_folds(rows.select(order), np.arange(120), 5) == assign_folds(rows, np.arange(120), 5)[order]).all()


def test_ood_examples_choose_the_rate_on_other_rows_than_the_threshold(encoder_folder):
    data = tiny.rows(150), tiny.rows(600, seed=1)
    detector = OODDetector.fit(encoder_folder, *data, ood_examples=tiny.strange(30), false_reject_rate=None)
    assert len(detector.calibration.scores) == 400
    assert detector.false_reject_rate < 0.05
    assert rejected(detector, tiny.strange(50, seed=1)) > 0.9


@pytest.mark.parametrize(("rows", "rate"), [(12, 0.1), (40, 0.05), (200, 0.02), (400, 0.01), (800, 0.005)])
def test_a_chosen_rate_does_not_rest_on_the_highest_few_rows(rows, rate):
    inside = np.random.default_rng(0).normal(size=200)
    assert choose_rate(inside, inside[:30] + 100, rows) == rate


def test_the_rate_holds_with_more_rows_than_the_ridge_takes(encoder_folder):
    detector = OODDetector.fit(encoder_folder, tiny.rows(8400, words=(9, 14)), tiny.rows(900, 1, words=(9, 14)))
    assert (len(detector.scorer.state["weights"]), len(detector.scorer.state["bank"])) == (8192, 8400)
    assert 0.025 < rejected(detector, tiny.texts(tiny.rows(1500, 2, words=(9, 14)))) < 0.08
    assert rejected(detector, tiny.strange(50)) > 0.95
