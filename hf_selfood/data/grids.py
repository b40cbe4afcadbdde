"""From rows of cells, as CSV and xlsx hold them, to a table."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from .columns import is_empty
from .headers import Cells, TopRows, evident_columns, filled
from .options import MAX_COLUMNS, DataOptions, flag
from .table import Record, Table, in_text_chunks

TOP_ROWS = 200


def column_names(header: Cells) -> list[str]:
    """Distinct names for a header's cells. Repeats gain spaces, so that a choice among them is ambiguous."""
    names: dict[str, None] = {}
    repeats = Counter[str]()
    for position, cell in enumerate(header, 1):
        name = base = f"column_{position}" if is_empty(cell) else str(cell)
        while name in names:
            repeats[base] += 1
            name = base + " " * repeats[base]
        names[name] = None
    return list(names)


def from_grid(
    name: str,
    rows: Iterator[tuple[str, Cells]],
    options: DataOptions,
    used: Sequence[int] | None = None,
    names_optional: bool = False,
) -> Table:
    """A table from rows of cells, some of which may be empty or stand above the header.

    Args:
        name: what to call the source in messages.
        rows: each with its place.
        options: the columns that the user named.
        used: the positions that hold a value in any row of a sheet. Without it, rows must be as wide as the header.
        names_optional: whether the format seldom has a header, so that a row is one only if it plainly is.
    """
    first = next((row for row in rows if not all(map(is_empty, row[1]))), None)
    if first is None:
        raise ValueError(f"{name} is empty.")
    ahead = in_text_chunks(islice(rows, TOP_ROWS), lambda row: sum(len(str(cell)) + 1 for cell in row[1]))
    top = [first, *next(ahead, [])]
    if max(len(cells) for _, cells in top) > MAX_COLUMNS:
        raise ValueError(f"{name} is past the limit of {MAX_COLUMNS:,} columns.")
    start = TopRows(name, top, options).header(names_optional)
    body = top if start is None else top[start + 1 :]
    header = [] if start is None else list(top[start][1])
    usual = Counter(len(cells) for _, cells in top if filled(cells)).most_common(1)[0][0]
    width = used[-1] + 1 if used else len(header) or usual
    names = column_names(header + [None] * (width - len(header)))
    columns = {names[position]: position for position in used or range(width)}

    def records() -> Iterator[tuple[str, Record]]:
        for place, cells in chain(body, rows):
            if all(map(is_empty, cells)) and not len(cells) == width == 1:
                continue
            if width > 1 and list(cells) == header:
                continue  # joined files repeat their header
            if not all(map(is_empty, cells[width:])) or (len(cells) < width and not header and not used):
                raise ValueError(
                    f"{name}, {place}: {len(cells)} cells, but {'the header has' if header else 'most rows have'} "
                    f"{width}. A text that holds the separator needs double quotes around it. "
                    f"If each line is one text, use {flag('format', 'txt')}."
                )
            yield place, {column: cells[at] if at < len(cells) else None for column, at in columns.items()}

    if start is None:
        evident = evident_columns([cells for _, cells in top], width)
        return Table(name, list(columns), records(), headerless=True, evident=evident, notes=["no header"])
    return Table(name, list(columns), records(), notes=[f"header in {top[start][0]}"] if start else [])
