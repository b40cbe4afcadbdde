import numpy as np
import pytest

from hf_selfood import OODDetector
from hf_selfood.scoring.allowance import Allowance
from tests import tiny
from tests.tiny import rejected

TEXTS = tiny.texts(tiny.rows(300, 2))
NOISE = {
    "typos": lambda text: text.replace("ea", "ae").replace("oa", "ao").replace("ca", "cca").replace("in", "inn"),
    "identifier": lambda text: f"{text}. Order no 48213907-B",
    "letter": lambda text: f"Dear team,\n{text}\nKind regards,\nKim Berg",
}


@pytest.mark.parametrize("kind", NOISE)
def test_noise_rejects_no_more_good_text_and_admits_no_ood_text(detector, kind):
    noisy = list(map(NOISE[kind], TEXTS))
    bare = detector.backend.run(detector.backend.tokenise(noisy))
    assert np.mean(detector.bare_calibration.p_values(bare.scores, bare.closest) <= 0.05) > 0.2
    assert rejected(detector, noisy) <= rejected(detector, TEXTS) + 0.02
    assert rejected(detector, map(NOISE[kind], tiny.strange(100))) > 0.95
    np.testing.assert_allclose([detector.score(text)[0] for text in noisy[:30]], detector.score(noisy)[:30], atol=1e-3)


def test_the_clauses_of_a_text_with_no_sign_of_a_letter_are_not_read(detector, monkeypatch):
    backend, counts = type(detector.backend), []
    run = backend.run
    monkeypatch.setattr(backend, "run", lambda self, rows: counts.append(len(rows)) or run(self, rows))
    clauses = [" ".join(tiny.STRANGE[at : at + 4]) for at in range(4)]
    assert rejected(detector, [". ".join(clauses), ", ".join(clauses)]) == 1
    assert counts == [2]


def test_text_of_unknown_tokens_is_rejected_even_if_training_had_some(encoder_folder):
    unknown = [{"text": f"{'ยอด ' * (1 + row)}{row}", "label": "bank"} for row in range(9)]
    detector = OODDetector.fit(encoder_folder, tiny.rows(120) + unknown, scorer="knn")
    assert rejected(detector, ["ยอด ยอด 1", "สวัสดี", "👍"]) == 1


def test_a_model_that_cannot_read_the_script_is_refused(encoder_folder):
    rows = [{"text": f"ขอดูยอดเงิน {row}", "label": str(row % 2)} for row in range(40)]
    with pytest.raises(ValueError, match="cannot read 100%.*multilingual"):
        OODDetector.fit(encoder_folder, rows)


def test_the_allowance_evens_out_the_rejections_of_long_texts_and_thin_labels():
    rng, sizes = np.random.default_rng(0), np.array([100] * 9 + [10] * 10)

    def draw(count):
        labels, lengths = rng.choice(19, count, p=sizes / 1000), np.where(rng.random(count) < 0.1, 60, 10)
        return rng.normal(size=count) + 2 * (lengths > 10) + (labels >= 9), labels, lengths

    allowance = Allowance.fit(*draw(2000), sizes)
    scores, labels, lengths = draw(50_000)
    final = allowance.applied(scores, scores - 9, labels, lengths)
    above = final > np.quantile(final, 0.95)
    assert above[lengths > 10].mean() < 0.08 and above[labels >= 9].mean() < 0.08
    long = allowance.applied(np.zeros(2), np.zeros(2), np.zeros(2, int), np.array([60, 500]))
    assert long.tolist() == [-allowance.by_length[1], 0]


def test_text_of_another_style_gets_no_allowance_for_a_thin_label(encoder_folder):
    detector = OODDetector.fit(encoder_folder, tiny.rows(300), tiny.rows(90, 1))
    before = detector.score(TEXTS)
    detector.procedure.allowance.by_label[:] = 1000
    assert rejected(detector, tiny.strange(100)) > 0.95 and np.mean(detector.score(TEXTS) < before) > 0.5


def test_an_explanation_gives_the_reason_and_the_nearest_rows_of_the_training_data(encoder_folder):
    train = [{"text": " ", "label": "food"}, *tiny.rows(150)]
    detector = OODDetector.fit(encoder_folder, train, ood_examples=tiny.strange(20))
    own, strange, blank = detector.explain([train[77]["text"], tiny.strange(1, 1)[0], ""])
    assert own["neighbours"][0] == {"row": 77, "label": train[77]["label"], "similarity": pytest.approx(1)}
    assert all(train[row["row"]]["label"] == row["label"] for row in own["neighbours"] + strange["neighbours"])
    assert "Accepted as 'food'" in own["reason"] and "out of scope" in strange["reason"] and "blank" in blank["reason"]


def test_top_k_is_the_classifiers_own_softmax_in_falling_order(detector):
    expected = detector.model(**detector.tokenizer(TEXTS[0], return_tensors="pt")).logits.softmax(1)[0].topk(2)
    assert detector.predict(TEXTS[0], top_k=2)[0]["top"] == [
        {"label": tiny.LABELS[index], "score": pytest.approx(float(score), abs=1e-5)}
        for score, index in zip(*expected, strict=True)
    ]
