"""`selfood evaluate`."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from ..data.examples import read_examples
from ..data.options import DataOptions
from ..outputs import replacing
from .checks import check_files
from .shared import load_detector


def named_sources(arguments: list[str]) -> dict[str, str]:
    sources: dict[str, str] = {}
    for argument in arguments:
        plain = "=" not in argument or Path(argument).exists()
        name, source = (Path(argument).name.split(".")[0], argument) if plain else argument.split("=", 1)
        if name in sources:
            raise ValueError(f"Two OOD sets are called {name!r}. Name them as --ood NAME=DATA.")
        sources[name] = source
    return sources


def as_table(summary: dict[str, Any]) -> str:
    from ..evaluation.summary import figure, ood_table

    asked = 100 * summary["requested_false_reject_rate"]
    rows = [
        ["In-distribution rows", str(summary["rows"])],
        ["Accuracy", figure(summary, "accuracy")],
        [f"False-reject rate, {asked:g} asked", figure(summary, "false_reject_rate")],
        *([[""], *ood_table(summary)] if summary["ood"] else []),
    ]
    widths = [max(len(row[column]) for row in rows if column < len(row)) for column in range(max(map(len, rows)))]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def run(args: Namespace) -> None:
    options, sources = DataOptions.of(args), named_sources(args.ood)
    check_files([args.output, args.report], [args.data, *sources.values()], [args.detector])
    test = read_examples(args.data, options, "test")
    ood = {name: read_examples(source, options, "test", labelled=False) for name, source in sources.items()}
    from ..evaluation.summary import judge_sets, summarise
    from ..report.evaluation import write_evaluation_report

    detector = load_detector(args)
    inside, outside = judge_sets(detector, test, ood, options)
    summary = summarise(detector, inside, outside)
    text = json.dumps(summary, indent=1) if args.json else as_table(summary)
    if args.output:
        with replacing(args.output) as path:
            path.write_text(f"{text}\n", encoding="utf-8", errors="backslashreplace")
    else:
        print(text)
    if args.report:
        write_evaluation_report(args.report, Path(args.detector).name, detector, inside, outside, summary)
