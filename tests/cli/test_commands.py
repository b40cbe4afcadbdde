import csv
import json
import signal
import subprocess
import sys
import time

import numpy as np
import openpyxl
import pandas
import pytest
from sklearn.metrics import f1_score, roc_auc_score

from hf_selfood import OODDetector
from tests import tiny


def test_help_imports_nothing_heavy():
    code = (
        "import sys\nfrom hf_selfood.cli.main import main\ntry: main(['train', '--help'])\nfinally: print(*sys.modules)"
    )
    printed = tiny.python("-c", code)
    assert "--estimate-ood" in printed
    assert not {"torch", "numpy", "transformers"} & set(printed.split())


def test_train_summarises_estimates_and_does_not_overwrite_unasked(tmp_path, encoder_folder, selfood):
    data = tiny.write_csv(tmp_path / "tickets.csv", tiny.rows(240), "cp1252", delimiter=";")
    command = ["train", data, "--model", encoder_folder, "--output", tmp_path / "out"]
    lines = selfood(*command, "--estimate-ood").out.splitlines()
    assert lines[0].startswith("Saved a detector with 3 labels") and "accuracy" in lines[2]
    assert "without 1 of the labels" in lines[4] and "selfood predict" in lines[-3] and "95% interval" in lines[3]
    assert not [path for path in (tmp_path / "out").iterdir() if path.is_dir()]
    assert "--overwrite" in selfood(*command, code=1).err
    selfood(*command, "--overwrite", "--scorer", "knn", "--epochs", 1)
    assert OODDetector.from_pretrained(tmp_path / "out").scorer.k == 1


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_stopped_training_resumes(tmp_path, encoder_folder, selfood, how):
    data = tiny.write_csv(tmp_path / "tickets.csv", tiny.rows(216))
    command = ["train", data, "--model", encoder_folder, "--output", str(tmp_path / "out"), "--epochs", "60"]
    command += ["--validation", tiny.write_csv(tmp_path / "dev.csv", tiny.rows(30, 1))]
    start = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); import hf_selfood.__main__"
    with (
        (tmp_path / "log").open("w") as log,
        subprocess.Popen([sys.executable, "-c", start, *command], stderr=log) as process,
    ):
        while process.poll() is None and not list(tmp_path.glob("out/*/*/checkpoint-84")):
            time.sleep(0.01)
        process.send_signal(how)
    assert process.returncode == {signal.SIGINT: 130, signal.SIGKILL: -9}[how]
    assert "Traceback" not in (tmp_path / "log").read_text()
    assert "Resuming from checkpoint-" in selfood(*command).err
    assert OODDetector.from_pretrained(tmp_path / "out").labels == tiny.LABELS


def test_fit_and_push(hub, tmp_path, encoder_folder, selfood):
    selfood("fit", encoder_folder, tiny.write_csv(tmp_path / "a.csv", tiny.rows(90)), "--output", tmp_path / "out")
    assert "alice/intents/commit" in selfood("push", tmp_path / "out", "intents", "--license", "mit").out
    assert hub["alice/intents"].private and b"license: mit" in hub["alice/intents"].files()["README.md"]


READERS = {
    "csv": lambda path: pandas.read_csv(path, sep=";", dtype={"id": str}, keep_default_na=False),
    "jsonl.gz": lambda path: pandas.read_json(path, lines=True, dtype=False, precise_float=True),
    "json": lambda path: pandas.read_json(path, dtype=False, precise_float=True),
    "parquet": pandas.read_parquet,
    "xlsx": lambda path: pandas.read_excel(path, dtype={"id": str}, keep_default_na=False),
}


@pytest.mark.parametrize("kind", READERS)
def test_predict_keeps_every_row_its_order_and_its_columns(tmp_path, detector, detector_folder, selfood, kind):
    rows = [{"id": f"{index:05}", **row} for index, row in enumerate([{"text": "", "label": "x"}, *tiny.rows(2100)])]
    selfood(
        "predict",
        detector_folder,
        tiny.write_csv(tmp_path / "in.csv", rows, delimiter=";"),
        "--output",
        tmp_path / f"out.{kind}",
    )
    frame, expected = READERS[kind](tmp_path / f"out.{kind}"), detector.predict(tiny.texts(rows))
    assert frame[["id", "text", "label"]].to_dict("records") == rows
    assert [label or None for label in frame["predicted_label"].fillna("")] == [row["label"] for row in expected]
    np.testing.assert_allclose(frame["ood_score"], [row["ood_score"] for row in expected], atol=1e-9)


