"""Streaming records to a file or to stdout."""

import csv
import datetime
import io
import json
import math
import re
import sys
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

from ..extras import require
from ..outputs import is_stream, replacing
from .columns import is_empty
from .options import OUTPUT_FORMATS
from .reader import format_of
from .table import Record, Table, in_text_chunks
from .text_files import open_bytes

XLSX_ROWS, XLSX_COLUMNS, XLSX_CHARACTERS, XLSX_DIGITS = 1_048_576, 16_384, 32_767, 15
_SURROGATE = re.compile(r"[\ud800-\udfff]")  # half of an emoji, which JSON can hold and UTF-8 cannot
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")


def output_format(path: Path | None) -> str:
    """The format that the name ends in. Stdout, and a pipe with no such ending, get JSON lines."""
    if path is not None and (kind := format_of(path)) in OUTPUT_FORMATS:
        return str(kind)
    if path is None or is_stream(path):
        return "jsonl"
    raise ValueError(f"{path}: end the name in one of .{', .'.join(OUTPUT_FORMATS)}.")


def characters_in(record: Record) -> int:
    """About how much a record holds, in all its columns."""
    return sum(len(cell if isinstance(cell, str | bytes) else str(cell)) for cell in record.values())


def write_records(records: Iterable[Record], like: Table, path: Path | None, kind: str) -> None:
    """Write records with the columns, types and CSV dialect of `like`. No path means stdout."""
    if path is None:
        _write(records, like, sys.stdout.buffer, kind, to_file=False)
    else:
        with replacing(path) as partial, open_bytes(partial, "wb") as stream:
            _write(records, like, stream, kind, to_file=True)


def _write(records: Iterable[Record], like: Table, stream: IO[bytes], kind: str, to_file: bool) -> None:
    if kind in ("parquet", "xlsx"):
        return (_write_parquet if kind == "parquet" else _write_workbook)(records, like, stream)
    # A spreadsheet that saved the input in another encoding needs a byte-order mark to recognise UTF-8.
    marked = to_file and kind in ("csv", "tsv") and not like.is_utf8
    text = io.TextIOWrapper(stream, "utf-8-sig" if marked else "utf-8", errors="backslashreplace", newline="")
    if kind in ("csv", "tsv"):
        writer = csv.writer(text, delimiter=like.delimiter if kind == "csv" else "\t")
        writer.writerow(map(_inert, like.columns))
        writer.writerows([_inert(record.get(column)) for column in like.columns] for record in records)
    elif kind == "jsonl":
        text.writelines(f"{_json(record)}\n" for record in records)
    else:
        text.write("[")
        text.writelines(f"{',' if number else ''}\n{_json(record)}" for number, record in enumerate(records))
        text.write("\n]\n")
    text.detach().flush()


def _finite(value: object) -> object:
    """JSON and xlsx have no NaN, which becomes null, and no infinity, which becomes text."""
    if isinstance(value, dict):
        return {key: _finite(cell) for key, cell in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(cell) for cell in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def _json(value: object) -> str:
    return json.dumps(_finite(value), ensure_ascii=False, default=str)


def _flat(cell: Any) -> Any:
    return _json(cell) if isinstance(cell, list | dict) else cell


def _inert(cell: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running a CSV cell as a formula."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return _flat(cell)


def _write_parquet(records: Iterable[Record], like: Table, stream: IO[bytes]) -> None:
    """Columns of no known type are written as text, since their type could change in any later row."""
    import pyarrow.parquet

    def stored(cell: object, column: str) -> object:
        if column not in like.types and not isinstance(cell, str):
            cell = None if is_empty(cell) else str(_flat(cell))
        return _SURROGATE.sub("\ufffd", cell) if isinstance(cell, str) else cell

    schema = pyarrow.schema([(stored(column, column), like.types.get(column, "string")) for column in like.columns])
    with pyarrow.parquet.ParquetWriter(stream, schema) as writer:
        for group in in_text_chunks(records, characters_in):
            columns = [[stored(record.get(column), column) for record in group] for column in like.columns]
            writer.write_table(pyarrow.table(columns, schema=schema))


def _fits_a_cell(value: object) -> bool:
    """Whether a spreadsheet holds this as it is. It keeps 15 digits of a number, and knows no time zones."""
    if isinstance(value, int | Decimal):
        return len(Decimal(value).as_tuple().digits) <= XLSX_DIGITS
    if isinstance(value, datetime.date | datetime.time):
        return getattr(value, "tzinfo", None) is None and getattr(value, "year", 1900) >= 1900
    return value is None or isinstance(value, float | datetime.timedelta)


def _write_workbook(records: Iterable[Record], like: Table, stream: IO[bytes]) -> None:
    if len(like.columns) > XLSX_COLUMNS:
        raise ValueError(f"An xlsx sheet holds at most {XLSX_COLUMNS:,} columns. Write a .csv instead.")
    openpyxl = require("openpyxl", "xlsx")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("predictions")

    def cell(value: object) -> object:
        if _fits_a_cell(value := _flat(_finite(value))):
            return value
        content = _NOT_XML.sub("\ufffd", str(value))
        if len(content.encode("utf-16-le")) > 2 * XLSX_CHARACTERS:  # an emoji counts as two
            raise ValueError(f"An xlsx cell holds at most {XLSX_CHARACTERS:,} characters. Write a .csv instead.")
        text = openpyxl.cell.WriteOnlyCell(sheet, content)
        text.data_type = "s"  # never a formula
        return text

    sheet.append([cell(column) for column in like.columns])
    try:
        for number, record in enumerate(records, 2):
            if number > XLSX_ROWS:
                raise ValueError(f"An xlsx sheet holds at most {XLSX_ROWS:,} rows. Write a .csv instead.")
            sheet.append([cell(record.get(column)) for column in like.columns])
    except BaseException:
        sheet.close()
        raise
    book.save(stream)
