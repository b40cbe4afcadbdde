"""The commands and their flags."""

import argparse
import math
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__, defaults
from ..data.options import OUTPUT_FORMATS, DataOptions

DATA = "a file, a folder of splits or a Hub data set"
TRAFFIC = "unlabelled texts, in and out of scope mixed, to learn from"
DETECTOR = "a detector's folder or Hub id"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message}. See {self.prog} --help.\n")


def _between(kind: type, low: float, high: float, what: str) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            if low < (value := kind(text)) < high:
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {what}")

    return parse


def _path(text: str) -> Path:
    """A shell leaves the ~ of `--output=~/x`, and of a quoted name, as it is."""
    try:
        return Path(text).expanduser()
    except RuntimeError:  # no such user, so the name is meant as it stands
        return Path(text).absolute()


RATE = _between(float, 0, 1, "a fraction between 0 and 1, such as 0.05")
COUNT, AMOUNT = _between(int, 0, math.inf, "a whole number above 0"), _between(float, 0, math.inf, "a number above 0")


def _add_output_folder(command: Parser) -> None:
    command.add_argument("--output", type=_path, required=True, metavar="DIR", help="the folder for the detector")
    command.add_argument("--overwrite", action="store_true", help="replace a model or detector that is in that folder")


def _add_device(command: Parser) -> None:
    command.add_argument("--device", help="cpu, cuda, cuda:1 or mps; by default the machine's accelerator")


def _add_making(command: Parser) -> None:
    _add_output_folder(command)
    _add_device(command)
    add = command.add_argument
    add("--scorer", default="auto", help="auto (the default), knn, mahalanobis, msp, energy and others")
    add(
        "--false-reject-rate",
        type=lambda text: None if text == "auto" else RATE(text),
        default=defaults.DEFAULT_RATE,
        metavar="RATE",
        help="the share of good text to reject (default %(default)s), or auto with --ood-examples",
    )
    add("--ood-examples", metavar="DATA", help="texts that are out of scope, to learn from")
    add("--traffic", metavar="DATA", help=TRAFFIC)
    add("--max-length", type=COUNT, metavar="TOKENS", help="where text is cut")
    add("--seed", type=int, default=42)


def _add_using(command: Parser) -> None:
    command.add_argument("detector", help=DETECTOR)
    command.add_argument("--revision", help="a branch, tag or commit of a Hub detector")
    command.add_argument("--false-reject-rate", type=RATE, metavar="RATE", help="instead of the saved rate")
    command.add_argument(
        "--backend", choices=("auto", "torch"), default="auto", help="auto runs the saved graph on a CPU"
    )
    _add_device(command)


