"""Replacing a set of files as one, in a folder that may hold others.

No system call swaps several files. So the whole new set first appears, by one rename, in a subfolder. It is linked
into place from there, and the subfolder goes last. While the subfolder exists it is the one to read, and the next
writer finishes the move.
"""

import filecmp
import json
import os
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from .files import make_ready
from .locks import locked
from .scratch import scratch_folder

INCOMING, OUTGOING = ".selfood-incoming", ".outgoing.json"


def _files_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _finish_move(folder: Path, scratch: Path) -> None:
    """Safe to repeat from any point."""
    incoming, link = folder / INCOMING, scratch / "link"
    if not incoming.is_dir():
        return
    outgoing = json.loads((incoming / OUTGOING).read_bytes())
    for path in list(folder.iterdir()):  # the list may have come with a copied folder, so it is never used as paths
        if path.name in outgoing:
            path.unlink()
    for name in _files_in(incoming):
        if name != OUTGOING:
            link.unlink(missing_ok=True)
            try:
                os.link(incoming / name, link)
            except OSError:  # a file system with no hard links
                shutil.copy2(incoming / name, link)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            link.replace(folder / name)
    shutil.rmtree(scratch / "moved", ignore_errors=True)
    incoming.rename(scratch / "moved")


@contextmanager
def whole_files(folder: Path) -> Iterator[Path]:
    """The folder in which to read the set that was last saved to `folder`. No save moves files during the block.

    Args:
        folder: one that `replacing_files` may have written. It is not changed, so it may be read-only.
    """
    with locked(folder, shared=True):
        yield folder / INCOMING if (folder / INCOMING).is_dir() else folder


@contextmanager
def replacing_files(
    folder: str | os.PathLike[str], replaceable: Callable[[Path, list[str]], Collection[str]]
) -> Iterator[Path]:
    """An empty folder, whose files go into `folder` together once the block has ended without an error.

    Whenever the process stops, `whole_files` finds either all the old files or all the new.

    Args:
        folder: where the files go. `~` is expanded, and it is made if need be.
        replaceable: given the folder and the new names, it names the old set, all of which is replaced or removed.
            It may raise to refuse. No other save can come between this call and the move.

    Raises:
        FileExistsError: a new file would take the place of a different one that is not in the old set.
    """
    folder = Path(folder).expanduser().resolve()
    with scratch_folder(folder) as scratch:
        (staged := scratch / "new").mkdir()
        yield staged
        with locked(folder):
            _finish_move(folder, scratch)
            names = _files_in(staged)
            old = sorted(name for name in replaceable(folder, names) if (folder / name).is_file())
            unchanged, _, _ = filecmp.cmpfiles(staged, folder, set(names) - set(old), shallow=False)
            refuse_others(folder, names, [*old, *unchanged])
            # A file that is new to the set is as private as the most private of the old.
            strictest = min((folder / name for name in old), key=lambda path: path.stat().st_mode & 0o77, default=None)
            for name in names:
                make_ready(staged / name, folder / name if (folder / name).exists() else strictest)
            (staged / OUTGOING).write_text(json.dumps([name for name in old if name not in names]))
            make_ready(staged / OUTGOING, None)
            try:
                staged.rename(folder / INCOMING)
                _finish_move(folder, scratch)
            except KeyboardInterrupt:
                _finish_move(folder, scratch)
                raise


def refuse_others(folder: Path, names: Collection[str], replaceable: Collection[str]) -> None:
    """Raise `FileExistsError` if one of `names` is taken in `folder` by something that is not `replaceable`."""
    if taken := sorted(name for name in names if name not in replaceable and os.path.lexists(folder / name)):
        raise FileExistsError(
            f"{folder} holds {', '.join(taken)}, which is no part of a model saved there, and is in the way. "
            "Move it, or choose another folder."
        )
