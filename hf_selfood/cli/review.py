"""`selfood review`."""

import shlex
import sys
from argparse import Namespace
from contextlib import suppress
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING

from .parser import COUNT, DATA, Parser, _add_using, _path

if TYPE_CHECKING:
    from ..data.table import Record
    from ..review import ReviewRow


def add_arguments(command: Parser) -> None:
    _add_using(command)
    add = command.add_argument
    add("traffic", help=f"unlabelled texts: {DATA}")
    add("--output", type=_path, required=True, metavar="FILE", help="the sheet, such as review.xlsx or review.csv")
    add("--overwrite", action="store_true", help="replace a sheet that someone has filled in")
    add("--rows", type=COUNT, metavar="N", help="the most rows; by default 200, and then the rest of every group")


def _refuse_filled_sheet(path: Path) -> None:
    from ..data.columns import is_empty
    from ..data.options import DataOptions
    from ..data.reader import read_table

    filled = False
    if path.is_file():
        with suppress(ValueError):  # what cannot be read as a table holds no labels
            records = read_table(path, DataOptions()).records
            filled = any(not is_empty(record.get("label")) for _, record in records)
    if filled:
        raise FileExistsError(f"{path} has labels filled in. Give another name, or replace it with --overwrite.")


def _record(row: "ReviewRow", longest: int | None) -> "Record":
    texts = [row["text"]] if isinstance(row["text"], str) else row["text"]
    cells = {column: text[:longest] for column, text in zip(("text", "text_pair"), texts, strict=False)}
    return {**cells, "label": None, "suggested_label": row["suggested_label"], "group": row["group"], "why": row["why"]}


def run(args: Namespace) -> None:
    from ..data.examples import as_string, table_texts
    from ..data.options import DataOptions
    from ..data.reader import read_table
    from ..data.table import Table
    from ..data.writer import XLSX_CHARACTERS, output_format, write_records
    from ..extras import require
    from ..review import choose_rows
    from .checks import check_files
    from .shared import load_detector

    check_files([args.output], [args.traffic], [args.detector])
    if (kind := output_format(args.output)) == "xlsx":
        require("openpyxl", "xlsx")
    if not args.overwrite:
        _refuse_filled_sheet(args.output)
    detector = load_detector(args)
    options = DataOptions.of(args).remembering(detector.info.get("columns", {}))
    table = read_table(args.traffic, options, "test")
    texts, to_score = tee(text for _, _, text in table_texts(table, options))
    rows = choose_rows(texts, detector.read(to_score, "Scoring"), detector.calibration, detector.labels, args.rows)
    if not rows:
        raise ValueError(f"{table.name} has no texts to review.")

    pairs = any(isinstance(row["text"], tuple) for row in rows)
    columns = ["text", *["text_pair"] * pairs, "label", "suggested_label", "group", "why"]
    # Without a byte-order mark a spreadsheet misreads accents, and saves them misread.
    plain = all((as_string(row["text"]) + row["suggested_label"] + row["why"]).isascii() for row in rows)
    sheet = Table("", columns, iter(()), delimiter=table.delimiter, is_utf8=plain, types={"group": "int64"})
    longest = XLSX_CHARACTERS // 2 if kind == "xlsx" else None  # an emoji counts as two
    write_records((_record(row, longest) for row in rows), sheet, args.output, kind)

    name, path = shlex.quote(args.detector), shlex.quote(str(args.output))
    print(
        f"Wrote {len(rows):,} rows to {args.output}. In its label column, put a known label, a new name for a new "
        'label, or "oos" for out of scope. Rows left blank are ignored.\n'
        f"Then run: selfood update {name} --examples {path} --output NEW_DETECTOR",
        file=sys.stderr,
    )
