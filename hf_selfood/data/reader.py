"""The one reader: any source of data in, a `Table` out."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from .files import format_of, guarded, naming_damage, read_file
from .folders import files_under, has_splits, parts_of, read_path
from .objects import load_dataset, read_object
from .options import DataOptions
from .splits import MissingSplit, Split, standard_split
from .table import Record, Table

__all__ = ["MissingSplit", "format_of", "input_files", "read_table"]


def _locate(source: str | os.PathLike[str]) -> tuple[str, Path, str | None]:
    """A source's name, its path, and the split that follows a `#`."""
    name, path = str(source), Path(source).expanduser()
    before, _, split = name.rpartition("#")
    if before and not path.exists() and (format_of(path) is None or Path(before).expanduser().exists()):
        return before, Path(before).expanduser(), split
    return name, path, None


def _is_saved_dataset(path: Path) -> bool:
    return any((path / marker).exists() for marker in ("dataset_dict.json", "state.json"))


def read_table(
    source: Any, options: DataOptions, split: str = "train", splits_only: bool = False, labelled: bool = False
) -> Table:
    """Read any source of data.

    Args:
        source: a file, `-` for stdin, a folder, a Hub data set, a Dataset, a DataFrame, or any iterable of rows.
        options: what settles an ambiguous file.
        split: which to take from a source that has several. `SOURCE#SPLIT` overrides it.
        splits_only: raise `MissingSplit` unless the source has splits, with `split` among them.
        labelled: whether a Python tuple of two is a text with its label. If not, it is a pair of texts.
    """
    wanted = Split(split, splits_only)
    if not isinstance(source, str | os.PathLike):
        return read_object(source, "the data", wanted, labelled)
    name, path, named_split = _locate(source)
    if named_split is not None:
        wanted.allow_whole(str(source))
        wanted = Split(named_split, required=True)
    if name != "-" and (not path.exists() or _is_saved_dataset(path)):
        table = read_object(load_dataset(name, path), name, wanted, labelled)
        table.is_file = True
        return table
    with naming_damage(name):
        if name != "-" and (path.is_file() or path.is_dir()):
            return guarded(read_path(path, name, options, wanted))
        if splits_only:  # a stream can be read only once, and that is for its main split
            wanted.allow_whole(name)
        return guarded(_read_stream(path, name, options, wanted))


def input_files(source: str | os.PathLike[str]) -> list[Path]:
    """Every local file that reading a source could open, for any of its splits.

    Args:
        source: a file or a folder, perhaps with `~` or `#SPLIT`. Stdin and a Hub data set have no files.
    """
    name, path, named_split = _locate(source)
    if name == "-" or not path.exists():
        return []
    if not path.is_dir():
        return [path]
    parts = parts_of(path)
    if _is_saved_dataset(path) or not has_splits(parts):
        return [Path(str(file)) for file in files_under(path)]
    named = Split(named_split).find(parts) if named_split else None
    entries = (entry for part in parts if standard_split(part) or part == named for entry in parts[part])
    return [Path(str(file)) for entry in entries for file in files_under(entry)]


def _read_stream(path: Path, name: str, options: DataOptions, split: Split) -> Table:
    """Stdin or a pipe, through a temporary file, since readers pass over their input more than once."""
    spool = tempfile.TemporaryDirectory()
    copy = Path(spool.name, "input" if name == "-" else path.name)
    with copy.open("wb") as target, nullcontext(sys.stdin.buffer) if name == "-" else path.open("rb") as stream:
        shutil.copyfileobj(stream, target)
    table = read_file(copy, "stdin" if name == "-" else name, options, split)

    def then_delete(records: Iterator[tuple[str, Record]]) -> Iterator[tuple[str, Record]]:
        with spool:
            yield from records

    table.records = then_delete(table.records)
    return table
