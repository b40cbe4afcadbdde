"""Letting `kill` and a closed terminal run the clean-up that Ctrl-C runs."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

STOPPING_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]


class Terminated(KeyboardInterrupt):
    """The signal `number` asked the process to stop."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.number = number


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise Terminated(number)


@contextmanager
def stopping_tidily() -> Iterator[None]:
    """Raise `Terminated` for a signal that would end the process on the spot. If nothing catches it, the signal ends
    the process once the block has unwound. A program's own handlers stay as they are."""
    may_handle = threading.current_thread() is threading.main_thread()
    taken = [number for number in STOPPING_SIGNALS if may_handle and signal.getsignal(number) == signal.SIG_DFL]
    received = None
    try:
        for number in taken:
            signal.signal(number, _interrupt)
        yield
    except Terminated as stop:
        received = stop.number
        raise
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
        if received in taken:
            signal.raise_signal(received)
