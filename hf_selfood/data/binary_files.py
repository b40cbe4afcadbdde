"""Readers for Parquet and xlsx."""

import json
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any
from xml.etree.ElementTree import ParseError

from ..extras import require
from .columns import is_empty, named_roles, surely_names_text
from .grids import TOP_ROWS, from_grid
from .headers import Cells
from .options import MAX_WHOLE_FILE_BYTES, DataOptions, flag
from .table import Record, Table, numbered
from .text_files import File, reading

_PARQUET_BATCH_ROWS = 32  # the metadata does not tell how long the longest texts are


def read_parquet(path: File, name: str) -> Table:
    import pyarrow.parquet

    with reading(path) as stream:
        try:
            schema = pyarrow.parquet.read_schema(stream)
        except pyarrow.ArrowInvalid as error:
            raise ValueError(f"{name} cannot be read: {error}") from None

    def records() -> Iterator[Record]:
        with reading(path) as stream:
            for batch in pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False).iter_batches(
                _PARQUET_BATCH_ROWS, use_threads=False
            ):
                yield from batch.to_pylist()

    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    class_names = {column: kind["names"] for column, kind in features.items() if "names" in kind}
    types = dict(zip(schema.names, schema.types, strict=True))
    return Table(name, schema.names, numbered(records(), "row", 1), class_names, types=types)


def _rows(sheet: Any) -> Iterator[list[Any]]:
    """Each row's cells up to its last value. Formatting alone can make a row thousands of cells wide."""
    sheet.reset_dimensions()  # some programs save a wrong size, which would hide rows
    for cells in sheet.values:
        values = len(cells) - cells.count(None)
        filled = islice((position for position, cell in enumerate(cells, 1) if cell is not None), values)
        yield list(cells[: max(filled, default=0)])


def _choose_sheet(book: Any, name: str, options: DataOptions) -> str:
    titles = [sheet.title for sheet in book.worksheets]
    if options.sheet is not None:
        if options.sheet not in titles:
            raise ValueError(f"{name} has no sheet {options.sheet!r}. Its sheets are: {', '.join(titles)}.")
        return options.sheet
    tops: dict[str, list[Cells]] = {}
    for title in titles:
        rows = ([str(cell)[:100] for cell in row if not is_empty(cell)] for row in _rows(book[title]))
        if top := list(islice(filter(None, rows), TOP_ROWS)):
            tops[title] = list(top)
    if len(tops) < 2:
        return next(iter(tops), titles[0])
    named = [title for title, top in tops.items() if any(named_roles(row, options) for row in top[:10])]
    if len(named) == 1:
        chosen = tops[named[0]]
        # A legend has names such as `category` and `description` too, so the others must be mere notes.
        others = [rows for title, rows in tops.items() if title != named[0]]
        only_notes = all(len(rows) < len(chosen) and sum(len(row) > 1 for row in rows) < 2 for rows in others)
        if only_notes or (surely_names_text(chosen[0], options) and all(len(rows) < len(chosen) for rows in others)):
            return named[0]
    raise ValueError(f"{name} has data on several sheets ({', '.join(tops)}). Choose with {flag('sheet')}.")


def read_workbook(path: File, name: str, options: DataOptions) -> Table:
    openpyxl = require("openpyxl", "xlsx")

    def open_book(stream: Any) -> Any:
        return openpyxl.load_workbook(stream, read_only=True, data_only=True)

    with reading(path) as stream:
        if sum(member.file_size for member in zipfile.ZipFile(stream).infolist()) > MAX_WHOLE_FILE_BYTES:
            raise ValueError(
                f"{name} unpacks to more than the limit of {MAX_WHOLE_FILE_BYTES:,} bytes. Save it as CSV."
            )
        try:
            book = open_book(stream)
            title = _choose_sheet(book, name, options)
            used = {position for row in _rows(book[title]) for position, cell in enumerate(row) if not is_empty(cell)}
        except (KeyError, ParseError) as error:
            raise ValueError(f"{name} cannot be read as a workbook: {error}") from None

    def rows() -> Iterator[tuple[str, Cells]]:
        width = max(used, default=0) + 1
        with reading(path) as stream:
            yield from numbered((row[:width] for row in _rows(open_book(stream)[title])), "row", 1)

    table = from_grid(name, rows(), options, sorted(used))
    if len(book.worksheets) > 1:
        table.notes.append(f"sheet {title!r}")
    return table
