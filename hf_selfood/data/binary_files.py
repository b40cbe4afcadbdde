"""Readers for Parquet and xlsx."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from ..extras import require
from .columns import HEADER_SEARCH_ROWS, is_empty, known_names
from .options import DataOptions, flag
from .table import Record, Table, from_grid, numbered
from .text_files import open_bytes


def read_parquet(path: Path, name: str, options: DataOptions) -> Table:
    import pyarrow.parquet

    with open_bytes(path) as stream:
        schema = pyarrow.parquet.read_schema(stream)

    def records() -> Iterator[Record]:
        with open_bytes(path) as stream:
            for batch in pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False).iter_batches(2048):
                yield from batch.to_pylist()

    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    class_names = {column: kind["names"] for column, kind in features.items() if "names" in kind}
    types = dict(zip(schema.names, schema.types, strict=True))
    return Table(name, schema.names, numbered(records(), "row", 1), class_names, types=types)


def _choose_sheet(book: Any, name: str, options: DataOptions) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if options.sheet is not None:
        if options.sheet not in sheets:
            raise ValueError(f"{name} has no sheet {options.sheet!r}. Its sheets are: {', '.join(sheets)}.")
        return sheets[options.sheet]
    tops = {title: list(islice(sheet.values, HEADER_SEARCH_ROWS)) for title, sheet in sheets.items()}
    filled = [title for title, rows in tops.items() if not all(is_empty(cell) for row in rows for cell in row)]
    found = [title for title in filled if any(known_names(row, options) for row in tops[title])] or filled
    if len(found) > 1:
        raise ValueError(f"{name} has data on several sheets ({', '.join(found)}). Choose with {flag('sheet')}.")
    return sheets[found[0]] if found else book.worksheets[0]


def read_workbook(path: Path, name: str, options: DataOptions) -> Table:
    openpyxl = require("openpyxl", "xlsx")

    def rows() -> Iterator[tuple[str, Any]]:
        with open_bytes(path) as stream:
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs save a wrong size, which would hide rows
            for number, cells in enumerate(_choose_sheet(book, name, options).values, 1):
                yield f"row {number}", [] if all(map(is_empty, cells)) else cells

    return from_grid(name, rows(), options, width=max((len(cells) for _, cells in rows()), default=0))
