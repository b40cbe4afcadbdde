"""`selfood export`."""

from argparse import Namespace

from ..data.examples import read_examples
from ..data.options import DataOptions
from ..outputs import refuse_others, require_writable
from .shared import load_detector

GRAPH = "detector.onnx"
EXPORTED_FILES = (GRAPH, "tokenizer.json")


def _check_output(args: Namespace) -> None:
    require_writable(args.output)
    holds_export = (args.output / GRAPH).is_file()
    if (args.output / "config.json").exists():
        raise ValueError(
            f"{args.output} holds a model, whose tokenizer the export would replace. Choose another folder."
        )
    if holds_export and not args.overwrite:
        raise FileExistsError(f"{args.output} already holds an export. Pass --overwrite, or choose another folder.")
    refuse_others(args.output, EXPORTED_FILES, EXPORTED_FILES if holds_export else ())


def run(args: Namespace) -> None:
    _check_output(args)
    rows = read_examples(args.calibration, DataOptions.of(args), "validation") if args.calibration else None
    from ..backends.onnx.export import export_onnx

    print(f"Wrote {export_onnx(load_detector(args, 'cpu'), args.output, int8=args.int8, calibration=rows)}.")
