"""One file: telling its format, and handing it to that format's reader."""

import csv
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .binary_files import read_parquet, read_workbook
from .delimited import is_delimited, read_delimited
from .json_files import load_yaml, read_json
from .layouts import from_document
from .options import FORMATS, DataOptions, flag
from .splits import Split
from .table import Record, Table
from .text_files import COMPRESSIONS, FASTTEXT_LABEL, File, TextFile, read_fasttext, read_lines

_SUFFIXES = {f".{name}": name for name in FORMATS}
_SUFFIXES |= {".ndjson": "jsonl", ".tab": "tsv", ".xlsm": "xlsx", ".yml": "yaml"}
_NOT_READ = {
    ".xls",
    ".ods",
    ".numbers",
    ".pdf",
    ".doc",
    ".docx",
    ".rtf",
    ".pkl",
    ".xml",
    ".html",
    ".arff",
    ".tar",
    ".tgz",
}
RASA_NLU = re.compile(r"^[\"']?nlu[\"']? *:[ \t]*(?:#.*)?\r?$", re.MULTILINE)
_JSON = re.compile(r'\s*+(?:\{\s*+(?:"|$)|\[\s*+(?:[{"]|\[\s*+["\d]|$))')
_FASTTEXT_START = re.compile(r"__label__[^\s,;|]+\s")
_MARKUP = re.compile(r"\s*+(?:<\?xml|<!doctype|<html|\{\\rtf|#+ *intent:)", re.IGNORECASE)


def _suffix(path: File) -> str:
    """The suffix before that of any compression."""
    name = Path(path.name.lower())
    return Path(name.stem).suffix if name.suffix in (*COMPRESSIONS, ".zip") else name.suffix


def format_of(path: File) -> str | None:
    return _SUFFIXES.get(_suffix(path))


@contextmanager
def naming_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, NotImplementedError, csv.Error, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"{name} cannot be read: {error}") from None


def guarded(table: Table) -> Table:
    """The table, with damage that shows only in later rows reported as it is in the first."""

    def records(unguarded: Iterator[tuple[str, Record]]) -> Iterator[tuple[str, Record]]:
        with naming_damage(table.name):
            yield from unguarded

    table.records, table.is_file = records(table.records), True
    return table


def guess_format(file: TextFile, options: DataOptions) -> str:
    """The format of a text file whose name does not tell it. Tables and fastText lines are saved as .txt too."""
    start = file.start()
    if _JSON.match(start):
        return "json"
    if RASA_NLU.search(start):
        return "yaml"
    if _MARKUP.match(start):
        raise ValueError(
            f"{file.name} holds markup that is not read. Save it as one of: {', '.join(FORMATS)}. "
            f"If each line is one text, use {flag('format', 'txt')}."
        )
    if _is_fasttext(start):
        return "fasttext"
    return "csv" if is_delimited(start, options) else "txt"


def _is_fasttext(start: str) -> bool:
    return any(map(FASTTEXT_LABEL.search, start.lstrip().split("\n", 10)[:10]))


def read_file(path: File, name: str, options: DataOptions, split: Split, kind: str | None = None) -> Table:
    """The table in a file. `kind` is its format if neither the options nor its name give one."""
    kind = options.format or format_of(path) or kind
    if kind is None and _suffix(path) in _NOT_READ:
        raise ValueError(f"{name}: {_suffix(path)} files are not read. Save it as one of: {', '.join(FORMATS)}.")
    if kind not in (None, "txt", "json", "jsonl", "yaml"):
        split.allow_whole(name)
    if kind == "parquet":
        return read_parquet(path, name)
    if kind == "xlsx":
        return read_workbook(path, name, options)
    file = TextFile(path, name, options)
    if not options.format and kind in (None, "txt"):
        kind = guess_format(file, options)
    elif not options.format and kind in ("csv", "tsv") and _FASTTEXT_START.match(file.start()):
        kind = "fasttext"
    table = _read_text(file, str(kind), options, split)
    if not options.encoding and not file.encoding.startswith("utf"):
        table.notes.append("decoded as Windows-1252")
    return table


def _read_text(file: TextFile, kind: str, options: DataOptions, split: Split) -> Table:
    if kind in ("json", "jsonl"):
        return read_json(file, options, split, named_lines=kind == "jsonl")
    if kind == "yaml":
        if not isinstance(document := load_yaml(file), dict | list):
            raise ValueError(f"{file.name} holds no list of examples.")
        return from_document(document, file.name, options, split)
    split.allow_whole(file.name)
    if kind in ("csv", "tsv"):
        return read_delimited(file, options, "," if kind == "csv" else "\t")
    return read_fasttext(file) if kind == "fasttext" else read_lines(file)