def test_no_cell_becomes_a_formula(tmp_path, detector_folder, selfood):
    cells = ["=1+1", "+cmd|x", "@SUM(A1)", " =2", "-2+3", "-5"]
    data = tiny.write_csv(tmp_path / "in.csv", [{"text": cell, "=head": "ü"} for cell in cells], "utf-8-sig")
    for name in ("out.csv", "out.xlsx"):
        selfood("predict", detector_folder, data, "--output", tmp_path / name)
    header, *rows = csv.reader((tmp_path / "out.csv").read_text(encoding="utf-8").splitlines())
    assert header[:2] == ["\ufefftext", "'=head"]
    assert [row[0] for row in rows] == [*(f"'{cell}" for cell in cells[:-1]), "-5"]
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == [(cell, "s") for cell in cells]


def test_a_late_fault_in_the_input_leaves_the_old_output(tmp_path, detector_folder, selfood):
    (tmp_path / "in.csv").write_text("text,id\n" + "soup,1\n" * 2100 + "a,b,c\n")
    (tmp_path / "out.csv").write_text("old")
    assert (
        "line 2102"
        in selfood("predict", detector_folder, tmp_path / "in.csv", "--output", tmp_path / "out.csv", code=1).err
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.csv"]
    assert (tmp_path / "out.csv").read_text() == "old"


def test_predict_reads_stdin(detector, detector_folder):
    printed = tiny.python("-m", "hf_selfood", "predict", detector_folder, input="soup rice\n\nwhale\n")
    rows = [json.loads(line) for line in printed.splitlines()]
    assert [row.pop("text") for row in rows] == ["soup rice", "", "whale"]
    assert rows == detector.predict(["soup rice", "", "whale"])


def test_evaluate_agrees_with_scikit_learn(tmp_path, detector, detector_folder, selfood):
    test, far = tiny.rows(150, 2, words=(2, 9)), [f"{text} soup rice" * 3 for text in tiny.strange(40)]
    (tmp_path / "far.txt").write_text("\n".join(far))
    command = ["evaluate", detector_folder, tiny.write_csv(tmp_path / "test.csv", tiny.with_ood(test))]
    found = json.loads(selfood(*command, "--ood", tmp_path / "far.txt", f"again={tmp_path}/far.txt", "--json").out)
    predictions, truth = detector.predict([*tiny.texts(test), *far]), [row["label"] for row in test]
    assert list(found["ood"]) == ["far", "again", "unlabelled"]
    assert found["accuracy"] == np.mean(
        [p["closest_label"] == label for p, label in zip(predictions, truth, strict=False)]
    )
    assert found["false_reject_rate"] == np.mean([p["is_ood"] for p in predictions[:150]])
    figures, answers = found["ood"]["far"], [p["label"] or "open" for p in predictions]
    assert figures["auroc"] == pytest.approx(roc_auc_score([0] * 150 + [1] * 40, [p["ood_score"] for p in predictions]))
    assert figures["macro_f1"] == pytest.approx(f1_score(truth + ["open"] * 40, answers, average="macro"))
    assert figures["length_baseline"]["auroc"] > 0.99
    rate, (low, high) = found["false_reject_rate"], found["intervals"]["false_reject_rate"]
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(rate * (1 - rate) / 150), rel=0.2)
    assert "Macro-F1 with the open class" in selfood(*command).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train missing.csv --output out", "no such file"),
        ("train one.csv --output out", "single label"),
        ("train few.csv --output out --model {encoder}", "at least 19"),
        ("train few.csv --output few.csv/out", "Cannot write"),
        ("train few.csv --output out --loss nope", "Unknown loss"),
        ("train few.csv --output out --model nobody/nothing", "nobody/nothing"),
        ("fit {detector} few.csv --output out", "--calibration"),
        ("predict . few.csv", "holds no detector"),
        ("predict {detector} few.csv --output few.csv", "an input"),
        ("predict {detector} few.csv --output out.doc", "end the name"),
        ("predict {detector} few.csv --false-reject-rate 0.0001", "calibration rows"),
        ("evaluate {detector} one.csv", "--unseen-labels"),
        ("export {detector} --output out --int8", "--calibration"),
    ],
)
def test_a_mistake_is_one_line(tmp_path, monkeypatch, encoder_folder, detector_folder, selfood, arguments, message):
    monkeypatch.chdir(tmp_path)
    tiny.write_csv(tmp_path / "few.csv", tiny.rows(9))
    tiny.write_csv(tmp_path / "one.csv", [{"text": "soup", "label": "other"}])
    printed = selfood(*arguments.format(encoder=encoder_folder, detector=detector_folder).split(), code=1)
    *notes, error = printed.err.splitlines()
    assert not printed.out and message in error and all(note.startswith("Read ") for note in notes)


