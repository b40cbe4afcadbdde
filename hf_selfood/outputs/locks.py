"""Locks on folders. They need no file and no right to write, and they end with the process that holds them."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal

if sys.platform != "win32":
    import fcntl

Outcome = Literal["held", "busy", "unavailable"]


@contextmanager
def locked(folder: Path, *, shared: bool = False, wait: bool = True) -> Iterator[Outcome]:
    """Hold the folder's lock. Windows and some network file systems have none, and work goes on without it."""
    outcome: Outcome = "unavailable"
    with ExitStack() as stack:
        if sys.platform != "win32":
            try:
                stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
                outcome = "held"
            except OSError as error:
                outcome = "busy" if isinstance(error, BlockingIOError) else "unavailable"
        yield outcome
