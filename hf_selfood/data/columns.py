"""Finding the columns that hold the text and the label."""

import re
from collections.abc import Iterable
from typing import Any

from .options import DataOptions, flag
from .table import Table

# For each role, the column's own name and then the names that commonly stand for it.
NAMES = {
    "text_column": (
        *("text", "texts", "sentence", "sentence1", "utterance", "query", "question", "question1", "message"),
        *("content", "review", "body", "description", "comment", "premise", "document", "tweet"),
    ),
    "text_pair_column": ("text_pair", "sentence2", "question2", "hypothesis"),
    "label_column": ("label", "labels", "intent", "category", "class", "topic", "target", "sentiment", "tag"),
}
# These say nothing of what kind of text or label a column holds. A detector fitted on one takes any name of `NAMES`.
_NEUTRAL = {"text", "texts", "sentence", "utterance", "query", "label", "labels", "intent", *NAMES["text_pair_column"]}


class NoColumn(ValueError):
    """A table lacks a column that is needed."""


def is_empty(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip()) or (isinstance(cell, float) and cell != cell)


def name_key(name: object) -> str:
    """The same for names that differ only by letter case, spaces, hyphens or underscores."""
    return re.sub(r"[\s_-]+", "_", str(name)[:1000].strip().casefold())


def is_column_number(column: str | None) -> bool:
    return column is not None and column.isdecimal()


def chosen_name(role: str, options: DataOptions) -> str | None:
    """The key of the name that the user gave for a role, now or in training."""
    column = options.given(role) or options.remembered(role)
    return None if column is None or is_column_number(column) else name_key(column)


def named_roles(cells: Iterable[object], options: DataOptions) -> set[str]:
    """The roles for which the cells hold a name."""
    keys = {name_key(cell) for cell in cells if isinstance(cell, str)}
    return {role for role, names in NAMES.items() if keys & {*names, chosen_name(role, options)}}


def surely_names_text(cells: Iterable[object], options: DataOptions) -> bool:
    """Whether a cell is `text` itself, or the name that the user chose."""
    return any(name_key(cell) in ("text", chosen_name("text_column", options)) for cell in cells)


def choose_columns(table: Table, options: DataOptions, labelled: bool) -> dict[str, str]:
    """The column for each role in `NAMES` that the table fills. A flag comes first, then what training read."""
    if not table.columns:
        raise ValueError(f"{table.name} is empty.")
    roles = [role for role in NAMES if labelled or role != "label_column"]
    # Flags serve every file of a command, so those meant for the others must not stop a plain list of texts.
    if table.fixed or table.columns == ["text"] or (table.headerless and len(table.columns) == 1):
        if labelled and "label" not in table.columns:
            raise NoColumn(f"{table.name} has texts but no labels. It needs a label column beside its text column.")
        own = {role: NAMES[role][0] for role in roles if NAMES[role][0] in table.columns}
        return own or {"text_column": table.columns[0]}
    chosen = {role: _given(table, role, column) for role in roles if (column := options.given(role))}
    if len(set(chosen.values())) < len(chosen):
        raise ValueError(f"{table.name}: one column cannot serve as both {' and '.join(chosen)}.")
    for role in roles:
        if role not in chosen:
            taken = {*map(name_key, chosen.values()), name_key(options.label_column or "")}
            free = [column for column in table.columns if name_key(column) not in taken]
            if found := (_by_cells if table.headerless else _by_name)(table, free, role, options.remembered(role)):
                chosen[role] = found
            elif role != "text_pair_column":
                raise NoColumn(f"{table.name} has no obvious {NAMES[role][0]} column. {_how_to_choose(table, role)}")
    return {role: chosen[role] for role in roles if role in chosen}


def _how_to_choose(table: Table, role: str) -> str:
    if table.headerless:
        return f"It has {len(table.columns)} columns and no header. Count from 1, and give {flag(role, 'NUMBER')}."
    listed = ", ".join(f"{column!r:.60}" for column in table.columns[:30])
    return f"Its columns are: {listed}. Name one with {flag(role)}, or give its number if the file has no header."


def _named(table: Table, columns: list[str], names: Iterable[str], role: str) -> str | None:
    keys = set(map(name_key, names))
    found = [column for column in columns if name_key(column) in keys]
    if len(found) > 1:
        raise ValueError(
            f"{table.name}: {' and '.join(map(repr, found[:30]))} could each be the {NAMES[role][0]} column. "
            f"Choose with {flag(role)}."
        )
    return found[0] if found else None


def _given(table: Table, role: str, given: str) -> str:
    if given in table.columns:
        return given
    if found := _named(table, table.columns, [given, f"column_{given}"], role):
        return found
    if is_column_number(given) and not table.headerless and 0 < int(given) <= len(table.columns):
        column = table.columns[int(given) - 1]
        # A number meant for another file of the command must not overrule this one's header.
        if _named(table, table.columns, NAMES[role][:1], role) in (None, column):
            return column
        raise ValueError(f"{table.name} has a header, and column {given} is {column!r}. Name it with {flag(role)}.")
    raise ValueError(f"{table.name} has no column {given!r}. {_how_to_choose(table, role)}")


def _by_name(table: Table, free: list[str], role: str, remembered: str | None) -> str | None:
    if remembered is not None:
        if remembered in free:
            return remembered
        if found := _named(table, free, [remembered], role):
            return found
        if (
            role == "text_column"
            and len(table.columns) == 1
            and name_key(table.columns[0]) not in NAMES["label_column"]
        ):
            return table.columns[0]
    if found := _named(table, free, NAMES[role][:1], role):
        return found
    if remembered is None or is_column_number(remembered) or name_key(remembered) in _NEUTRAL:
        return _named(table, free, NAMES[role][1:], role)
    raise ValueError(
        f"The detector was fitted on the column {remembered!r}, which {table.name} lacks. {_how_to_choose(table, role)}"
    )


def _by_cells(table: Table, free: list[str], role: str, remembered: str | None) -> str | None:
    evident, column = table.evident.get(role), f"column_{remembered}"
    if column not in free:
        return evident if evident in free else None
    if role == "text_column" and evident not in (None, column):
        raise ValueError(
            f"The detector was fitted on column {remembered}, but {table.name} seems to have its texts in another. "
            + _how_to_choose(table, role)
        )
    return column
