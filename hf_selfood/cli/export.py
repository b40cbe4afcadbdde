"""`selfood export`."""

from argparse import Namespace

from ..data.examples import read_examples
from ..data.options import DataOptions
from .checks import check_folder
from .shared import load_detector


def run(args: Namespace) -> None:
    check_folder(args, ["detector.onnx", "tokenizer.json"])
    if (args.output / "config.json").exists():
        raise ValueError(
            f"{args.output} holds a model, whose tokenizer the export would replace. Choose another folder."
        )
    rows = read_examples(args.calibration, DataOptions.of(args), "validation") if args.calibration else None
    from ..backends.onnx.export import export_onnx

    print(f"Wrote {export_onnx(load_detector(args, 'cpu'), args.output, int8=args.int8, calibration=rows)}.")
