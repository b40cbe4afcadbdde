import json
import re
from concurrent.futures import ThreadPoolExecutor

import dill
import numpy as np
import pandas
import pytest
import torch
from datasets import Dataset
from sklearn.linear_model import LogisticRegression

from hf_selfood import OODDetector
from hf_selfood.fitting.head import fit_head
from hf_selfood.modeling import encoder
from hf_selfood.modeling.head import Head
from tests import tiny

TEXTS = [*tiny.texts(tiny.rows(60, seed=2, words=(3, 40))), *tiny.strange(20)]


def test_a_prediction_has_the_documented_fields(detector):
    known, unknown = detector.predict(["soup rice bread cook salt cake", tiny.strange(1)[0]])
    assert list(known) == ["label", "closest_label", "score", "is_ood", "ood_score", "p_value"]
    assert (known["label"], known["is_ood"], unknown["label"], unknown["is_ood"]) == ("food", False, None, True)
    assert json.loads(json.dumps(unknown))["p_value"] == 1 / 121
    assert detector.score(TEXTS).dtype == np.float64
    assert detector.predict([]) == [] and detector.score([]).shape == (0,)


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_order_batch_and_neighbours_change_a_score_by_rounding_at_most(architecture):
    bare, tokenizer = tiny.model(architecture).base_model, tiny.tokenizer(architecture)
    tokenizer.padding_side = "left"
    detector = OODDetector.fit(bare, tiny.rows(90), tiny.rows(30, 1), tokenizer=tokenizer)
    together = detector.score(TEXTS)
    np.testing.assert_allclose(detector.score(TEXTS[::-1])[::-1], together, atol=1e-3)
    np.testing.assert_allclose([detector.score(text)[0] for text in TEXTS], together, atol=1e-3)
    assert [p["is_ood"] for p in detector.predict(["", " \n", "soup " * 5000])][:2] == [True, True]


def test_long_text_is_cut_at_the_saved_length(detector):
    start = " ".join(["soup", "money"] * 100)
    assert detector.max_length == 130
    assert detector.score(" " * 50_000 + start + " whale" * 1_000_000) == detector.score(start)


def test_every_container_of_texts_gives_the_same_scores(detector):
    frame = pandas.DataFrame({"Text": TEXTS, "id": range(80)})
    for texts in (
        iter(TEXTS),
        np.array(TEXTS),
        frame["Text"],
        frame,
        Dataset.from_pandas(frame),
        Dataset.from_pandas(frame)["Text"],
    ):
        np.testing.assert_array_equal(detector.score(texts), detector.score(TEXTS))
    assert np.isfinite(detector.score("half an emoji \ud83d"))


@pytest.mark.parametrize("bad", [None, 7, float("nan"), b"soup", ["a", "b"], ("a", None)])
def test_a_non_string_is_an_error_that_names_the_row(detector, bad):
    with pytest.raises(TypeError, match="Row 3000 is not a string"):
        detector.predict(["soup"] * 3000 + [bad])


def test_the_rate_can_change_after_loading_within_what_the_rows_allow(detector):
    detector.false_reject_rate = 0.5
    assert all(p["is_ood"] == (p["p_value"] <= 0.5) for p in detector.predict(TEXTS))
    with pytest.raises(ValueError, match="at least 999"):
        detector.false_reject_rate = 0.001
    assert detector.false_reject_rate == 0.5


def test_fit_keeps_a_classifiers_head_and_matches_labels_to_it():
    model = tiny.model(id2label={0: "TRIP", 1: "BANK", 2: "FOOD"}).train()
    detector = OODDetector.fit(model, tiny.rows(60), tiny.rows(30, 1), tokenizer=tiny.tokenizer(), scorer="msp")
    assert model.training and detector.data_labels == ["trip", "bank", "food"]
    expected = model.eval()(**tiny.tokenizer()(TEXTS, padding=True, return_tensors="pt")).logits.softmax(1).amax(1)
    np.testing.assert_allclose(detector.score(TEXTS), 1 - expected.detach(), atol=1e-5)
    for other, message in [(tiny.model(), "no names"), (tiny.model(id2label=dict(enumerate("abc"))), "'bank', 'food'")]:
        with pytest.raises(ValueError, match=message):
            OODDetector.fit(other, tiny.rows(60), tiny.rows(30, 1), tokenizer=tiny.tokenizer())


