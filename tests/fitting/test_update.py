import copy
import random

import numpy as np
import pytest
from transformers import pipeline

from hf_selfood import OODDetector
from tests import tiny
from tests.tiny import rejected

GOOD = tiny.rows(900, seed=7)
TEXTS = tiny.texts(GOOD)


def mixed(count, seed, strangers=2):
    """An unseen intent that is hard to tell: mostly food, with a few words of its own."""
    rng = random.Random(seed)
    return [
        " ".join(rng.sample(tiny.STRANGE[:strangers] + rng.choices(tiny.WORDS["food"].split(), k=8), 8 + strangers))
        for _ in range(count)
    ]


def labelled(texts, label):
    return [{"text": text, "label": label} for text in texts]


def answered(detector, records):
    return np.mean(
        [p["label"] == row["label"] for p, row in zip(detector.predict(tiny.texts(records)), records, strict=True)]
    )


@pytest.fixture(scope="module", params=["given rows", "cross-fitted"])
def base(request, encoder_folder):
    return OODDetector.fit(encoder_folder, tiny.rows(450), tiny.rows(450, 1) if request.param == "given rows" else None)


def test_ood_examples_cut_the_misses_keep_the_rate_and_leave_the_old_detector_alone(base):
    before, info = base.predict(TEXTS), copy.deepcopy(base.info)
    new = base.update(examples=labelled(mixed(40, 0, 1), None))
    assert 1 - rejected(new, mixed(300, 1, 1)) < (1 - rejected(base, mixed(300, 1, 1))) / 2
    assert 0.02 < rejected(new, TEXTS) < 0.085
    assert (base.predict(TEXTS), base.info) == (before, info)
    assert (new.info["ood_rows"], new.info["updates"]) == (40, 1)


def test_traffic_teaches_an_unseen_intent_and_clean_traffic_changes_nothing(base):
    good = tiny.texts(tiny.rows(600, 3))
    new = base.update(traffic=good + mixed(150, 0))
    assert 1 - rejected(new, mixed(300, 1)) < (1 - rejected(base, mixed(300, 1))) / 2
    assert 0.02 < rejected(new, TEXTS) < 0.085
    assert base.update(traffic=good).predict(TEXTS) == base.predict(TEXTS)


def test_an_unseen_intent_never_becomes_known_by_being_frequent_or_repeated(base):
    new = base.update(traffic=tiny.texts(tiny.rows(100, 3)) + mixed(900, 0) + mixed(1, 5) * 1000)
    assert rejected(new, mixed(300, 1) + mixed(1, 5)) >= rejected(base, mixed(300, 1) + mixed(1, 5))
    assert len(new.scorer.state["bank"]) == len(base.scorer.state["bank"])


def test_a_known_labels_noisy_texts_do_not_become_ood(base):
    def noisy(seed):
        food = [row["text"] for row in tiny.rows(900, seed) if row["label"] == "food"]
        return [
            f"{text.replace('bread', 'braed').replace('fruit', 'friut')}. Ref {seed}0{row}123"
            for row, text in enumerate(food)
        ]

    new = base.update(traffic=tiny.texts(tiny.rows(300, 3)) + noisy(4) + mixed(150, 0))
    assert new.info["traffic_rows"] == 750 and rejected(new, noisy(5)) < 0.12


def test_ten_updates_keep_the_rate_and_a_bounded_size(base, monkeypatch):
    monkeypatch.setattr("hf_selfood.fitting.outside.MAX_OOD_ROWS", 100)
    new = base.update(examples=labelled(tiny.strange(10), None))
    for week in range(10):
        new = new.update(traffic=tiny.texts(tiny.rows(200, 10 + week)) + mixed(50, week))
    assert len(new.scorer.state["outside"]) <= len(new.memory.ood) == 100 and new.memory.ood.marked.sum() == 10
    assert 0.02 < rejected(new, TEXTS) < 0.085


def test_a_new_label_is_answered_also_after_its_texts_were_learnt_as_ood(base, tmp_path):
    taught = base.update(traffic=tiny.texts(tiny.rows(300, 3)) + tiny.strange(100, 3))
    taught.update(examples=labelled(tiny.strange(20), "science")).save_pretrained(tmp_path)
    new = OODDetector.from_pretrained(tmp_path)
    assert new.labels == [*tiny.LABELS, "science"] and base.labels == tiny.LABELS
    assert answered(new, labelled(tiny.strange(200, 1), "science")) >= 0.75
    assert answered(new, GOOD) >= answered(taught, GOOD) - 0.02
    assert pipeline("text-classification", model=tmp_path)(tiny.strange(1, 9))[0]["label"] == "science"
    assert new.update(examples=labelled(tiny.strange(9, 4), "Science")).labels == new.labels


def test_a_slip_in_a_labels_name_makes_no_new_label(encoder_folder):
    rows = [row | {"label": f"{row['label']}_question"} for row in tiny.rows(90)]
    with pytest.raises(ValueError, match="meant to be 'food_question'"):
        OODDetector.fit(encoder_folder, rows).update(examples=labelled(["soup"], "food_questoin"))


