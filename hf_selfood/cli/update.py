"""`selfood update`."""

from argparse import Namespace
from dataclasses import asdict

from ..data.options import DataOptions
from .checks import check_folder, save_detector
from .shared import load_detector
from .summary import print_summary


def run(args: Namespace) -> None:
    if not (args.traffic or args.examples or args.calibration):
        raise ValueError("There is nothing to learn from. Give --traffic, --examples or --calibration.")
    check_folder(args)
    detector = load_detector(args).update(args.traffic, args.examples, args.calibration, **asdict(DataOptions.of(args)))
    save_detector(detector, args)
    print_summary(detector, args.output)
