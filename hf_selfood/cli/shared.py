"""What several commands do alike."""

import os
from argparse import Namespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..detector import OODDetector


def is_main_rank() -> bool:
    return int(os.environ.get("RANK", 0)) == 0


def join_ranks(device: str | None) -> str | None:
    """Under `torchrun`, join the other ranks and return this one's device. Otherwise the one asked for."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return device
    import torch
    from accelerate import PartialState

    return str(PartialState(cpu=device == "cpu" or not torch.cuda.is_available()).device)


def load_detector(args: Namespace, device: str | None = None) -> "OODDetector":
    from ..detector import OODDetector

    detector = OODDetector.from_pretrained(
        args.detector, revision=args.revision, device=device or args.device, backend=args.backend
    )
    if args.false_reject_rate is not None:
        detector.false_reject_rate = args.false_reject_rate
    return detector
