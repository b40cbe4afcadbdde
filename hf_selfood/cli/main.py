"""The entry point: runs one command, and turns a failure into one line."""

import logging
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from ..outputs.signals import Terminated, stopping_tidily
from .parser import build_parser


@contextmanager
def _notes_on_stderr() -> Iterator[None]:
    """Show what the library notes, such as the columns that it read. Under `torchrun`, one rank speaks for all."""
    logger, handler = logging.getLogger("hf_selfood"), logging.StreamHandler(sys.stderr)
    level = logger.level
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    with _notes_on_stderr(), stopping_tidily():
        try:
            import_module(f".{args.command}", __package__).run(args)
            sys.stdout.flush()
        except KeyboardInterrupt as stop:
            resume = " Run the same command again to resume." if args.command == "train" else ""
            print(f"\nInterrupted.{resume}", file=sys.stderr)
            return 128 + (stop.number if isinstance(stop, Terminated) else signal.SIGINT)
        except BrokenPipeError:  # the reader, such as `head`, has had enough
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except Exception as error:
            if os.environ.get("SELFOOD_DEBUG"):
                raise
            expected = isinstance(error, ValueError | TypeError | OSError | ImportError)
            detail = "" if expected else f" ({type(error).__name__}; SELFOOD_DEBUG=1 shows where)"
            print(f"selfood: error: {' '.join(str(error).split())}{detail}", file=sys.stderr)
            return 1
    return 0
