import csv
import re

import openpyxl
import pytest

from hf_selfood import OODDetector
from hf_selfood.review import RANDOM_SAMPLE
from tests import tiny

COLUMNS = ["text", "label", "suggested_label", "group", "why"]


def read_csv(path, **dialect):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream, **dialect))


@pytest.fixture
def traffic(tmp_path):
    path = tmp_path / "traffic.txt"
    path.write_text("\n".join([*tiny.texts(tiny.rows(200, 2)), *tiny.strange(80)]))
    return path


def test_review_writes_a_sheet_with_empty_labels_and_names_the_next_command(
    tmp_path, detector, detector_folder, traffic, selfood
):
    sheet = tmp_path / "my review.csv"
    printed = selfood("review", detector_folder, traffic, "--output", sheet)
    rows = read_csv(sheet)
    assert list(rows[0]) == COLUMNS and {row["label"] for row in rows} == {""}
    assert sum(row["why"] == RANDOM_SAMPLE for row in rows) == 66
    grouped = [row["text"] for row in rows if row["group"]]
    assert grouped and all(found["is_ood"] for found in detector.predict(grouped))
    assert not printed.out and f"selfood update {detector_folder} --examples '{sheet}'" in printed.err


def test_a_workbook_keeps_formulas_as_text_and_takes_a_text_longer_than_a_cell(tmp_path, detector_folder, selfood):
    data = tiny.write_csv(tmp_path / "in.csv", [{"text": "=1+1"}, {"text": "whale " * 9000}])
    selfood("review", detector_folder, data, "--output", tmp_path / "review.xlsx")
    header, *rows = openpyxl.load_workbook(tmp_path / "review.xlsx").active.rows
    assert [cell.value for cell in header] == COLUMNS
    assert {(row[0].value[:4], row[0].data_type) for row in rows} == {("=1+1", "s"), ("whal", "s")}


def test_a_csv_keeps_pairs_semicolons_and_accents(tmp_path, detector_folder, selfood):
    pairs = [{"text": f"{text} é", "text_pair": "moss"} for text in tiny.strange(9)]
    data, sheet = tiny.write_csv(tmp_path / "in.csv", pairs, delimiter=";"), tmp_path / "review.csv"
    selfood("review", detector_folder, data, "--output", sheet, "--rows", 5)
    rows = read_csv(sheet, delimiter=";")
    assert len(rows) == 5 and all({"text": row["text"], "text_pair": row["text_pair"]} in pairs for row in rows)
    assert sheet.read_text(encoding="utf-8").startswith("\ufefftext;text_pair;label;")


def test_a_sheet_that_was_filled_in_is_not_replaced_unasked(tmp_path, detector_folder, traffic, selfood):
    (sheet := tmp_path / "review.csv").touch()
    command = "review", detector_folder, traffic, "--rows", 5, "--output", sheet
    selfood(*command)
    selfood(*command)
    rows = read_csv(sheet)
    rows[-1]["label"] = "oos"
    tiny.write_csv(sheet, rows)
    assert "--overwrite" in selfood(*command, code=1).err and read_csv(sheet) == rows
    selfood(*command, "--overwrite")
    assert read_csv(sheet)[-1]["label"] == ""


def counts(printed, part):
    """Rows, fixed and broken."""
    cells = re.search(rf"^{part} +(\d+) +\S+% +\S+% +(\d+) +(\d+)$", printed, re.MULTILINE)
    return tuple(map(int, cells.groups()))


def test_compare_counts_the_changes_and_fails_on_a_worse_version(tmp_path, detector, detector_folder, selfood, capsys):
    rows = tiny.rows(90, 2)
    test = tiny.write_csv(tmp_path / "test.csv", tiny.with_ood(rows))
    before = detector.predict(tiny.texts(rows))
    detector.false_reject_rate = 0.5
    detector.save_pretrained(strict := tmp_path / "strict")
    lost = [
        row["text"]
        for row, old, new in zip(rows, before, detector.predict(tiny.texts(rows)), strict=True)
        if old["label"] == row["label"] != new["label"]
    ]
    assert counts(selfood("compare", strict, detector_folder, test).out, "Labels of both") == (90, len(lost), 0)
    with pytest.raises(SystemExit, match="3"):
        selfood("compare", detector_folder, strict, test)
    printed = capsys.readouterr().out
    assert counts(printed, "Labels of both") == (90, 0, len(lost)) and counts(printed, "OOD set unlabelled")[0] == 30
    assert f'"{lost[0]}"' in printed.split("Broken, ")[1] and printed.endswith("beyond noise on labels of both.\n")


def test_compare_takes_versions_with_different_labels(tmp_path, encoder_folder, detector_folder, selfood, capsys):
    train, held = ([row for row in tiny.rows(150, seed) if row["label"] != "bank"] for seed in (0, 1))
    OODDetector.fit(encoder_folder, train, held, device="cpu").save_pretrained(fewer := tmp_path / "fewer")
    test = tiny.write_csv(tmp_path / "test.csv", tiny.rows(90, 2))
    printed = selfood("compare", fewer, detector_folder, test).out
    rows, fixed, broken = counts(printed, "Added labels")
    assert (rows, broken) == (30, 0) and fixed >= 25 and max(counts(printed, "Labels of both")[1:]) <= 6
    with pytest.raises(SystemExit, match="3"):
        selfood("compare", detector_folder, fewer, test)
    assert counts(capsys.readouterr().out, "Dropped labels") == (30, 0, fixed)
