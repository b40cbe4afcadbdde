"""`selfood evaluate`."""

import json
from argparse import Namespace
from pathlib import Path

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


def run(args: Namespace) -> None:
    from ..evaluation.answers import answer_test_data
    from ..evaluation.summary import summarise
    from ..report.evaluation import write_evaluation_report
    from ..report.tables import summary_text

    sources = named_sources(args.ood)
    check_files([args.output, args.report], [args.data, *sources.values()], [args.detector])
    detector = load_detector(args)
    options = DataOptions.of(args).remembering(detector.info.get("columns", {}))
    test = read_examples(args.data, options, "test")
    ood = {name: read_examples(source, options, "test", labelled=False) for name, source in sources.items()}
    inside, outside = answer_test_data(detector, test, ood, options)
    summary = summarise(detector, inside, outside)
    text = json.dumps(summary, indent=1) if args.json else summary_text(summary)
    if args.output:
        with replacing(args.output) as path:
            path.write_text(f"{text}\n", encoding="utf-8", errors="backslashreplace")
    else:
        print(text)
    if args.report:
        write_evaluation_report(args.report, Path(args.detector).name, detector, inside, outside, summary)
