"""The saved format: a plain classifier's folder, plus one JSON file and one safetensors file."""

import hashlib
import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import safetensors

FORMAT_VERSION = 2
MANIFEST, STATE, WEIGHTS = "ood_detector.json", "ood_detector.safetensors", "model.safetensors"
UNTUNED, FAST_GRAPH = "ood_untuned.safetensors", "ood_detector.onnx"
FINGERPRINTED = (WEIGHTS, STATE, UNTUNED, FAST_GRAPH)
TOKENIZER_FILES = (
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "vocab.txt"),
    *(
        "vocab.json",
        "merges.txt",
        "bpe.codes",
        "spiece.model",
        "spm.model",
        "sentencepiece.bpe.model",
        "tokenizer.model",
    ),
)
MODEL_FILES = ("config.json", WEIGHTS, *TOKENIZER_FILES)
DETECTOR_FILES = (*MODEL_FILES, STATE, UNTUNED, FAST_GRAPH, MANIFEST)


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


def save(folder: Path, manifest: Manifest, write: Callable[[Path], None]) -> None:
    """Let `write` put the other files aside, then move all in. While files move there is no manifest."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".saving-") as name:
        staged = Path(name)
        write(staged)
        content = {"format_version": FORMAT_VERSION, **vars(manifest)}
        content["scorer"] = {"name": manifest.scorer, "settings": content.pop("scorer_settings")}
        content["sha256"] = {file: _fingerprint(staged / file) for file in FINGERPRINTED if (staged / file).exists()}
        (staged / MANIFEST).write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
        for file in reversed(DETECTOR_FILES):
            (folder / file).unlink(missing_ok=True)
        for path in sorted(staged.iterdir(), key=lambda path: path.name == MANIFEST):
            path.replace(folder / path.name)


def read_manifest(folder: Path, name: str) -> Manifest:
    """The manifest, once the files that it describes are known to be whole and its own."""
    if not (folder / MANIFEST).is_file():
        raise FileNotFoundError(
            f"{name} holds no detector ({MANIFEST} is missing). If it is a plain classifier, add one with "
            "OODDetector.fit or `selfood fit`. If training or saving was interrupted, run it again."
        )
    repair = "Save the detector again or, if it was downloaded, delete it from the cache and download it again."
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        newer = manifest["format_version"] > FORMAT_VERSION
        expected = {} if newer else {file: manifest["sha256"][file] for file in {WEIGHTS, STATE, *manifest["sha256"]}}
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{name}: {MANIFEST} is truncated or damaged. {repair}") from error
    if newer:
        raise ValueError(
            f"{name} was saved in format {manifest['format_version']}, which is newer than this hf_selfood reads "
            f"({FORMAT_VERSION}). Upgrade hf_selfood."
        )
    for file, fingerprint in expected.items():
        if not (folder / file).is_file() or _fingerprint(folder / file) != fingerprint:
            raise ValueError(
                f"{name}: {file} does not match the detector's fingerprint. It is missing or truncated, or the weights "
                f"changed after the detector was fitted. {repair}"
            )
    if (folder / "adapter_config.json").exists():
        raise ValueError(
            f"{name} also holds a PEFT adapter, which would change the weights. Move it to another folder."
        )
    scorer = manifest.pop("scorer")
    del manifest["format_version"], manifest["sha256"]
    return Manifest(scorer=scorer["name"], scorer_settings=scorer["settings"], **manifest)


def read_arrays(folder: Path, prefix: str) -> dict[str, np.ndarray]:
    """The arrays of the state file whose names begin with `prefix`, without it."""
    with safetensors.safe_open(folder / STATE, "np") as state:
        keys = [key for key in state.keys() if key.startswith(prefix)]  # noqa: SIM118 (it is no dict)
        return {key.removeprefix(prefix): np.array(state.get_tensor(key)) for key in keys}
