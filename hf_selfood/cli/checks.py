"""Checks of the outputs, made before the work, and a save that repeats them after it."""

import os
import stat
from argparse import Namespace
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from ..data.reader import input_files
from ..hub import manifest
from ..outputs import is_stream, require_writable

if TYPE_CHECKING:
    from ..detector import OODDetector

STDIN = 0
DETECTOR_NAMES = {*manifest.DETECTOR_FILES, *manifest.RESERVED_FILES}


class SavedElsewhere(FileExistsError):
    """The detector is safe, but not where it was asked for."""


def check_folder(args: Namespace) -> None:
    """Fail now, not after the work, if `--output` cannot take a detector."""
    manifest.check_target(args.output, overwrite=args.overwrite)


def save_detector(detector: "OODDetector", args: Namespace) -> None:
    """Save to `--output`. If that was taken during the work, save to a new folder inside it, and raise to say so."""
    try:
        with manifest.saving(args.output, overwrite=args.overwrite) as staged:
            detector.save_pretrained(staged)
    except FileExistsError as refusal:
        for spare in (args.output / f"run-{number}" for number in count(2)):
            with suppress(FileExistsError):
                spare.mkdir()
                break
        detector.save_pretrained(spare)
        raise SavedElsewhere(
            f"This run's detector was saved to {spare} instead, as the folder was taken while it ran: {refusal}"
        ) from refusal


def _identity(file: Path | int) -> tuple[int, int] | None:
    """What all names of one plain file share: its links, and its spellings on a disk that ignores case."""
    try:
        status = os.stat(file)  # noqa: PTH116 (it may be a descriptor)
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _is_detector_file(path: Path) -> bool:
    return path.name.casefold() in DETECTOR_NAMES and manifest.holds_detector(path.parent)


def check_files(outputs: Iterable[Path | None], inputs: Iterable[str | None], detectors: Iterable[str] = ()) -> None:
    """Fail now if an output file cannot be written, or would land on an input, another output or a detector's file.

    Args:
        outputs: the files to be written. None stands for one that was not asked for.
        inputs: the sources of data, as the user named them.
        detectors: the folders or Hub ids of the detectors that the command opens.
    """
    read: list[Path | int] = [Path(name, file).expanduser() for name in detectors for file in manifest.DETECTOR_FILES]
    for source in filter(None, inputs):
        read += [STDIN] if source == "-" else input_files(source)
    taken: set[object] = {found for found in map(_identity, read) if found}
    for path in filter(None, outputs):
        # Two outputs may not exist yet, and then only their names can be compared.
        marks = {_identity(path), None if is_stream(path) else str(path.resolve()).casefold()} - {None}
        if path.is_dir() or marks & taken or _is_detector_file(path) or _is_detector_file(path.resolve()):
            raise ValueError(
                f"{path} is a folder, an input, another output or a detector's file. Give the name of another file."
            )
        if path.exists() and not os.access(path, os.W_OK):
            raise ValueError(f"Cannot write to {path}: it is read-only.")
        if not is_stream(path):
            require_writable(path.resolve().parent)
        taken |= marks