def test_a_fitted_head_is_as_accurate_as_scikit_learns():
    torch.manual_seed(0)
    labels = torch.arange(2000) % 5
    inputs = (torch.randn(2000, 8) + 2 * torch.eye(8)[labels]) @ torch.randn(8, 8) + 5
    layer = fit_head(inputs, labels, Head(torch.zeros(5, 8), torch.zeros(5)), has_bias=True)
    assert (layer(inputs).argmax(1) == labels).float().mean() > LogisticRegression(max_iter=999).fit(
        inputs, labels
    ).score(inputs, labels) - 0.01


def test_threads_and_pickled_copies_agree(detector):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(detector.predict, TEXTS)) == list(map(detector.predict, TEXTS))
    assert dill.loads(dill.dumps(detector)).predict(TEXTS) == detector.predict(TEXTS)


def test_the_map_line_of_the_docs_survives_a_first_batch_that_is_all_ood(detector):
    texts = [*tiny.strange(3000), *TEXTS]
    names = {"dataset": Dataset.from_dict({"text": texts}), "detector": detector}
    exec(re.search(r"```python\n([^`]*dataset\.map[^`]*)```", (tiny.ROOT / "docs/detector.md").read_text())[1], names)
    assert [row["label"] for row in names["scored"]["verdict"]] == [row["label"] for row in detector.predict(texts)]


def test_the_rate_holds_when_bf16_calibrates_and_float32_serves(tmp_path, encoder_folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(encoder, "has_fast_bf16", lambda device: True)
        narrow = OODDetector.fit(encoder_folder, tiny.rows(150), tiny.rows(600, 1), precision="bfloat16")
    narrow.save_pretrained(tmp_path)
    monkeypatch.setattr(encoder, "has_fast_bf16", lambda device: False)
    wide, texts = OODDetector.from_pretrained(tmp_path), tiny.texts(tiny.rows(1000, 2))
    assert wide.manifest.precision == "bfloat16" and narrow.model.dtype == torch.float32
    assert 0 < np.abs(wide.score(texts) - narrow.score(texts)).mean() < 0.05
    assert 0.025 < np.mean([p["is_ood"] for p in wide.predict(texts)]) < 0.08


@pytest.mark.parametrize(
    "name", ["model.safetensors", "ood_detector.safetensors", "ood_detector.json", "tokenizer.json", "config.json"]
)
def test_a_truncated_file_is_a_clear_error(tmp_path, detector, name):
    detector.save_pretrained(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-40])
    with pytest.raises(ValueError, match="truncated"):
        OODDetector.from_pretrained(tmp_path)


def test_other_weights_and_a_newer_format_are_refused(tmp_path, detector):
    detector.save_pretrained(tmp_path)
    tiny.model(seed=1).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="fingerprint"):
        OODDetector.from_pretrained(tmp_path)
    (tmp_path / "ood_detector.json").write_text('{"format_version": 3}')
    with pytest.raises(ValueError, match="Upgrade hf_selfood"):
        OODDetector.from_pretrained(tmp_path)


@pytest.mark.parametrize("version", [1, 2])
def test_a_detector_of_each_format_opens_with_the_verdicts_that_it_had(version):
    folder = tiny.ROOT / f"tests/saved/format_{version}"
    expected = json.loads((folder / "expected.json").read_text())
    found = OODDetector.from_pretrained(folder, device="cpu").predict(list(expected))
    assert found == [pytest.approx(prediction, abs=1e-3) for prediction in expected.values()]
