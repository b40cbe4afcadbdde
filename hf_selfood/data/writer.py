"""Streaming records to a file or to stdout."""

import csv
import io
import json
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from ..extras import require
from .columns import is_empty
from .options import OUTPUT_FORMATS
from .reader import format_of
from .table import Record, Table, in_chunks
from .text_files import open_bytes

XLSX_ROWS, XLSX_CHARACTERS = 1_048_576, 32_767
_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")


def output_format(path: Path) -> str:
    if (kind := format_of(path)) not in OUTPUT_FORMATS:
        raise ValueError(f"{path}: end the name in one of .{', .'.join(OUTPUT_FORMATS)}.")
    return str(kind)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file that takes the place of `path` once it is whole."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give the name of a file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        yield Path(folder, path.name)
        Path(folder, path.name).replace(path)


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


def _json(value: Any) -> str:
    if isinstance(value, dict):  # JSON has no NaN
        value = {key: None if cell != cell else cell for key, cell in value.items()}
    return json.dumps(value, ensure_ascii=False, default=str)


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

    def as_text(cell: Any) -> str | None:
        return cell if isinstance(cell, str) else None if is_empty(cell) else str(_flat(cell))

    schema = pyarrow.schema({column: like.types.get(column, "string") for column in like.columns})
    with pyarrow.parquet.ParquetWriter(stream, schema) as writer:
        for chunk in in_chunks(records, 16384):
            columns = {column: [record.get(column) for record in chunk] for column in like.columns}
            columns |= {
                column: list(map(as_text, cells)) for column, cells in columns.items() if column not in like.types
            }
            writer.write_table(pyarrow.table(columns, schema))


def _write_workbook(records: Iterable[Record], like: Table, stream: IO[bytes]) -> None:
    openpyxl = require("openpyxl", "xlsx")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("predictions")

    def cell(value: Any) -> Any:
        value = str(value) if isinstance(value, bytes) or getattr(value, "tzinfo", None) else _flat(value)
        if not isinstance(value, str):
            return value
        if len(value) > XLSX_CHARACTERS:
            raise ValueError(f"An xlsx cell holds at most {XLSX_CHARACTERS:,} characters. Write a .csv instead.")
        text = openpyxl.cell.WriteOnlyCell(sheet, openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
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