def test_a_detector_scores_the_column_that_it_was_fitted_on(tmp_path, encoder_folder, selfood):
    rows = [
        {"subject": row["text"], "description": text, "label": row["label"]}
        for row, text in zip(tiny.rows(90), tiny.strange(90), strict=True)
    ]
    data = tiny.write_csv(tmp_path / "tickets.csv", rows)
    selfood("fit", encoder_folder, data, "--text-column", "subject", "--output", tmp_path / "out")
    printed = selfood("predict", tmp_path / "out", data)
    assert "text from column 'subject'" in printed.err and "Rejected 0 of 90" in printed.err
    assert json.loads(selfood("evaluate", tmp_path / "out", data, "--json").out)["accuracy"] == 1


def test_predict_adds_top_labels_and_the_texts_of_the_nearest_training_rows(tmp_path, detector_folder, selfood):
    train, other = (tiny.write_csv(tmp_path / f"{seed}.csv", tiny.rows(150, seed)) for seed in (0, 1))
    first = json.loads(
        selfood("predict", detector_folder, train, "--top-k", 2, "--training-data", train).out.splitlines()[0]
    )
    assert [row["label"] for row in first["top"]][0] == "bank" and len(first["top"]) == 2
    assert first["neighbours"][0]["text"] == first["text"] and first["reason"].startswith("Accepted")
    assert "not the data" in selfood("predict", detector_folder, train, "--training-data", other, code=1).err


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_update_reads_a_review_sheet_back_as_a_spreadsheet_saves_it(tmp_path, detector_folder, selfood, kind):
    (tmp_path / "week.txt").write_text(
        "\n".join([*tiny.texts(tiny.rows(30, 3)), *(f"- {text}" for text in tiny.strange(40))])
    )
    selfood("review", detector_folder, tmp_path / "week.txt", "--output", path := tmp_path / f"sheet.{kind}")
    sheet = pandas.read_csv(path) if kind == "csv" else pandas.read_excel(path)
    sheet["label"] = ["Science " if "- " in text else None for text in sheet["text"]]
    sheet.to_csv(path, sep=";", index=False, encoding="utf-8-sig") if kind == "csv" else sheet.to_excel(
        path, index=False
    )
    selfood("update", detector_folder, "--examples", path, "--output", tmp_path / "new")
    new = OODDetector.from_pretrained(tmp_path / "new")
    assert new.labels == [*tiny.LABELS, "Science"] and "ood_rows" not in new.info
    assert new.explain(f"- {tiny.strange(1)[0]}")[0]["neighbours"][0]["similarity"] == pytest.approx(1, abs=1e-4)


def test_a_device_that_is_absent_is_refused_before_any_work(tmp_path, detector_folder, selfood):
    data = tiny.write_csv(tmp_path / "a.csv", tiny.rows(90))
    for command in (["train", data, "--output", tmp_path / "out"], ["predict", detector_folder, data]):
        assert "abacus" in selfood(*command, "--device", "abacus", code=1).err
