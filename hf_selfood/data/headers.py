"""What the first rows of a table show: titles, the header, and which columns hold texts or labels."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from .columns import NAMES, chosen_name, is_column_number, is_empty, name_key, named_roles, surely_names_text
from .options import DataOptions, flag

Cells = Sequence[Any]
_TITLE_ROWS = 10  # how many rows as wide as the table may stand above its header
_COMMON_NAMES = {"id", "index", "date", "time", "source", "channel", "subject", "title", "name", "user"}.union(
    *NAMES.values()
)
_NUMBER = re.compile(r"[+-]?\d[\d\s.,:/-]*")
_TWO_WORDS = re.compile(r"[^\W\d_][,.!?]? [^\W\d_]|[\u0e00-\u0eff\u3040-\u9fff]{5}")  # some scripts have no spaces


def filled(cells: Iterable[Any]) -> list[str]:
    return [str(cell)[:1000].strip() for cell in cells if not is_empty(cell)]


def _column(rows: Iterable[Cells], position: int) -> list[str]:
    return filled(row[position] for row in rows if position < len(row))


def is_sentence(cell: str) -> bool:
    return len(cell.split()) > 2 or cell.endswith(("?", "!", "？", "。"))


def _holds_texts(column: list[str]) -> bool:
    wordy = sum(bool(_TWO_WORDS.search(cell)) for cell in column)
    return 3 * wordy > len(column) and 2 * len(set(column)) > len(column)


def holds_labels(column: list[str]) -> bool:
    return len(column) > 3 and 2 * len(set(column)) <= len(column)


def _only_names(cells: Cells, options: DataOptions) -> bool:
    return set(map(name_key, filled(cells))) <= _COMMON_NAMES | {chosen_name(role, options) for role in NAMES}


def _resembles_data(cells: Cells, below: Sequence[Cells]) -> bool:
    """Whether a cell comes again in its column, as labels do, or is a number above numbers."""
    below = [row for row in below if filled(row) != filled(cells)]  # joined files repeat their header
    for position, cell in enumerate(cells):
        for value in filled([cell]):
            column = _column(below, position)
            if value in column or (column and all(map(_NUMBER.fullmatch, [value, *column]))):
                return True
    return False


def _named_text_columns(cells: Cells, below: Sequence[Cells], options: DataOptions) -> list[list[str]]:
    named = [position for position, cell in enumerate(cells) if "text_column" in named_roles([cell], options)]
    return [_column(below, position) for position in named]


def _heads_texts(cells: Cells, below: Sequence[Cells], options: DataOptions) -> bool:
    """Whether a name for texts stands above texts."""
    return any(map(_holds_texts, _named_text_columns(cells, below, options)))


def _heads_labels(cells: Cells, below: Sequence[Cells], options: DataOptions) -> bool:
    """Whether the texts stand elsewhere than under a name such as `question`, which may then be a label."""
    named = _named_text_columns(cells, below, options)
    if not named or any(_TWO_WORDS.search(cell) for column in named for cell in column):
        return False
    return any(_holds_texts(_column(below, position)) for position in range(len(cells)))


class TopRows:
    """A table's first rows, which decide where its header is."""

    def __init__(self, name: str, rows: Sequence[tuple[str, Cells]], options: DataOptions) -> None:
        self.name, self.options = name, options
        self.places, self.rows = [place for place, _ in rows], [cells for _, cells in rows]
        self.widths = [len(filled(cells)) for cells in self.rows]
        usual = Counter(width for width in self.widths[::-1] if width).most_common(1)[0][0]
        self.full = next(index for index, width in enumerate(self.widths) if width >= usual)
        self.searched = range(min(len(rows), self.full + _TITLE_ROWS))

    def header(self, names_optional: bool) -> int | None:
        """The index of the header, or None if there is none."""
        given = [column for role in NAMES if (column := self.options.given(role))]
        if self._is_numbering(self.rows[self.full]):
            return self.full
        if any(map(is_column_number, given)):
            return next((index for index in self.searched if self._is_sure(index)), None)
        if self.options.text_column is not None:
            key = name_key(self.options.text_column)
            named = [index for index in self.searched if key in map(name_key, filled(self.rows[index]))]
            if named:  # a title may be the column's name too
                return next((index for index in named if index >= self.full), named[-1])
        sure = next((index for index in self.searched if self._is_sure(index)), None)
        return sure if sure is not None or names_optional else self._unsure_header()

    @staticmethod
    def _is_numbering(cells: Cells) -> bool:
        """pandas heads unnamed columns with 0, 1, 2."""
        values = filled(cells)
        return len(values) > 1 and values == [str(number) for number in range(len(values))]

    def _is_sure(self, index: int) -> bool:
        cells, below, options = self.rows[index], self.rows[index + 1 :], self.options
        roles, only_names = named_roles(cells, options), _only_names(cells, options)
        if not roles or (self.widths[index] == 1 and index < self.full and not surely_names_text(cells, options)):
            return False
        if index <= self.full:
            if len(roles) > 1 or (only_names and surely_names_text(cells, options)):
                return True
            if _resembles_data(cells, below):  # as `text,spam` does above a column of `spam` and `ham`
                return surely_names_text(cells, options) and _heads_texts(cells, below, options)
            if surely_names_text(cells, options):
                return only_names or not _heads_labels(cells, below, options)
            return only_names and not any(len(named_roles(row, options)) > 1 for row in self._headings(index))
        # Rows as wide as the table stand above this one, and would be lost if they were data.
        if index not in self._heading_indices(self.full):
            return False
        if not self.widths[index - 1] and (len(roles) > 1 or only_names):
            return True
        if len(roles) > 1:
            return only_names or not (named_roles(self.rows[self.full], options) or _resembles_data(cells, below))
        return only_names and self.widths[index] > 1 and not _resembles_data(self.rows[self.full], below)

    def _heading_indices(self, after: int) -> list[int]:
        """The later rows that name the text column and hold no number or sentence."""
        return [
            index
            for index in self.searched[after + 1 :]
            if "text_column" in named_roles(self.rows[index], self.options)
            and not any(_NUMBER.fullmatch(cell) or is_sentence(cell) for cell in filled(self.rows[index]))
        ]

    def _headings(self, after: int) -> list[Cells]:
        return [self.rows[index] for index in self._heading_indices(after)]

    def _unsure_header(self) -> int | None:
        options = self.options
        index, full = self.full, self.rows[self.full]
        # With unnamed columns, the header is narrower than the first full row, which then holds data.
        if any(_NUMBER.fullmatch(cell) for cell in filled(full)) or _resembles_data(full, self.rows[index + 1 :]):
            index = next((at for at in reversed(range(self.full)) if self._is_narrow_header(at)), self.full)
        cells, below = self.rows[index], self.rows[index + 1 :]
        roles, has_sentence = named_roles(cells, options), any(map(is_sentence, filled(cells)))
        heads_texts = _heads_texts(cells, below, options)
        if _resembles_data(cells, below):
            if heads_texts:
                raise self._doubt(index)
            if index and not any(map(is_sentence, filled(self.rows[0]))):  # a title, or a header of unknown names
                raise self._doubt(0)
            return None
        for later in self._heading_indices(index):
            if surely_names_text(self.rows[later], options) or len(named_roles(self.rows[later], options)) > 1:
                raise self._doubt(later)
        doubtful = (has_sentence and not heads_texts) or _heads_labels(cells, below, options)
        if is_column_number(options.remembered("text_column")) and (doubtful or not roles):
            return None
        if len(cells) == 1 and not roles:
            if has_sentence:
                return None
            raise self._doubt(index)
        if "text_column" in roles and doubtful:
            raise self._doubt(index)
        return index

    def _is_narrow_header(self, index: int) -> bool:
        cells = self.rows[index]
        named = self.widths[index] > 1 and "text_column" in named_roles(cells, self.options)
        return named or _heads_texts(cells, self.rows[index + 1 :], self.options)

    def _doubt(self, index: int) -> ValueError:
        return ValueError(
            f"{self.name}, {self.places[index]}: {', '.join(filled(self.rows[index]))!r:.100} could be a header or "
            f"data. Give the text column's name with {flag('text_column')}, or its number if there is no header."
        )


def evident_columns(rows: Sequence[Cells], width: int) -> dict[str, str]:
    """The roles that only one column of a headerless table could have."""
    columns = {f"column_{position + 1}": cells for position in range(width) if (cells := _column(rows, position))}
    words = {name: cells for name, cells in columns.items() if not all(map(_NUMBER.fullmatch, cells))}
    labels = [name for name, cells in columns.items() if holds_labels(cells)]
    texts = [name for name, cells in words.items() if _holds_texts(cells)]
    if not texts and len(columns) == 2:
        texts = [name for name in words if name not in labels]
    found = {"text_column": texts, "label_column": labels if len(columns) <= 3 else []}
    if len(columns) == 2 and len(texts) == 1 and not labels:  # too few rows for labels to repeat much
        found["label_column"] = [name for name, cells in words.items() if name not in texts]
    return {role: names[0] for role, names in found.items() if len(names) == 1}
