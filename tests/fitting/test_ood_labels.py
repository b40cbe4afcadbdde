import pytest

from hf_selfood import IDILConfig, IDILTrainer, OODDetector, evaluate_detector
from tests import tiny
from tests.tiny import rejected


def with_label(name, records=None, seed=0):
    return (records or tiny.rows(120)) + [{"text": text, "label": name} for text in tiny.strange(40, seed)]


@pytest.mark.parametrize("name", ["oos", "Out-of-Scope", "OOD", "nlu_fallback", None])
def test_an_out_of_scope_label_is_no_label_and_teaches_the_scorer(encoder_folder, caplog, name):
    detector = OODDetector.fit(encoder_folder, with_label(name))
    assert detector.labels == tiny.LABELS and detector.info["ood_rows"] == 40
    assert "none of these" in caplog.text and rejected(detector, tiny.strange(50, 1)) == 1


def test_other_gets_a_hint_and_the_setting_names_or_keeps_a_label(encoder_folder, caplog):
    assert "other" in OODDetector.fit(encoder_folder, with_label("other")).labels and "--ood-label" in caplog.text
    assert "oos" in OODDetector.fit(encoder_folder, with_label("oos"), ood_label="").labels
    named = OODDetector.fit(encoder_folder, with_label("other"), ood_label="Other")
    assert evaluate_detector(named, with_label("other", tiny.rows(30, 1), 1))["rows"] == 30
    with pytest.raises(ValueError, match="ood_label is 'misc'"):
        OODDetector.fit(encoder_folder, with_label("other"), ood_label="misc")


def test_rows_that_nobody_has_labelled_yet_are_not_taken_for_ood(encoder_folder):
    waiting = [row | {"label": None} for row in tiny.rows(200, 4)]
    detector = OODDetector.fit(encoder_folder, tiny.rows(150) + waiting)
    assert "ood_rows" not in detector.info and rejected(detector, tiny.texts(waiting)) < 0.1


@pytest.mark.parametrize("tokenised", [False, True])
def test_an_output_for_out_of_scope_text_trains_but_is_never_the_label(tmp_path, tokenised):
    names = [*tiny.LABELS, "out_of_scope"]
    sets = [with_label(names[3]), with_label(names[3], tiny.rows(60, 1), 1)]
    if tokenised:
        sets = [
            [{**tiny.tokenizer()(row["text"]), "label": names.index(row["label"])} for row in rows] for rows in sets
        ]
    model, args = tiny.model(labels=4, id2label=dict(enumerate(names))), tiny.arguments(tmp_path, IDILConfig)
    trainer = IDILTrainer(model, args, None, *sets, tiny.tokenizer())
    trainer.train()
    trainer.save_model()
    assert trainer.evaluate()["eval_auroc"] > 0.99 and len(trainer.detector.calibration.scores) == 60
    assert trainer.predict(tiny.strange(9, 2)).predictions.argmax(1).tolist() == [3] * 9
    for found in OODDetector.from_pretrained(tmp_path).predict(tiny.strange(30, 2), top_k=9):
        assert found["is_ood"] and sorted(row["label"] for row in found["top"]) == tiny.LABELS
