"""The saved format: a plain classifier's folder, plus one JSON file and one safetensors file."""

import hashlib
import json
import os
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import safetensors

from ..outputs import refuse_others, replacing_files, require_writable, whole_files
from .model_files import (
    ADAPTER_CONFIG,
    CONFIG,
    MODEL_FILES,
    TOKENIZER_SETTINGS,
    WEIGHTS,
    saved_model_files,
    settings_in,
)

FORMAT_VERSION = 2
MANIFEST, STATE = "ood_detector.json", "ood_detector.safetensors"
UNTUNED, FAST_GRAPH = "ood_untuned.safetensors", "ood_detector.onnx"
FINGERPRINTED = (WEIGHTS, STATE, UNTUNED, FAST_GRAPH)
OWN_FILES = (STATE, UNTUNED, FAST_GRAPH, MANIFEST)
DETECTOR_FILES = (*MODEL_FILES, *OWN_FILES)
# What is written, or would be read as part of the detector.
RESERVED_FILES = (CONFIG, WEIGHTS, *TOKENIZER_SETTINGS, ADAPTER_CONFIG, *OWN_FILES)


class Info(TypedDict, total=False):
    """How a detector was made, and what was measured. It holds no text of the user's but names.

    Attributes:
        base_model: the Hub id that training started from.
        loss: the loss that ran, or None after `fit`.
        pairs: whether the texts are pairs.
        training_rows, traffic_rows, ood_rows: how many labelled, unlabelled and out-of-scope rows it learnt from.
        updates: how often `update` was called.
        reads_untuned: whether detection reads the encoder as it was before training, in a second pass.
        cross_fitted: whether the threshold comes from the training rows, each scored by a model that had not seen it.
        data_labels: what the data called the labels, if the model has other names for them.
        ood_labels: the labels of the data that mean "none of these".
        columns: the columns that were read, under the names of their options.
        metrics: figures by name, for each set of rows.
    """

    base_model: str | None
    loss: str | None
    pairs: bool
    training_rows: int
    traffic_rows: int
    ood_rows: int
    updates: int
    reads_untuned: bool
    cross_fitted: bool
    data_labels: list[str]
    ood_labels: list[str]
    columns: dict[str, str]
    metrics: dict[str, dict[str, float]]


@dataclass(frozen=True)
class Manifest:
    """What `ood_detector.json` says of a detector."""

    scorer: str
    scorer_settings: dict[str, Any]
    labels: list[str]
    max_length: int
    precision: str
    false_reject_rate: float
    per_class_thresholds: bool
    info: Info


def _fingerprint(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def holds_detector(folder: Path) -> bool:
    """Whether a detector was saved in `folder`, whole or not."""
    return (folder / STATE).is_file() or "format_version" in settings_in(folder / MANIFEST)


def _replaceable(folder: Path, names: Collection[str], overwrite: bool) -> set[str]:
    """The files of the model in `folder`. Refuses if others are in the way of a detector made of `names`."""
    is_detector = holds_detector(folder)
    old = saved_model_files(folder, names, is_detector)
    if is_detector:
        old |= {*OWN_FILES, *(name for name in settings_in(folder / MANIFEST).get("files", ()) if name in MODEL_FILES)}
    old = {name for name in old if (folder / name).is_file()}
    refuse_others(folder, RESERVED_FILES, old)
    if old and not overwrite:
        raise FileExistsError(
            f"{folder} already holds a detector or a model. Pass --overwrite, or choose another folder."
        )
    return old


def check_target(folder: str | os.PathLike[str], names: Collection[str] = (), *, overwrite: bool = True) -> None:
    """Raise now what a save to `folder` would raise after the work. Nothing is made or changed.

    Args:
        folder: where the detector is to go.
        names: its files beyond the usual ones: the vocabularies of a tokenizer that has no tokenizer.json.
        overwrite: whether a model or a detector that is there may be replaced.
    """
    require_writable(folder := Path(folder).expanduser())
    with whole_files(folder) as place:
        refuse_others(place, names, _replaceable(place, names, overwrite))


def saving(folder: Path, *, overwrite: bool = True) -> AbstractContextManager[Path]:
    """An empty folder for a detector's files, which take the place of the model in `folder` when the block ends."""
    return replacing_files(folder, partial(_replaceable, overwrite=overwrite))


def save(folder: Path, manifest: Manifest, write: Callable[[Path], None]) -> None:
    """Save a detector in place of the model in `folder`. `write` puts all but the manifest into an empty folder."""
    with saving(folder) as staged:
        write(staged)
        content = {"format_version": FORMAT_VERSION, **vars(manifest)}
        content["scorer"] = {"name": manifest.scorer, "settings": content.pop("scorer_settings")}
        content["files"] = sorted(path.name for path in staged.iterdir())
        content["sha256"] = {file: _fingerprint(staged / file) for file in FINGERPRINTED if (staged / file).exists()}
        text = json.dumps(content, indent=1, ensure_ascii=False) + "\n"
        (staged / MANIFEST).write_text(text, encoding="utf-8", errors="backslashreplace")


def read_manifest(folder: Path, name: str) -> Manifest:
    """The manifest, once the files that it describes are known to be whole and its own."""
    if not (folder / MANIFEST).is_file():
        raise FileNotFoundError(
            f"{name} holds no detector ({MANIFEST} is missing). If it is a plain classifier, add one with "
            "OODDetector.fit or `selfood fit`. If training was interrupted, run it again."
        )
    repair = "Save the detector again or, if it was downloaded, delete it from the cache and download it again."
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        newer = manifest["format_version"] > FORMAT_VERSION
        expected = {} if newer else {file: manifest["sha256"].get(file) for file in FINGERPRINTED}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{name}: {MANIFEST} is truncated or damaged. {repair}") from error
    if newer:
        raise ValueError(
            f"{name} was saved in format {manifest['format_version']}, which is newer than this hf_selfood reads "
            f"({FORMAT_VERSION}). Upgrade hf_selfood."
        )
    for file, fingerprint in expected.items():
        found = _fingerprint(folder / file) if (folder / file).is_file() else None
        if found != fingerprint or (found is None and file in (WEIGHTS, STATE)):
            raise ValueError(
                f"{name}: {file} does not match the detector's fingerprint. It is missing or truncated, or the weights "
                f"changed after the detector was fitted. {repair}"
            )
    if (folder / ADAPTER_CONFIG).exists():
        raise ValueError(
            f"{name} also holds a PEFT adapter, which would change the weights. Move it to another folder."
        )
    scorer = manifest.pop("scorer")
    for key in ("format_version", "sha256", "files"):
        manifest.pop(key, None)
    return Manifest(scorer=scorer["name"], scorer_settings=scorer["settings"], **manifest)


def read_arrays(folder: Path, prefix: str) -> dict[str, np.ndarray]:
    """The arrays of the state file whose names begin with `prefix`, without it."""
    with safetensors.safe_open(folder / STATE, "np") as state:
        keys = [key for key in state.keys() if key.startswith(prefix)]  # noqa: SIM118 (it is no dict)
        return {key.removeprefix(prefix): np.array(state.get_tensor(key)) for key in keys}
