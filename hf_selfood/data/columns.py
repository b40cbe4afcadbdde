"""Finding the header row, and the columns that hold the text and the label."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from .options import DataOptions, flag

# For each role, the column's own name and then the names that commonly stand for it.
NAMES = {
    "text_column": (
        *("text", "texts", "sentence", "sentence1", "utterance", "query", "question", "question1", "message"),
        *("content", "review", "body", "description", "comment", "premise", "document", "tweet"),
    ),
    "text_pair_column": ("text_pair", "sentence2", "question2", "hypothesis"),
    "label_column": ("label", "labels", "intent", "category", "class", "topic", "target", "sentiment", "tag"),
}
HEADER_SEARCH_ROWS = 50


def is_empty(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip()) or (isinstance(cell, float) and cell != cell)


def _key(name: Any) -> str:
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


def known_names(cells: Sequence[Any], options: DataOptions) -> int:
    """How many roles the cells name."""
    keys = {_key(cell) for cell in cells if cell is not None}
    return sum(bool(keys & {*names, _key(getattr(options, role) or names[0])}) for role, names in NAMES.items())


def header_index(rows: Sequence[Sequence[Any]], options: DataOptions) -> int:
    """Which of a file's first rows is its header, past any title: the first that names the text column or is full."""
    widths = [sum(not is_empty(cell) for cell in row) for row in rows]
    usual = Counter(width for width in widths[::-1] if width).most_common(1)[0][0]
    full = next(index for index, width in enumerate(widths) if width >= usual)
    # A title may be as wide as the table, so look a little further for a row that names its columns.
    # It takes more than one name to believe a later row, since a label may be called "question" too.
    named = [known_names(row, options) for row in rows[: full + 10]]
    best = max(range(len(named)), key=lambda index: (named[index], widths[index] >= usual))
    as_given = {"text", _key(options.text_column or "text")} & {_key(cell) for cell in rows[best]}
    return best if named[best] > 1 or as_given or (named[best] and best <= full and widths[best] > 1) else full


def column_names(header: Sequence[Any]) -> list[str]:
    """Distinct names for a header's cells."""
    names: dict[str, None] = {}
    for position, cell in enumerate(header, 1):
        name = f"column_{position}" if is_empty(cell) else str(cell)
        while name in names:
            name += " "  # still the same name to `find_column`, which reports the ambiguity
        names[name] = None
    return list(names)


def find_column(columns: Sequence[str], role: str, options: DataOptions, source: str, required: bool) -> str | None:
    """The column for a role in `NAMES`. Letter case and outer spaces do not matter."""
    given, listed = getattr(options, role), ", ".join(map(repr, columns[:30]))
    if given in columns:
        return given
    taken = {_key(name) for other in NAMES if other != role and (name := getattr(options, other))}
    for names in [[_key(given)]] if given else [NAMES[role][:1], NAMES[role][1:]]:
        found = [column for column in columns if _key(column) in names and _key(column) not in taken]
        if len(found) == 1:
            return found[0]
        if found:
            raise ValueError(
                f"{source}: {' and '.join(map(repr, found))} could each be the {NAMES[role][0]} column. "
                f"Choose with {flag(role)}."
            )
    if not required:
        return None
    if given:
        raise ValueError(f"{source} has no column {given!r}. Its columns are: {listed}.")
    raise ValueError(f"{source} has no obvious {NAMES[role][0]} column among {listed}. Name it with {flag(role)}.")
