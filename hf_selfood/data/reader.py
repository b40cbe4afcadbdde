"""The one reader: any source of data in, a `Table` out."""

import csv
import lzma
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from .binary_files import read_parquet, read_workbook
from .columns import known_names
from .options import FORMATS, DataOptions
from .table import Record, Table, numbered
from .text_files import (
    DELIMITERS,
    TextFile,
    all_keys,
    as_record,
    read_delimited,
    read_json,
    read_json_lines,
    read_lines,
)

SPLITS = {"train": ("train", "training"), "validation": ("validation", "valid", "val", "dev"), "test": ("test",)}
COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")
_SUFFIXES = {f".{name}": name for name in FORMATS} | {".ndjson": "jsonl", ".tab": "tsv", ".xlsm": "xlsx"}


class MissingSplit(ValueError):
    """The source has no split of the name asked for."""


def format_of(path: Path) -> str | None:
    name = Path(path.name.lower())
    return _SUFFIXES.get(Path(name.stem).suffix if name.suffix in COMPRESSIONS else name.suffix)


def read_table(source: Any, options: DataOptions, split: str = "train", splits_only: bool = False) -> Table:
    """Read a file, `-` for stdin, a folder of splits, a Hub data set, a Dataset, a DataFrame or a list.

    Args:
        split: which to take from a source that has several. `SOURCE#SPLIT` overrides it.
        splits_only: raise `MissingSplit` unless the source has splits, with `split` among them.
    """
    name = "the data"
    if isinstance(source, str | os.PathLike):
        name, path = str(source), Path(source).expanduser()
        if "#" in name and not path.exists() and format_of(path) is None:
            if splits_only:
                raise MissingSplit(name)
            name, split = name.rsplit("#", 1)
            path, splits_only = Path(name).expanduser(), True
        if name == "-" or path.exists() and not path.is_dir():
            if splits_only:
                raise MissingSplit(f"{name} is one file, and has no split {split!r}.")
            return _read_file(path, name, options) if path.is_file() else _read_stream(path, name, options)
        if path.is_dir() and not any((path / marker).exists() for marker in ("dataset_dict.json", "state.json")):
            return _read_folder(path, options, split)
        source = _load_dataset(name, path)
    if isinstance(source, Mapping) and all(hasattr(part, "features") for part in source.values()):
        return _read_object(source[_choose_split(list(source), split, name)], name)
    if splits_only:
        raise MissingSplit(f"{name} has no split {split!r}.")
    return _read_object(source, name)


def _choose_split(present: Sequence[str], split: str, name: str) -> str:
    for wanted in SPLITS.get(split, (split,)):
        for candidate in present:
            if candidate.casefold() == wanted.casefold():
                return candidate
    raise MissingSplit(
        f"{name} has no {split} split, only: {', '.join(present) or 'none'}. Choose one as {name}#SPLIT."
    )


def _read_folder(folder: Path, options: DataOptions, split: str) -> Table:
    files: dict[str, list[Path]] = {}
    for path in sorted(folder.iterdir()):
        if format_of(path) and not path.name.startswith((".", "~$")):
            files.setdefault(re.sub(r"-\d+-of-\d+.*", "", path.name.split(".")[0]), []).append(path)
    paths = files[_choose_split(list(files), split, str(folder))]
    if len({path.name.split(".")[0] for path in paths}) < len(paths):
        raise ValueError(f"{folder} has several {split} files ({', '.join(path.name for path in paths)}). Name one.")
    table, *shards = (_read_file(path, str(path), options) for path in paths)
    table.records = chain(table.records, *(shard.records for shard in shards))
    return table


@contextmanager
def _naming_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, csv.Error, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"{name} cannot be read: {error}") from None


