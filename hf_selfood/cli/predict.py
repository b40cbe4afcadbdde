"""`selfood predict`."""

import os
import sys
from argparse import Namespace
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from ..data.examples import table_texts
from ..data.options import DataOptions
from ..data.reader import read_table
from ..data.table import Record, in_text_chunks
from ..data.writer import characters_in, output_format, write_records
from .checks import check_files
from .shared import is_main_rank, join_ranks, load_detector

VERDICT_TYPES = {
    **{"label": "string", "closest_label": "string", "score": "float64"},
    **{"is_ood": "bool", "ood_score": "float64", "p_value": "float64"},
}


def verdict_columns(own: list[str]) -> dict[str, str]:
    """Output names for the verdict's keys. Where the data has such a column already, ours gives way."""
    taken, names = {column.strip().casefold() for column in own}, {}
    for key in VERDICT_TYPES:
        names[key] = key
        while names[key] in taken:
            names[key] = f"predicted_{names[key]}"
    return names


def run(args: Namespace) -> None:
    check_files([args.output, args.report], [args.data], [args.detector])
    kind = args.output_format or output_format(args.output)
    if args.data == "-" and (sys.stdin.isatty() or int(os.environ.get("WORLD_SIZE", 1)) > 1):
        raise ValueError("Name the data. It can be piped in too, but not under torchrun.")
    options = DataOptions.of(args)
    table = read_table(args.data, options, "test")
    rows, names = table_texts(table, options), verdict_columns(table.columns)
    from ..report.traffic import TrafficReport

    device = join_ranks()
    detector = load_detector(args, device)
    scoring = detector if device is None else detector.across_ranks()
    report, counts = TrafficReport(detector), Counter[bool]()

    def records() -> Iterator[Record]:
        with tqdm(desc="Scoring", unit="text", delay=3, leave=False, disable=not is_main_rank()) as bar:
            for chunk in in_text_chunks(rows, lambda row: characters_in(row[1])):
                for (_, record, text), verdict in zip(chunk, scoring.predict([row[2] for row in chunk]), strict=True):
                    counts[verdict["is_ood"]] += 1
                    if args.report:
                        report.add(text, verdict)
                    yield record | {names[key]: value for key, value in verdict.items()}
                bar.update(len(chunk))

    if not is_main_rank():
        deque(records(), 0)
        return
    types = table.types | {names[key]: value for key, value in VERDICT_TYPES.items()}
    write_records(records(), replace(table, columns=[*table.columns, *names.values()], types=types), args.output, kind)
    if args.report:
        report.write(args.report, Path(args.detector).name)
    print(f"Rejected {counts[True]} of {counts.total()} rows.", file=sys.stderr)