def test_checked_rows_set_the_threshold_again(base):
    live, later = (tiny.rows(600, seed, words=(2, 4)) for seed in (3, 4))
    assert rejected(base, tiny.texts(later)) > 0.3
    new = base.update(calibration=tiny.with_ood(live))
    assert 0.02 < rejected(new, tiny.texts(later)) < 0.085 and len(new.calibration.scores) <= 600
    with pytest.raises(ValueError, match="copies of training texts"):
        base.update(calibration=tiny.rows(90))


def test_our_own_verdicts_are_refused_as_labels(base):
    texts = TEXTS[:300] + mixed(60, 0)
    verdicts = [{"text": text, **verdict} for text, verdict in zip(texts, base.predict(texts), strict=True)]
    for how in (
        {"calibration": verdicts},
        {"examples": verdicts},
        {"calibration": verdicts, "label_column": "closest_label"},
        {"calibration": [{"text": row["text"], "label": row["label"]} for row in verdicts]},
    ):
        with pytest.raises(ValueError, match="own verdicts"):
            base.update(**how)


def test_of_a_review_sheet_only_the_random_sample_sets_the_threshold_and_blank_rows_are_ignored(base):
    traffic = tiny.rows(600, 3) + labelled(mixed(100, 0), None)
    truth = {row["text"]: row["label"] for row in traffic}
    sheet = base.review(tiny.texts(traffic))
    filled = [row | {"label": truth[row["text"]]} if at < 200 else row for at, row in enumerate(sheet)]
    sample = [row for row in filled if row["why"].startswith("random sample") and row["label"]]
    new = base.update(examples=filled)
    assert len(new.calibration.scores) == len(base.update(calibration=filled).calibration.scores) == len(sample)
    assert new.labels == tiny.LABELS and new.info["ood_rows"] == sum(row.get("label", "") is None for row in filled)
    with pytest.raises(ValueError, match="no random sample"):
        base.update(calibration=[row for row in filled if not row["why"].startswith("random")])


def test_what_lacks_a_memory_names_the_command_that_makes_one(encoder_folder):
    old = OODDetector.from_pretrained(tiny.ROOT / "tests/saved/format_1")
    for call in (lambda: old.update(traffic=TEXTS), lambda: old.explain(TEXTS)):
        with pytest.raises(ValueError, match="format 1.*selfood fit"):
            call()
    with pytest.raises(ValueError, match="scorer 'knn'"):
        OODDetector.fit(encoder_folder, tiny.rows(90), scorer="knn").update(traffic=TEXTS)


def test_no_saved_file_holds_a_text(base, tmp_path):
    base.update(traffic=mixed(50, 0), examples=labelled(["soup zebrafinch rice"] * 3, "food")).save_pretrained(tmp_path)
    assert not [
        path for path in tmp_path.iterdir() if b"zebrafinch" in path.read_bytes() or b"soup rice" in path.read_bytes()
    ]


def test_the_training_file_again_teaches_only_its_new_and_corrected_rows(base):
    assert base.update(examples=tiny.rows(450)).predict(TEXTS) == base.predict(TEXTS)
    corrected = [tiny.rows(1)[0] | {"label": "trip"}, *tiny.rows(450)[1:], *tiny.rows(6, 9)]
    new = base.update(examples=corrected)
    assert len(new.scorer.state["bank"]) == 456 and 0.02 < rejected(new, TEXTS) < 0.085
    assert new.explain(corrected[0]["text"])[0]["neighbours"][0]["label"] == "trip"


def test_labelled_and_ood_examples_together_teach_what_they_do_in_turn(base):
    known, outside = tiny.rows(30, 9), labelled([*mixed(40, 0, 1), tiny.rows(1, 9)[0]["text"]], None)
    together, in_turn = base.update(examples=known + outside), base.update(examples=known).update(examples=outside)
    assert together.info["ood_rows"] == in_turn.info["ood_rows"] == 40
    texts = TEXTS[:100] + mixed(100, 1, 1)
    assert np.corrcoef(together.score(texts), in_turn.score(texts))[0, 1] > 0.999
    assert rejected(together, texts) == pytest.approx(rejected(in_turn, texts), abs=0.01)


def test_ood_examples_that_get_a_label_go_also_if_another_back_end_read_them(base):
    texts = tiny.strange(20)
    taught = base.update(examples=labelled(texts, None))
    vectors = taught.memory.ood.vectors
    noise = np.random.default_rng(0).normal(size=vectors.shape)
    gap = 0.005 * float(taught.scorer.state["variance"])  # as between torch and int8
    vectors += noise / np.linalg.norm(noise, axis=1, keepdims=True) * np.sqrt(2 * gap)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    assert len(taught.update(examples=labelled(texts, None)).memory.ood) == 20
    new = taught.update(examples=labelled(texts, "science"))
    assert not len(new.memory.ood) and answered(new, labelled(texts, "science")) > 0.9