def _guess_format(file: TextFile, options: DataOptions) -> str:
    first = next((line.strip() for line in file if line.strip()), "")
    if re.match(r'\{\s*("|$)|\[\s*([{"]|$)', first):
        return "json"
    cells = [cell.strip('"') for cell in re.split(f"[{DELIMITERS}]", first)]
    named = known_names(cells, options) > 1 or (options.text_column or "text").casefold() in map(str.casefold, cells)
    return "csv" if named else "txt"


def _read_file(path: Path, name: str, options: DataOptions) -> Table:
    kind = options.format or format_of(path)
    if kind is None and path.suffix.lower() in (".xls", ".ods", ".numbers", ".pdf", ".docx", ".pkl"):
        raise ValueError(f"{name}: {path.suffix} files are not read. Save it as one of: {', '.join(FORMATS)}.")
    with _naming_damage(name):
        if kind in ("parquet", "xlsx"):
            table = (read_parquet if kind == "parquet" else read_workbook)(path, name, options)
        else:
            file = TextFile(path, name, options)
            if kind in (None, "txt") and not options.format:  # Excel's tab-separated files end in .txt too
                kind = _guess_format(file, options)
            if kind in ("csv", "tsv"):
                table = read_delimited(file, options, "," if kind == "csv" else "\t")
            else:
                table = {"json": read_json, "jsonl": read_json_lines, "txt": read_lines}[str(kind)](file, options)

    def guarded(records: Iterator[tuple[str, Record]]) -> Iterator[tuple[str, Record]]:
        with _naming_damage(name):
            yield from records

    table.records = guarded(table.records)
    return table


def _read_stream(path: Path, name: str, options: DataOptions) -> Table:
    """Stdin or a pipe, through a temporary file, since readers pass over their input more than once."""
    spool = tempfile.TemporaryDirectory()
    copy = Path(spool.name, "input")
    with copy.open("wb") as target:
        shutil.copyfileobj(sys.stdin.buffer if name == "-" else path.open("rb"), target)
    table = _read_file(copy, "stdin" if name == "-" else name, options)

    def then_delete(records: Iterator[tuple[str, Record]]) -> Iterator[tuple[str, Record]]:
        with spool:
            yield from records

    table.records = then_delete(table.records)
    return table


def _load_dataset(name: str, path: Path) -> Any:
    hub_id = re.fullmatch(r"(\w[\w.-]*(?:/[\w.-]+)?)(?::([\w.-]+))?", name)
    if not path.exists() and (not hub_id or format_of(path) or ("/" in name and path.parent.is_dir())):
        raise FileNotFoundError(f"{name}: no such file or folder.")
    import datasets

    if not hub_id or path.exists():
        return datasets.load_from_disk(str(path))
    try:
        return datasets.load_dataset(hub_id[1], hub_id[2])
    except (OSError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise FileNotFoundError(f"{name} is no file or folder, and did not load as a Hub data set: {cause}") from error


def _read_object(source: Any, name: str) -> Table:
    if hasattr(source, "features") and hasattr(source, "iter"):  # a Dataset
        source = source.with_format(None)
        class_names = {column: kind.names for column, kind in (source.features or {}).items() if hasattr(kind, "names")}
        rows = (
            dict(zip(batch, row, strict=True))
            for batch in source.iter(2048)
            for row in zip(*batch.values(), strict=True)
        )
        return Table(name, list(source.features or next(iter(source))), numbered(rows), class_names, typed=True)
    if hasattr(source, "to_dict") and hasattr(source, "columns"):  # a DataFrame
        source = source.rename(columns=str).astype(object)
        source = source.where(source.notna(), None).to_dict("records")
    elif isinstance(source, Mapping):
        source = [dict(zip(source, row, strict=True)) for row in zip(*source.values(), strict=True)]
    try:
        records = [as_record(item, f"{name}, row {row}") for row, item in enumerate(source)]
    except TypeError:
        raise TypeError(
            f"Expected a file, a folder, a Hub id, a Dataset or a DataFrame, got {type(source).__name__}."
        ) from None
    return Table(name, all_keys(records), numbered(records), typed=True)
