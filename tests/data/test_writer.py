import datetime
import json
import uuid
from decimal import Decimal

import openpyxl
import pyarrow.parquet
import pytest

from hf_selfood.data.table import Table
from hf_selfood.data.writer import write_records

ID = 1234567890123456789


def written(path, records, **types):
    write_records(records, Table("data", list(records[0]), iter(()), types=types), path, path.suffix[1:])
    if path.suffix == ".parquet":
        return pyarrow.parquet.read_table(path).to_pylist()
    header, *rows = openpyxl.load_workbook(path).active.values
    return [dict(zip(header, row, strict=True)) for row in rows]


@pytest.mark.parametrize("name", ["out.parquet", "out.xlsx"])
@pytest.mark.parametrize("types", [{}, {"id": "int64", "text": "string"}])
def test_a_long_id_keeps_its_digits_and_half_an_emoji_does_no_harm(tmp_path, name, types):
    records = [{"id": id_, "text": "half \ud83d 😀", "\udc00": ["\ud83d"]} for id_ in (ID, -ID, None)]
    rows = written(tmp_path / name, records, **types)
    assert [row["id"] and int(row.pop("id")) for row in rows] == [ID, -ID, None]
    assert rows[0] == {"text": "half \ufffd 😀", "\ufffd": '["\ufffd"]'}


def test_a_workbook_holds_as_text_what_a_spreadsheet_cannot_hold_otherwise(tmp_path):
    day, key = datetime.datetime(2024, 5, 1), uuid.UUID(int=7)
    cases = [
        *((value, value) for value in (999_999_999_999_999, 0.25, True, day, "#N/A")),
        *((value, str(value)) for value in (10**15 + 1, Decimal(ID), key, float("inf"), datetime.date(1850, 1, 1))),
        (day.replace(tzinfo=datetime.UTC), "2024-05-01 00:00:00+00:00"),
        (float("nan"), None),
        ("a\x00b\uffff", "a\ufffdb\ufffd"),
    ]
    rows = written(tmp_path / "out.xlsx", [{"cell": value, "more": 1} for value, _ in cases])
    assert [row["cell"] for row in rows] == [expected for _, expected in cases]
    with pytest.raises(ValueError, match="32,767 characters"):
        written(tmp_path / "out.xlsx", [{"cell": "😀" * 20_000}])


def test_json_lines_are_strict_json(tmp_path):
    record = {"id": ID, "text": "half \ud83d", "more": [{"x": float("nan")}, float("inf")]}
    write_records([record], Table("data", list(record), iter(())), tmp_path / "out.jsonl", "jsonl")
    assert json.loads((tmp_path / "out.jsonl").read_text()) == record | {"more": [{"x": None}, "inf"]}
