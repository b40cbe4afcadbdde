"""The form in which every source of data is read."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TypeVar

T = TypeVar("T")
Record = dict[str, Any]
CHUNK_ROWS = 2048
CHUNK_CHARACTERS = 1_000_000


def in_chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def in_text_chunks(items: Iterable[T], length: Callable[[T], int]) -> Iterator[list[T]]:
    """Chunks that end at `CHUNK_ROWS` items, or with the item that brings them to `CHUNK_CHARACTERS`.

    Args:
        items: taken one at a time, and never ahead of the chunk that is yielded.
        length: how many characters an item holds.
    """
    chunk: list[T] = []
    characters = 0
    for item in items:
        chunk.append(item)
        characters += length(item)
        if len(chunk) == CHUNK_ROWS or characters >= CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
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
        fixed: whether the format itself says what is text and what is label, which leaves no column to choose.
        headerless: whether the columns have only numbers. They are then called `column_1`, `column_2` and so on.
        evident: for a headerless table, the column of each role that its cells make plain.
        partly_labelled: whether a row with no label still waits for one, and so is not OOD.
        counterexamples: texts that the source lists apart from its rows, as out of scope.
        is_file, notes: whether to tell the user how it was read, and what to tell besides the columns.
    """

    name: str
    columns: list[str]
    records: Iterator[tuple[str, Record]]
    class_names: dict[str, list[str]] = field(default_factory=dict)
    typed: bool = False
    delimiter: str = ","
    is_utf8: bool = True
    types: dict[str, Any] = field(default_factory=dict)
    fixed: bool = False
    headerless: bool = False
    evident: dict[str, str] = field(default_factory=dict)
    partly_labelled: bool = False
    counterexamples: list[str] = field(default_factory=list)
    is_file: bool = False
    notes: list[str] = field(default_factory=list)

    def as_options(self, columns: dict[str, str]) -> dict[str, str]:
        """The column of each role, as a user would give it."""
        if self.fixed:
            return {}
        return {role: name.removeprefix("column_") if self.headerless else name for role, name in columns.items()}


def numbered(records: Iterable[T], unit: str = "row", start: int = 0) -> Iterator[tuple[str, T]]:
    return ((f"{unit} {number}", record) for number, record in enumerate(records, start))


def all_keys(records: Iterable[Record]) -> list[str]:
    return list({key: None for record in records for key in record})


def labelled_table(name: str, rows: Iterable[tuple[str, Any, Any]], layout: str) -> Table:
    """The table of a format that has no columns of its own, from each row's place, text and label."""
    records = ((place, {"text": text, "label": label}) for place, text, label in rows)
    return Table(name, ["text", "label"], records, fixed=True, notes=[layout])
