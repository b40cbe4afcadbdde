import numpy as np
import pytest

from hf_selfood import evaluate_detector
from hf_selfood.evaluation import under_stress
from hf_selfood.report.tables import summary_text
from tests import tiny


def test_the_stress_figures_are_those_of_predicting_the_noisy_texts(detector, monkeypatch):
    monkeypatch.setattr(under_stress, "KINDS", {"detail": lambda text, rng: f"{text} whale moss"})
    test, ood = tiny.rows(60, 2), [*tiny.strange(20), "soup rice bread cook salt cake"]
    stress = evaluate_detector(detector, [*test, {"text": " ", "label": "food"}], {"far": ood})["stress"]
    assert (stress["rows"], stress["ood_rows"]) == (60, 21)
    for kind, ending in {"clean": "", "detail": " whale moss"}.items():
        good, strange = (detector.predict([text + ending for text in texts]) for texts in (tiny.texts(test), ood))
        assert stress["kinds"][kind] == {
            "false_reject_rate": np.mean([found["is_ood"] for found in good]),
            "accuracy": np.mean([p["closest_label"] == row["label"] for p, row in zip(good, test, strict=True)]),
            "ood_accepted": np.mean([not found["is_ood"] for found in strange]),
        }
    assert stress["kinds"]["detail"] != stress["kinds"]["clean"]


def test_stress_takes_a_bounded_sample_and_needs_no_ood_text(detector, monkeypatch):
    monkeypatch.setattr(under_stress, "STRESSED_ROWS", 20)
    summary = evaluate_detector(detector, tiny.rows(60, 2))
    assert summary == evaluate_detector(detector, tiny.rows(60, 2))
    header, *lines = summary_text(summary).split("\n\n")[-1].splitlines()
    assert header.startswith("Percent of 20 good rows") and header.endswith("Accuracy") and len(lines) == 4


@pytest.mark.parametrize("label", ["chatter", "Out-of-scope"])
def test_rows_with_an_out_of_scope_label_count_as_ood(detector, label):
    detector.info["ood_labels"] = ["chatter"]
    strange = [{"text": text, "label": label} for text in tiny.strange(20)]
    summary = evaluate_detector(detector, [*tiny.rows(30, 2), *strange])
    assert (summary["rows"], summary["ood"]["unlabelled"]["rows"]) == (30, 20)


def test_the_columns_of_training_are_remembered(detector):
    detector.info["columns"] = {"text_column": "said", "label_column": "meant"}
    rows = tiny.rows(30, 2)
    renamed = [{"text": "whale", "said": row["text"], "meant": row["label"]} for row in rows]
    assert evaluate_detector(detector, renamed) == evaluate_detector(detector, rows)


def test_ood_sets_need_names(detector):
    with pytest.raises(TypeError, match="a name"):
        evaluate_detector(detector, tiny.rows(30, 2), tiny.strange(5))
