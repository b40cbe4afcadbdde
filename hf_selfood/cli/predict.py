"""`selfood predict`."""

import os
import sys
from argparse import Namespace
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from ..data.examples import Text, as_string, read_examples, table_texts
from ..data.options import DataOptions
from ..data.reader import read_table
from ..data.table import Record, in_text_chunks
from ..data.writer import characters_in, output_format, write_records
from .checks import check_files
from .shared import is_main_rank, join_ranks, load_detector

if TYPE_CHECKING:
    from ..detector import OODDetector

VERDICT_TYPES = {
    **{"label": "string", "closest_label": "string", "score": "float64"},
    **{"is_ood": "bool", "ood_score": "float64", "p_value": "float64"},
}


def verdict_columns(own: list[str], keys: Iterable[str]) -> dict[str, str]:
    """Output names for the verdict's keys. Where the data has such a column already, ours gives way."""
    taken, names = {column.strip().casefold() for column in own}, {}
    for key in keys:
        names[key] = key
        while names[key] in taken:
            names[key] = f"predicted_{names[key]}"
    return names


def _training_texts(source: str, detector: "OODDetector", options: DataOptions) -> list[Text]:
    """The texts of the training data, once it is clear that they are the rows that the detector learnt."""
    import numpy as np

    from ..text.copies import copy_keys

    texts, rows = read_examples(source, options, "train").texts, detector.scorer.state["rows"].cpu().numpy()
    assert detector.memory is not None
    if (
        rows.max() >= len(texts)
        or not np.isin(copy_keys([texts[row] for row in rows[rows >= 0]]), detector.memory.learnt.keys).all()
    ):
        raise ValueError(f"{source} is not the data that this detector was trained on, or its rows have changed.")
    return texts


def _answers(args: Namespace, detector: "OODDetector", training: list[Text], texts: list[Text]) -> Iterator[Record]:
    from ..decision.verdicts import verdicts

    for scored in detector.read(texts):
        found: list[Record] = [
            {**verdict} for verdict in verdicts(scored, detector.calibration, detector.labels, args.top_k)
        ]
        for answer, explanation in zip(found, detector.explain_scored(scored) if args.explain else (), strict=False):
            near = [
                {**row, "text": as_string(training[row["row"]])} if training and row["row"] >= 0 else row
                for row in explanation["neighbours"]
            ]
            answer |= {"reason": explanation["reason"], "neighbours": near}
        yield from found


def run(args: Namespace) -> None:
    check_files([args.output, args.report], [args.data, args.training_data], [args.detector])
    kind = args.output_format or output_format(args.output)
    args.explain |= bool(args.training_data)
    if args.data == "-" and (sys.stdin.isatty() or int(os.environ.get("WORLD_SIZE", 1)) > 1):
        raise ValueError("Name the data. It can be piped in too, but not under torchrun.")
    device = join_ranks(args.device)
    detector = load_detector(args, device)
    if args.explain and detector.memory is None:
        raise ValueError(detector.parts.lacks_memory("Explaining"))
    options = DataOptions.of(args).remembering(detector.info.get("columns", {}))
    table = read_table(args.data, options, "test")
    keys = [*VERDICT_TYPES, *["top"] * bool(args.top_k), *["reason", "neighbours"] * args.explain]
    rows, names = table_texts(table, options), verdict_columns(table.columns, keys)
    training = (
        _training_texts(args.training_data, detector, DataOptions().remembering(detector.info.get("columns", {})))
        if args.training_data
        else []
    )
    from ..report.traffic import TrafficReport

    scoring = detector.across_ranks() if int(os.environ.get("WORLD_SIZE", 1)) > 1 else detector
    report, counts = TrafficReport(detector), Counter[bool]()

    def records() -> Iterator[Record]:
        with tqdm(desc="Scoring", unit="text", delay=3, leave=False, disable=not is_main_rank()) as bar:
            for chunk in in_text_chunks(rows, lambda row: characters_in(row[1])):
                for (_, record, text), verdict in zip(
                    chunk, _answers(args, scoring, training, [row[2] for row in chunk]), strict=True
                ):
                    counts[verdict["is_ood"]] += 1
                    if args.report:
                        report.add(text, verdict)  # type: ignore[arg-type]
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
