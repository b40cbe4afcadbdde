"""The real default encoder on the example data. The bounds leave room for rounding, and none for a broken recipe."""

import random

import pandas
import pytest

from hf_selfood import OODDetector, defaults, evaluate_detector
from hf_selfood.evaluation.stress import KINDS
from hf_selfood.fitting import models
from tests import tiny

DATA = tiny.ROOT / "examples/support_desk"


def test_a_small_bot_in_rasas_format_answers_its_traffic_and_rejects_the_rest(hub_with_minilm, tmp_path, selfood):
    train = pandas.concat(pandas.read_csv(DATA / f"{split}.csv") for split in ("train", "validation"))
    intents = (
        f"- intent: {label}\n  examples: |\n" + "".join(f"    - {text}\n" for text in rows.text)
        for label, rows in train.groupby("label")
    )
    (tmp_path / "nlu.yml").write_text("nlu:\n" + "".join(intents))
    selfood("train", tmp_path / "nlu.yml", "--output", tmp_path / "bot")
    detector, traffic = OODDetector.from_pretrained(tmp_path / "bot"), pandas.read_csv(DATA / "traffic_labels.csv")
    assert [found["label"] for found in detector.predict(train)] == list(train.label)
    known = traffic[traffic.label.isin(detector.labels)]
    figures = evaluate_detector(
        detector, known, {name: traffic[traffic.label == name] for name in ("oos", "gift_card")}
    )
    assert figures["accuracy"] >= 0.93 and figures["false_reject_rate"] <= 0.12
    assert figures["ood"]["oos"]["auroc"] >= 0.98 and figures["ood"]["gift_card"]["auroc"] >= 0.85
    for noise in KINDS.values():
        rng = random.Random(0)
        assert tiny.rejected(detector, [noise(text, rng) for text in known.text]) <= figures["false_reject_rate"] + 0.1


@pytest.mark.parametrize(
    "text",
    [
        "где моя карта",
        "πού είναι η κάρτα μου",
        "ขอดูยอดเงินค่ะ 7",
        "我的银行卡丢了怎么办",
        "카드를 잃어버렸어요",
        "カードをなくしました",
        "मेरा कार्ड कहाँ है",
    ],
)
def test_with_no_model_named_another_script_gets_the_multilingual_one(hub_with_minilm, text, caplog):
    english = ["où est ma carte 👍", "where is my card"] * 20
    assert models.default_model([*english, text]) == defaults.MODEL
    assert models.default_model([*english, *[text] * 10]) == defaults.MULTILINGUAL_MODEL
    assert defaults.MULTILINGUAL_MODEL in caplog.text
