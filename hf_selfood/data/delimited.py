"""CSV and TSV, and telling them from plain lines."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from .columns import NAMES, is_column_number, named_roles, surely_names_text
from .grids import TOP_ROWS, from_grid
from .headers import holds_labels, is_sentence
from .options import MAX_TEXT_CHARACTERS, DataOptions
from .table import Table
from .text_files import TextFile

DELIMITERS = "\t;|,"
NO_DELIMITER = "\x1f"


def _top_rows(start: str, delimiter: str) -> list[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_TEXT_CHARACTERS + 1))
    rows = csv.reader(io.StringIO(start, newline=""), delimiter=delimiter)
    return list(islice((row for row in rows if "".join(row).strip()), TOP_ROWS)) or [[""]]


def _usual_width(rows: list[list[str]]) -> tuple[int, float]:
    """The commonest number of cells, and the share of rows that have it."""
    width, count = max(Counter(map(len, rows)).items(), key=lambda item: item[::-1])
    return width, count / len(rows)


def _is_punctuation(rows: list[list[str]]) -> bool:
    """Whether spaces follow the separator, as they do in prose."""
    cells = [cell for row in rows for cell in row[1:]]
    return 2 * sum(cell.startswith(" ") for cell in cells) > len(cells)


def _delimiter(start: str, options: DataOptions, preferred: str) -> str:
    """The separator under which the first lines name the most columns and, after that, split most evenly."""

    def merit(delimiter: str) -> tuple[int, float, bool, bool]:
        rows = _top_rows(start, delimiter)
        width, share = _usual_width(rows)
        header = max(rows[:10], key=lambda row: (len(named_roles(row, options)), len(row)))
        names = len(named_roles(header, options))
        if names == 1 and header is not rows[0] and len(header) != width:  # a word of some text
            names = 0
        return names, share * (min(width, len(header)) > 1), delimiter == NO_DELIMITER, not _is_punctuation(rows)

    return max((preferred, *DELIMITERS, NO_DELIMITER), key=merit)


def is_delimited(start: str, options: DataOptions) -> bool:
    """Whether a file whose name does not tell is a table, and not a text on each line."""
    delimiter = _delimiter(start, options, "\t")
    rows = _top_rows(start, delimiter)
    width, share = _usual_width(rows)
    if len(named_roles(rows[0], options)) > 1 or (len(rows[0]) == 1 and surely_names_text(rows[0], options)):
        return True
    if width == 1 or share < 0.5:
        return len(rows[0]) > 1 and surely_names_text(rows[0], options) and not _is_punctuation(rows[:1])
    headers = [row for row in rows[:10] if len(row) == width and named_roles(row, options)]
    headers = [row for row in headers if not (_is_punctuation([row]) and any(map(is_sentence, row)))]
    if delimiter == "\t" or any(len(named_roles(row, options)) > 1 or not _is_punctuation([row]) for row in headers):
        return True
    if share == 1 and len(rows) > 1 and (headers or not _is_punctuation(rows)):
        return True
    if share > 0.9 and any(is_column_number(options.given(role)) for role in NAMES):
        return True
    ends = [[row[end].strip() for row in rows] for end in (0, -1)]
    # Prose often starts alike ("hi, ..."), so before a comma and a space only the last cell speaks for a label.
    return any(map(holds_labels, ends[1:] if _is_punctuation(rows) else ends)) and share > 0.7


def read_delimited(file: TextFile, options: DataOptions, preferred: str = ",") -> Table:
    start = file.start()
    delimiter = _delimiter(start, options, preferred)
    top = _top_rows(start, delimiter)
    spaced = delimiter != "\t" and _is_punctuation(top) and any(cell[:2] == ' "' for row in top for cell in row[1:])

    def rows(quoting: Any) -> Iterator[tuple[str, list[str]]]:
        reader = csv.reader(file, delimiter=delimiter, quoting=quoting, strict=True, skipinitialspace=spaced)
        line = 1
        try:
            for cells in reader:
                yield f"line {line}", cells
                line = reader.line_num + 1
        except csv.Error as error:
            cause = (
                f"a text is longer than the limit of {MAX_TEXT_CHARACTERS:,} characters"
                if "field limit" in str(error)
                else "a double quote is not closed, or is not doubled inside a quoted text"
            )
            raise ValueError(f"{file.name}, line {line}: {cause}.") from None

    quoting: Any = csv.QUOTE_MINIMAL
    if delimiter == "\t" and not _is_quoted(file):
        quoting = csv.QUOTE_NONE  # spreadsheets quote their TSV; most programs write quotes as they are
    table = from_grid(file.name, rows(quoting), options)
    if table.headerless and _is_punctuation(top) and not spaced and not holds_labels([row[-1] for row in top]):
        table.evident = {}  # these may be whole sentences, each with a comma
    table.delimiter = delimiter if delimiter in ",;" else ","
    table.is_utf8 = file.encoding == "utf-8"
    return table


def _is_quoted(file: TextFile) -> bool:
    """Whether a TSV's double quotes are all as a spreadsheet would write them."""
    try:
        # Two stray quotes would join the rows between them into one cell, with both their tabs and their line breaks.
        rows = csv.reader(file, delimiter="\t", strict=True)
        return not any("\t" in cell and "\n" in cell and _spans_rows(cell, len(row)) for row in rows for cell in row)
    except csv.Error:
        return False


def _spans_rows(cell: str, width: int) -> bool:
    return cell.count("\t") == cell.count("\n") * (width - 1)
