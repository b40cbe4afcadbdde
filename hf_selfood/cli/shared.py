"""What several commands do alike."""

import os
import shlex
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..detector import OODDetector


def is_main_rank() -> bool:
    return int(os.environ.get("RANK", 0)) == 0


def join_ranks() -> Any:
    """Under `torchrun`, join the other ranks and return this one's device. Otherwise None."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return None
    import torch
    from accelerate import PartialState

    return PartialState(cpu=not torch.cuda.is_available()).device


def load_detector(args: Namespace, device: Any = None) -> "OODDetector":
    from ..detector import OODDetector

    detector = OODDetector.from_pretrained(args.detector, revision=args.revision, device=device)
    if args.false_reject_rate is not None:
        detector.false_reject_rate = args.false_reject_rate
    return detector


def print_summary(detector: "OODDetector", folder: Path, extra: Iterable[str] = ()) -> None:
    import numpy as np

    calibration, name = detector.calibration, shlex.quote(str(folder))
    # Each row against the others: nudged up, a score does not count itself.
    p_values = calibration.p_values(np.nextafter(calibration.scores, np.inf), calibration.closest)
    rejected = (p_values <= calibration.rate).mean()
    lines = [
        f"Saved a detector with {len(detector.labels)} labels to {folder}.",
        f"On {len(calibration.scores)} rows that it was not trained on, and that set its threshold:",
        f"  accuracy  {detector.info['metrics']['calibration']['accuracy']:.1%}",
        f"  rejected  {rejected:.1%} (asked for {calibration.rate:.1%})",
        *extra,
        "Next:",
        f"  selfood predict {name} NEW_TEXTS --output verdicts.csv",
        f"  selfood evaluate {name} TEST_DATA --ood OTHER_TEXTS --report report.html",
    ]
    print("\n".join(lines))
