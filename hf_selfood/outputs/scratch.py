"""Private folders for unfinished work."""

import platform
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .locks import locked
from .signals import stopping_tidily

# Named for the machine, since a lock may not be seen from another that shares the disk.
PREFIX = f".selfood-unfinished-{zlib.crc32(platform.node().encode()):08x}-"


def _remove_abandoned(parent: Path) -> None:
    """Remove what killed processes left. An empty folder may be one that its maker is about to lock."""
    for folder in parent.glob(f"{PREFIX}*"):
        with suppress(OSError), locked(folder, wait=False) as lock:
            if lock == "held" and any(folder.iterdir()):
                shutil.rmtree(folder)


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A folder that only this user can read, and that is removed however the block ends, SIGTERM included.

    Args:
        parent: where to make it. By default among the system's temporary files.
    """
    parent = parent or Path(tempfile.gettempdir())
    parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(parent)
    with stopping_tidily():
        folder = Path(tempfile.mkdtemp(dir=parent, prefix=PREFIX))
        try:
            with locked(folder):
                yield folder
            shutil.rmtree(folder, ignore_errors=True)
        except BaseException:  # which may have cut the line above short
            shutil.rmtree(folder, ignore_errors=True)
            raise