def build_parser() -> Parser:
    from . import compare, review, serve  # they build on this module

    parser = Parser(prog="selfood", description='Text classifiers that can say "none of these".')
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, reads_data: bool = True) -> Parser:
        added = commands.add_parser(name, help=summary, description=summary)
        group = added.add_argument_group("reading data")
        for option in fields(DataOptions) if reads_data else ():
            naming: dict[str, Any] = {} if "choices" in option.metadata else {"metavar": "NAME"}
            group.add_argument(
                f"--{option.name.replace('_', '-')}", default=option.default, **option.metadata, **naming
            )
        return added

    train = command("train", "Train a detector on labelled text. Run it again to resume.")
    train.add_argument("train", help=DATA)
    train.add_argument(
        "--validation", metavar="DATA", help="rows to calibrate on; by default taken from the training data"
    )
    train.add_argument("--model", metavar="ID", help=f"the encoder (default {defaults.MODEL}, or a multilingual one)")
    _add_making(train)
    train.add_argument("--loss", default="idil_ce", help="idil_ce (the default), cross_entropy, idil and others")
    train.add_argument("--class-weight", metavar="WEIGHTS", help='"balanced", or labels and weights in JSON')
    train.add_argument("--epochs", type=AMOUNT, help="by default more for less data")
    train.add_argument("--batch-size", type=COUNT, default=defaults.BATCH_SIZE, metavar="ROWS")
    train.add_argument("--learning-rate", type=AMOUNT, metavar="RATE")
    train.add_argument(
        "--estimate-ood", action="store_true", help="train once more without some labels, and test on those"
    )

    fit = command("fit", "Make a detector from a classifier or an encoder, with no training.")
    fit.add_argument("model", help="a model's folder or Hub id")
    fit.add_argument("train", help=DATA)
    fit.add_argument("--calibration", "--validation", metavar="DATA", help="labelled rows that the model has not seen")
    _add_making(fit)

    predict = command("predict", "Add a verdict to every row.")
    _add_using(predict)
    predict.add_argument("data", nargs="?", default="-", help=f"{DATA}; by default stdin")
    predict.add_argument("--output", type=_path, metavar="FILE", help="by default stdout")
    predict.add_argument("--output-format", choices=OUTPUT_FORMATS, help="by default from the name; jsonl on stdout")
    predict.add_argument("--report", type=_path, metavar="FILE", help="an HTML page on drift and the rejected texts")

    predict.add_argument("--top-k", type=COUNT, metavar="K", help="add the K most probable labels")
    predict.add_argument("--explain", action="store_true", help="add the reason, and the nearest training rows")
    predict.add_argument("--training-data", metavar="DATA", help="with --explain, to show those rows' texts")

    review.add_arguments(command("review", "Write a sheet of the traffic that is most worth labelling."))

    update = command("update", "Make a better detector from traffic and from rows that you have labelled.")
    _add_using(update)
    update.add_argument("--traffic", metavar="DATA", help=TRAFFIC)
    update.add_argument("--examples", metavar="DATA", help="labelled rows, such as a review sheet; no label means OOD")
    update.add_argument(
        "--calibration", metavar="DATA", help="a labelled random sample of live text, to set the threshold"
    )
    _add_output_folder(update)

    evaluate = command("evaluate", "Measure a detector on test data.")
    _add_using(evaluate)
    evaluate.add_argument("data", help=f"labelled in-distribution rows: {DATA}")
    evaluate.add_argument("--ood", nargs="+", action="extend", default=[], metavar="[NAME=]DATA", help="OOD sets")
    evaluate.add_argument("--json", action="store_true", help="JSON instead of a table")
    evaluate.add_argument("--output", type=_path, metavar="FILE", help="by default stdout")
    evaluate.add_argument(
        "--report", type=_path, metavar="FILE", help="an HTML page with curves and the worst mistakes"
    )

    compare.add_arguments(command("compare", "Show what a new version fixed and broke. Exits with 3 if it is worse."))

    server = command("serve", "Answer over HTTP, in the Hub's inference format.", reads_data=False)
    _add_using(server)
    serve.add_arguments(server)

    push = command("push", "Upload a detector and its card to the Hub.", reads_data=False)
    _add_using(push)
    push.add_argument("repo", help="user/name")
    push.add_argument(
        "--public",
        action="store_true",
        help="make a new repo public, or let embeddings of your texts into a public one",
    )
    push.add_argument("--create-pr", action="store_true", help="open a pull request, and leave the main branch alone")
    push.add_argument("--library-source", metavar="URL", help="for the card: where pip can get hf_selfood")
    push.add_argument("--license", help="for the card, such as apache-2.0")
    push.add_argument(
        "--dataset",
        action="append",
        metavar="NAME",
        help="for the card: the data it learnt from, as a Hub id or in words",
    )

    export = command("export", "Write one ONNX graph that runs without torch.")
    _add_using(export)
    export.add_argument("--output", type=_path, required=True, metavar="DIR")
    export.add_argument("--overwrite", action="store_true", help="replace an export that is in that folder")
    export.add_argument("--int8", action="store_true", help="quantise the encoder; needs --calibration")
    export.add_argument(
        "--calibration", metavar="DATA", help="in-distribution rows, not trained on, to set the threshold"
    )
    return parser
