"""`selfood fit`."""

from argparse import Namespace
from dataclasses import asdict

from ..data.options import DataOptions
from .checks import check_folder, save_detector
from .shared import is_main_rank, join_ranks
from .summary import print_summary


def run(args: Namespace) -> None:
    check_folder(args)
    from ..detector import OODDetector

    settings = {
        name: getattr(args, name)
        for name in ("scorer", "false_reject_rate", "ood_examples", "traffic", "max_length", "seed")
    }
    detector = OODDetector.fit(
        args.model,
        args.train,
        args.calibration,
        device=join_ranks(args.device),
        **settings,
        **asdict(DataOptions.of(args)),
    )
    if is_main_rank():
        save_detector(detector, args)
        print_summary(detector, args.output)
