import json

import numpy as np
import pytest
from tokenizers import Tokenizer

from hf_selfood import OODDetector, export_onnx
from hf_selfood.backends.onnx.runner import start_session
from tests import tiny

TEXTS = [*tiny.texts(tiny.rows(60, 2, words=(2, 20))), *tiny.strange(20), "", "  ", "soup " * 400]


def in_one_batch(folder, texts):
    """The graph's outputs for each text, as a program of the user's would get them."""
    session = start_session((folder / "detector.onnx").read_bytes())
    encodings = Tokenizer.from_file(str(folder / "tokenizer.json")).encode_batch(texts)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    feed = {item.name: [getattr(row, fields[item.name]) for row in encodings] for item in session.get_inputs()}
    labels = json.loads(session.get_modelmeta().custom_metadata_map["labels"])
    return [
        {"closest_label": labels[closest], "score": score, "ood_score": ood_score, "is_ood": is_ood}
        for closest, score, ood_score, is_ood in zip(*session.run(None, feed), strict=True)
    ]


def assert_agree(found, detector):
    rows, calibration = detector.backend.tokenise(TEXTS), detector.bare_calibration
    scored = detector.backend.run(rows)
    rejected = calibration.p_values(scored.scores, scored.closest) <= calibration.rate
    assert [ours["is_ood"] for ours in found] == list(rejected | rows.blank)
    for row in np.flatnonzero(~rows.blank):
        assert found[row]["closest_label"] == detector.labels[scored.closest[row]]
        assert found[row]["ood_score"] == pytest.approx(scored.scores[row], abs=2e-3, rel=1e-3)
        assert found[row]["score"] == pytest.approx(scored.probabilities[row].max(), abs=2e-3)


def test_the_example_runs_the_export_with_no_torch_and_no_telemetry(tmp_path, detector, detector_folder, selfood):
    selfood("export", detector_folder, "--output", tmp_path)
    code = """
import os, runpy, sys

class Watcher:
    def find_spec(self, name, *_):
        assert name not in ("torch", "hf_selfood"), name
        assert name != "onnxruntime" or os.environ["ORT_DISABLE_TELEMETRY"] == "1"

del os.environ["ORT_DISABLE_TELEMETRY"]
sys.meta_path.insert(0, Watcher())
runpy.run_module("examples.onnx_predict", {}, "__main__")
"""
    found = list(map(json.loads, tiny.python("-c", code, tmp_path, *TEXTS).splitlines()))
    assert_agree(found, detector)
    assert all((row["label"] is None) == row["is_ood"] for row in found)
    assert str(tiny.ROOT).encode() not in (tmp_path / "detector.onnx").read_bytes()


@pytest.mark.parametrize(
    ("architecture", "scorer"),
    [("roberta", "knn"), ("distilbert", "energy"), ("mpnet", "mahalanobis"), ("modernbert", "cosine"), ("gpt2", "msp")],
)
def test_other_models_and_scorers_export_and_take_padded_batches(tmp_path, architecture, scorer):
    bare, tokenizer = tiny.model(architecture).base_model, tiny.tokenizer(architecture)
    detector = OODDetector.fit(
        bare, tiny.rows(90), tiny.rows(90, 1), tokenizer=tokenizer, scorer=scorer, per_class_thresholds=True
    )
    export_onnx(detector, tmp_path)
    assert_agree(in_one_batch(tmp_path, TEXTS), detector)


def test_int8_keeps_the_rate_and_scores_each_text_alone(tmp_path, detector):
    export_onnx(detector, tmp_path, int8=True, calibration=tiny.rows(600, 3))
    texts = tiny.texts(tiny.rows(1000, 4))
    found = in_one_batch(tmp_path, texts)
    scores = np.array([row["ood_score"] for row in found])
    assert 0.025 < np.mean([row["is_ood"] for row in found]) < 0.08
    assert 1e-4 < np.abs(scores - detector.backend.run(detector.backend.tokenise(texts)).scores).mean() < 0.1
    alone = [in_one_batch(tmp_path, [text])[0]["ood_score"] for text in texts[:10]]
    np.testing.assert_allclose(alone, scores[:10], atol=2e-3)


def test_an_out_of_scope_label_is_never_the_closest(tmp_path, detector):
    detector.info["ood_labels"] = ["food"]
    export_onnx(detector, tmp_path)
    assert {row["closest_label"] for row in in_one_batch(tmp_path, TEXTS)} == {"bank", "trip"}


def test_an_export_replaces_an_export_and_nothing_else(tmp_path, detector):
    export_onnx(detector, tmp_path)
    export_onnx(detector, tmp_path).unlink()
    (tmp_path / "tokenizer.json").write_text("mine")
    with pytest.raises(FileExistsError, match="tokenizer.json"):
        export_onnx(detector, tmp_path)
    assert (tmp_path / "tokenizer.json").read_text() == "mine"


def test_a_scorer_with_no_onnx_form_is_refused(tmp_path, encoder_folder):
    with pytest.raises(ValueError, match="no ONNX form"):
        export_onnx(OODDetector.fit(encoder_folder, tiny.rows(90), scorer="trusted"), tmp_path)
