"""Readers for CSV, TSV, JSON, JSON Lines and plain lines, compressed or not."""

import csv
import io
import json
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
import fsspec

from .columns import HEADER_SEARCH_ROWS, known_names
from .options import MAX_TEXT_CHARACTERS, DataOptions, flag
from .table import Record, Table, from_grid, numbered

# Among more candidates, a short Western file is often taken for another code page. Others need `encoding`.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
DELIMITERS = ",;\t|"
NO_DELIMITER = "\x1f"


def open_bytes(path: Path, mode: str = "rb") -> Any:
    """The file, through the compression that its name ends in."""
    name = fsspec.utils.infer_compression(path.name)
    return fsspec.core.OpenFile(fsspec.filesystem("file"), str(path), mode, compression=name)


class TextFile:
    """A file's lines, which can be read more than once."""

    def __init__(self, path: Path, name: str, options: DataOptions) -> None:
        self.path, self.name = path, name
        self.encoding = options.encoding or self._encoding()

    def _encoding(self) -> str:
        sample = b""
        with open_bytes(self.path) as stream:
            while sample.isascii() and (block := stream.read(1 << 20)):
                sample = block + stream.readline(1 << 20)
            sample += stream.read(len(sample) % 2 if b"\0" in sample else 0)  # a whole number of UTF-16 units
        match = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, preemptive_behaviour=False)
        if (best := match.best()) is None:
            raise self._undecodable()
        return "utf_8_sig" if best.bom and best.encoding == "utf_8" else best.encoding

    def _undecodable(self) -> ValueError:
        return ValueError(f"{self.name} is not text in the expected encoding. Name it with {flag('encoding')}.")

    def __iter__(self) -> Iterator[str]:
        with open_bytes(self.path) as stream:
            try:
                lines = io.TextIOWrapper(stream, self.encoding, newline="")
                yield lines.readline().removeprefix("\ufeff")
                yield from lines
            except (UnicodeError, LookupError):
                raise self._undecodable() from None


def _delimiter(top: list[str], options: DataOptions, preferred: str) -> str:
    """The separator under which the first lines name the most columns and, after that, split most evenly."""

    def merit(delimiter: str) -> tuple[int, float, bool]:
        rows = [row for row in csv.reader(top, delimiter=delimiter) if row] or [[]]
        width, count = Counter(map(len, rows)).most_common(1)[0]
        header = max(rows[:10], key=lambda row: (known_names(row, options), len(row)))
        return (
            known_names(header, options),
            count / len(rows) * (min(width, len(header)) > 1),
            delimiter == NO_DELIMITER,
        )

    return max((preferred, *DELIMITERS, NO_DELIMITER), key=merit)


def read_delimited(file: TextFile, options: DataOptions, preferred: str = ",") -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_CHARACTERS + 1))
    delimiter = _delimiter(list(islice(filter(str.strip, file), 4 * HEADER_SEARCH_ROWS)), options, preferred)

    def rows(quoting: Any) -> Iterator[tuple[str, list[str]]]:
        spaced = delimiter not in ("\t", NO_DELIMITER) and any(f'{delimiter} "' in line for line in islice(file, 1))
        reader = csv.reader(file, delimiter=delimiter, quoting=quoting, strict=True, skipinitialspace=spaced)
        line = 1
        try:
            for cells in reader:
                yield f"line {line}", cells
                line = reader.line_num + 1
        except csv.Error as error:
            cause = (
                f"a text is longer than the limit of {MAX_TEXT_CHARACTERS:,} characters"
                if "field limit" in str(error)
                else "a double quote is not closed, or is not doubled inside a quoted text"
            )
            raise ValueError(f"{file.name}, line {line}: {cause}.") from None

    quoting: Any = csv.QUOTE_MINIMAL
    if delimiter == "\t":
        try:
            deque(rows(quoting), 0)
        except ValueError:
            quoting = csv.QUOTE_NONE  # spreadsheets quote their TSV; most programs write quotes as they are
    table = from_grid(file.name, rows(quoting), options)
    table.delimiter = delimiter if delimiter in ",;" else ","
    table.is_utf8 = file.encoding == "utf_8"
    return table


def read_lines(file: TextFile, options: DataOptions) -> Table:
    """One text a line. Blank lines are rows too, so that output lines up with input."""
    return Table(file.name, ["text"], numbered(({"text": line.rstrip("\r\n")} for line in file if line), "line", 1))


def _parse(text: str, where: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = f" at line {error.lineno}" if error.lineno > 1 and text.count("\n") > 1 else ""
        raise ValueError(f"{where} is not valid JSON{line}: {error.msg}.") from None
    except RecursionError:
        raise ValueError(f"{where} is nested too deeply to read.") from None


def as_record(item: Any, where: str) -> Record:
    if isinstance(item, str):
        return {"text": item}
    if not isinstance(item, dict):
        raise ValueError(f"{where}: expected an object or a string, got {type(item).__name__}.")
    return item


def all_keys(records: Iterable[Record]) -> list[str]:
    return list({key: None for record in records for key in record})


def read_json_lines(file: TextFile, options: DataOptions) -> Table:
    if next(filter(str.strip, file), "").lstrip().startswith("["):  # one JSON array under this name
        return read_json(file, options)

    def records() -> Iterator[tuple[str, Record]]:
        for number, line in enumerate(file, 1):
            if line.strip():
                where = f"{file.name}, line {number}"
                yield f"line {number}", as_record(_parse(line, where), where)

    return Table(file.name, all_keys(record for _, record in records()), records())


def read_json(file: TextFile, options: DataOptions) -> Table:
    """A list of records, an object that holds one, an object of columns, or JSON Lines under this name."""
    top = [line.strip() for line in islice(filter(str.strip, file), 2)]
    if len(top) == 2 and top[0].startswith("{") and top[0].endswith("}") and top[1].startswith("{"):
        return read_json_lines(file, options)
    items = _parse("".join(file), file.name)
    if isinstance(items, dict):
        lists = {key: value for key, value in items.items() if isinstance(value, list)}
        nested = [value for value in lists.values() if value and isinstance(value[0], dict)]
        if len(nested) > 1:
            raise ValueError(f"{file.name} holds several lists ({', '.join(lists)}). Save each to a file of its own.")
        if nested:
            items = nested[0]
        elif lists and len(lists) == len(items) and len({len(value) for value in lists.values()}) == 1:
            items = [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    items = items if isinstance(items, list) else [items]
    records = [as_record(item, f"{file.name}, item {number}") for number, item in enumerate(items, 1)]
    return Table(file.name, all_keys(records), numbered(records, "item", 1))
