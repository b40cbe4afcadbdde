"""Checks of the outputs, made before the work."""

import tempfile
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path


def _require_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise ValueError(f"Cannot write to {folder}: {error.strerror}.") from None


def check_folder(
    args: Namespace, taken_by: Iterable[str] = ("ood_detector.json", "config.json", "model.safetensors")
) -> None:
    """Fail now, not after the work, if `--output` cannot take the result."""
    _require_writable(args.output)
    if not args.overwrite and any((args.output / name).exists() for name in taken_by):
        raise ValueError(
            f"{args.output} already holds a detector or a model. Pass --overwrite, or choose another folder."
        )


def check_files(outputs: Iterable[Path | None], inputs: Iterable[str]) -> None:
    """Fail now if an output file cannot be written, or would replace an input or another output."""
    taken = {Path(name).resolve() for name in inputs}
    for path in filter(None, outputs):
        if path.is_dir() or path.resolve() in taken:
            raise ValueError(f"{path} is a folder, an input or another output. Give the name of another file.")
        _require_writable(path.parent)
        taken.add(path.resolve())
