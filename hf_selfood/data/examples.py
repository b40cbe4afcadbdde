"""Texts and label names from a table."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Union

from .columns import choose_columns, is_empty, name_key
from .labels import label_name, listing, ordered, tidy
from .options import MAX_TEXT_CHARACTERS, DataOptions, flag
from .reader import read_table
from .splits import MissingSplit
from .table import Record, Table

logger = logging.getLogger(__name__)

Text = str | tuple[str, str]
Texts = str | Iterable[Any]
"""Strings, pairs, mappings with `text`, a Dataset or a DataFrame."""
Source = Union[str, os.PathLike[str], Iterable[Any], "Examples"]  # noqa: UP007 (a name that is yet to be defined)
"""A file, a folder, a Hub data set, a Dataset, a DataFrame, or any iterable of rows."""
NOTED_COLUMNS = ("why", "suggested_label", "closest_label", "predicted_label", "is_ood")


def checked_text(item: Any, row: int) -> Text:
    """A string, or a pair given as a tuple or as a mapping with `text` and `text_pair`."""
    if isinstance(item, Mapping) and "text" in item:
        item = item["text"] if item.get("text_pair") is None else (item["text"], item["text_pair"])
    if isinstance(item, tuple) and len(item) == 2:
        return _string(item[0], row), _string(item[1], row)
    return _string(item, row)


def _string(item: Any, row: int) -> str:
    if not isinstance(item, str):
        raise TypeError(f"Row {row} is not a string but {type(item).__name__}: {item!r:.60}.")
    # Half an emoji, as cut JSON leaves it, would make the tokenizer refuse the whole batch.
    return item if item.isascii() else item.encode(errors="replace").decode()


def as_string(text: Text) -> str:
    return text if isinstance(text, str) else " | ".join(text)


def table_texts(table: Table, options: DataOptions) -> Iterator[tuple[str, Record, Text]]:
    """Each record with its place and its text. A missing text is blank."""
    return _texts(table, choose_columns(table, options, labelled=False))


def _texts(table: Table, columns: dict[str, str]) -> Iterator[tuple[str, Record, Text]]:
    first, second = columns["text_column"], columns.get("text_pair_column")

    def cell(record: Record, column: str, place: str) -> str:
        value = record.get(column)
        if not isinstance(value, str):
            if not is_empty(value) and (table.typed or isinstance(value, list | dict | bytes)):
                raise TypeError(f"{table.name}, {place}: the text is not a string but {type(value).__name__}.")
            return "" if is_empty(value) else str(value)
        if len(value) > MAX_TEXT_CHARACTERS:
            raise ValueError(
                f"{table.name}, {place}: the text is past the limit of {MAX_TEXT_CHARACTERS:,} characters."
            )
        # Files pick up stray spaces that nobody meant, and some tokenizers would read them.
        return _string(value if table.typed else value.replace("\xa0", " ").strip(), 0)

    count = 0
    for place, record in table.records:
        text, other = cell(record, first, place), cell(record, second, place) if second is not None else ""
        count += 1
        yield place, record, (text, other) if other else text
    if table.is_file:
        logger.info(
            "Read %s of %s: %s.", f"{count:,} {'row' if count == 1 else 'rows'}", table.name, _how_read(table, columns)
        )


def _how_read(table: Table, columns: dict[str, str]) -> str:
    roles = [
        f"{role.removesuffix('_column').replace('_', ' ')} from column {name if table.headerless else repr(name)}"
        for role, name in table.as_options(columns).items()
    ]
    apart = [f"{len(table.counterexamples):,} out-of-scope examples set apart"] if table.counterexamples else []
    return ", ".join([*roles, *table.notes, *apart])


@dataclass
class Examples:
    """Texts with label names. A label of None marks an OOD row.

    Attributes:
        columns: the `text_column`, `text_pair_column` and `label_column` that were read, for `DataOptions.remembering`.
        counterexamples: texts that the source lists apart, as out of scope. They are not among `texts`.
        noted: the cells of those `NOTED_COLUMNS` that the source has. They show that we wrote it.
    """

    name: str
    texts: list[Text]
    labels: list[str | None]
    class_names: list[str] | None = None
    columns: dict[str, str] = field(default_factory=dict)
    counterexamples: list[Text] = field(default_factory=list)
    noted: dict[str, list[object]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def label_names(self) -> list[str]:
        return ordered(self.labels, self.class_names)

    @property
    def are_pairs(self) -> bool:
        return all(isinstance(text, tuple) for text in self.texts)

    def where(self, keep: Iterable[object]) -> "Examples":
        """The rows at which `keep` is true."""
        rows = [row for row, kept in enumerate(keep) if kept]
        texts, labels = [self.texts[row] for row in rows], [self.labels[row] for row in rows]
        noted = {name: [cells[row] for row in rows] for name, cells in self.noted.items()}
        return replace(self, texts=texts, labels=labels, noted=noted)


def read_examples(source: Source, options: DataOptions, split: str, labelled: bool = True, **how: bool) -> Examples:
    """All rows of a source. If not `labelled`, they are OOD examples, and any label column is ignored."""
    if isinstance(source, Examples):
        return source
    table = read_table(source, options, split, labelled=labelled, **how)
    columns = choose_columns(table, options, labelled)
    rows, column = _texts(table, columns), columns.get("label_column")
    examples = Examples(table.name, [], [], table.class_names.get(column or ""), table.as_options(columns))
    examples.counterexamples = [_string(text, 0) for text in table.counterexamples]
    noted = {name_key(name): name for name in table.columns if labelled and name_key(name) in NOTED_COLUMNS}
    examples.noted = {key: [] for key in noted}
    for place, record, text in rows:
        for key, name in noted.items():
            examples.noted[key].append(record.get(name))
        examples.texts.append(text)
        where = f"{table.name}, {place}"
        examples.labels.append(label_name(record.get(column), where, examples.class_names) if column else None)
    if labelled and table.partly_labelled and (missing := examples.labels.count(None)):
        logger.warning("Skipped %d rows of %s that nobody has labelled yet.", missing, table.name)
        examples = examples.where([label is not None for label in examples.labels])
    if not examples.texts:
        raise ValueError(f"{table.name} has no rows.")
    examples.labels = tidy(examples.labels, table.name, options)
    if (
        labelled
        and table.headerless
        and [name for name, rows in Counter(examples.labels).items() if rows == 1] == examples.labels[:1]
    ):
        logger.warning(
            "%s: the first row was read as data, but no other has its label %r. If it is a header, give the columns "
            "by name, not by number.",
            table.name,
            examples.labels[0],
        )
    return examples


def read_training(source: Source, options: DataOptions) -> Examples:
    """The usable training rows. Those with blank text or no label are skipped, and counted in the log."""
    examples = read_examples(source, options, "train")
    blank = [not "".join(text).strip() for text in examples.texts]
    keep = [not empty and label is not None for empty, label in zip(blank, examples.labels, strict=True)]
    if not all(keep):
        counts = keep.count(False), len(keep), sum(blank), keep.count(False) - sum(blank)
        logger.warning("Skipped %d of %d training rows: %d with blank text, %d with no label.", *counts)
        examples = examples.where(keep)
    require_trainable(examples)
    return examples


def require_trainable(examples: Examples) -> None:
    require_classes(examples.label_names, examples.name)
    if len(examples.label_names) == len(examples) > 100:
        raise ValueError(f"{examples.name}: every row has a label of its own. Choose with {flag('label_column')}.")


def require_classes(names: list[str], source: str) -> None:
    if len(names) < 2:
        found = f"a single label, {listing(names)}" if names else "no labelled rows"
        raise ValueError(f"Training needs at least two labels, but {source} has {found}.")


def read_validation(source: Source, options: DataOptions) -> Examples | None:
    """The validation split beside the training data, if the source has splits and that is one."""
    if isinstance(source, Examples):
        return None
    try:
        return read_examples(source, options, "validation", splits_only=True)
    except MissingSplit:
        return None
