"""Putting one file in place."""

import errno
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .scratch import scratch_folder

MAX_LINKS = 40


def _descriptor(path: Path) -> int | None:
    """The open file that a name such as /dev/stdout stands for."""
    for _ in range(MAX_LINKS):
        if path.parent.resolve() == Path("/dev/fd").resolve() and path.name.isdigit():
            return int(path.name)
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), str(path))


def is_stream(path: Path) -> bool:
    """Whether `path` is a pipe, a device or an open descriptor: something to write into, and never to replace."""
    return _descriptor(path) is not None or (path.exists() and not path.is_file() and not path.is_dir())


def require_writable(folder: Path) -> None:
    """Raise `ValueError` unless files can be made in `folder`, which need not exist yet."""
    folder = folder.resolve()
    try:
        tempfile.TemporaryFile(dir=next(path for path in (folder, *folder.parents) if path.exists())).close()
    except OSError as error:
        raise ValueError(f"Cannot write to {folder}: {error.strerror}.") from None


def make_ready(new: Path, old: Path | None) -> None:
    """Put `new` on the disk, so that a rename cannot get there first, and give it the owner and mode of `old`."""
    with new.open("rb+") as stream:
        os.fsync(stream.fileno())
    if old is not None and old.is_file():
        status = old.stat()
        if sys.platform != "win32":
            for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):  # only root may do the second
                with suppress(OSError):
                    os.chown(new, owner, group)
        new.chmod(stat.S_IMODE(status.st_mode))


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary file of the same name, whose content goes to `path` once the block has ended without an error.

    Args:
        path: where the output goes. `~` is expanded. A file there keeps its mode, a symbolic link keeps pointing to
            the output, and a pipe or a device is written into.
    """
    path = Path(path).expanduser()
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give the name of a file.")
    target = None if is_stream(path) else path.resolve()
    with scratch_folder(target.parent if target else None) as scratch:
        yield (whole := scratch / path.name)
        if target:
            make_ready(whole, target)
            whole.replace(target)
        else:
            # Opened again by name, a redirected stdout would lose its place in the file.
            descriptor = _descriptor(path)
            stream = path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb")
            with stream, whole.open("rb") as source:
                shutil.copyfileobj(source, stream)
