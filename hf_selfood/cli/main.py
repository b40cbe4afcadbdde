"""The entry point: runs one command, and turns a failure into one line."""

import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from .parser import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    logging.basicConfig(format="%(message)s")
    try:
        import_module(f".{args.command}", __package__).run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        resume = " Run the same command again to resume." if args.command == "train" else ""
        print(f"\nInterrupted.{resume}", file=sys.stderr)
        return 130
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
