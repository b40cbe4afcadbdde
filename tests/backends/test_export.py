import json
import runpy

import numpy as np
import pytest

from hf_selfood import OODDetector
from hf_selfood.backends.onnx.export import export_onnx
from tests import tiny

TEXTS = [*tiny.texts(tiny.rows(60, 2, words=(2, 20))), *tiny.strange(20), "", "  ", "soup " * 400]
OnnxDetector = runpy.run_path(str(tiny.ROOT / "examples/onnx_predict.py"))["OnnxDetector"]


def assert_agree(found, detector):
    for text, ours, theirs in zip(TEXTS, found, detector.predict(TEXTS), strict=True):
        assert (ours["label"], ours["is_ood"]) == (theirs["label"], theirs["is_ood"])
        assert ours["ood_score"] == pytest.approx(theirs["ood_score"], abs=2e-3, rel=1e-3)
        if text.strip():  # with no token at all, no label is the closest
            assert ours["closest_label"] == theirs["closest_label"]
            assert ours["score"] == pytest.approx(theirs["score"], abs=2e-3)


def test_the_export_gives_the_same_verdicts_without_torch(tmp_path, detector, detector_folder, selfood):
    selfood("export", detector_folder, "--output", tmp_path)
    code = "import sys, runpy; sys.modules['torch'] = None; runpy.run_module('examples.onnx_predict', {}, '__main__')"
    assert_agree(map(json.loads, tiny.python("-c", code, tmp_path, *TEXTS).splitlines()), detector)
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
    exported = OnnxDetector(tmp_path)
    assert_agree(exported.predict(TEXTS), detector)
    exported.tokenizer.enable_padding(pad_id=exported.pad_id)
    assert_agree(exported.predict(TEXTS), detector)


def test_int8_keeps_the_rate_and_scores_each_text_alone(tmp_path, detector):
    export_onnx(detector, tmp_path, int8=True, calibration=tiny.rows(600, 3))
    exported, texts = OnnxDetector(tmp_path), tiny.texts(tiny.rows(1000, 4))
    found = exported.predict(texts)
    scores = np.array([row["ood_score"] for row in found])
    assert 0.025 < np.mean([row["is_ood"] for row in found]) < 0.08
    assert 1e-4 < np.abs(scores - detector.score(texts)).mean() < 0.1
    np.testing.assert_allclose(
        [exported.predict([text])[0]["ood_score"] for text in texts[:20]], scores[:20], atol=2e-3
    )


def test_a_scorer_with_no_onnx_form_is_refused(tmp_path, encoder_folder):
    with pytest.raises(ValueError, match="no ONNX form"):
        export_onnx(OODDetector.fit(encoder_folder, tiny.rows(90), scorer="trusted"), tmp_path)
