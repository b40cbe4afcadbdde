"""The form in which every source of data is read."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, TypeVar

from .columns import HEADER_SEARCH_ROWS, column_names, header_index, is_empty
from .options import DataOptions

T = TypeVar("T")
Record = dict[str, Any]
CHUNK_ROWS = 2048


def in_chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


@dataclass
class Table:
    """A stream of records, to be read once.

    Attributes:
        name: what to call the source in messages.
        records: each with the place that messages give for it, such as "line 7".
        class_names: for each `ClassLabel` column, its names.
        typed: whether cells have the types that the user chose. If not, a number in the text column is text.
        delimiter, is_utf8: how a CSV was saved, so that output can be saved to open the same way.
        types: Arrow types of the columns, where the source has them.
    """

    name: str
    columns: list[str]
    records: Iterator[tuple[str, Record]]
    class_names: dict[str, list[str]] = field(default_factory=dict)
    typed: bool = False
    delimiter: str = ","
    is_utf8: bool = True
    types: dict[str, Any] = field(default_factory=dict)


def numbered(records: Iterable[Record], unit: str = "row", start: int = 0) -> Iterator[tuple[str, Record]]:
    return ((f"{unit} {number}", record) for number, record in enumerate(records, start))


def from_grid(name: str, rows: Iterator[tuple[str, Sequence[Any]]], options: DataOptions, width: int = 0) -> Table:
    """A table from rows of cells, some of which may be empty or stand above the header."""
    for first in rows:
        if not all(map(is_empty, first[1])):
            break
    else:
        raise ValueError(f"{name} is empty.")
    top = [first, *islice(rows, HEADER_SEARCH_ROWS)]
    start = header_index([cells for _, cells in top], options)
    header = list(top[start][1])
    header += [None] * (width - len(header))
    columns = column_names(header)

    def records() -> Iterator[tuple[str, Record]]:
        for place, cells in chain(top[start + 1 :], rows):
            if all(map(is_empty, cells)) and not len(cells) == len(columns) == 1:
                continue
            if not all(map(is_empty, cells[len(columns) :])):
                raise ValueError(
                    f"{name}, {place}: {len(cells)} cells, but the header has {len(columns)}. "
                    "A text that holds the separator needs double quotes around it."
                )
            yield place, dict(zip(columns, chain(cells, [None] * len(columns)), strict=False))

    return Table(name, columns, records())
