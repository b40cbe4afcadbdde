"""The saved format: a plain classifier's folder, plus one JSON file and one safetensors file."""

import hashlib
import json
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from ..decision.calibration import Calibration
from ..modeling.encoder import Encoder
from ..modeling.head import Head
from ..modeling.loading import label_names, quiet
from ..registry import name_of
from ..scorers import SCORERS, Scorer

FORMAT_VERSION = 1
MANIFEST, STATE, WEIGHTS = "ood_detector.json", "ood_detector.safetensors", "model.safetensors"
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
DETECTOR_FILES = (*MODEL_FILES, STATE, MANIFEST)


def _fingerprint(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def scorer_name(scorer: Scorer) -> str:
    return name_of(scorer, SCORERS)


def save(
    folder: Path,
    encoder: Encoder,
    scorer: Scorer,
    calibration: Calibration,
    info: dict[str, Any],
) -> None:
    """Write everything aside, then move it in. While files move there is no manifest, so no mixture can load."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".saving-") as name:
        staged = Path(name)
        with quiet():
            encoder.model.save_pretrained(staged)
        encoder.tokenizer.save_pretrained(staged)
        tensors = {f"scorer.{key}": value for key, value in scorer.state.items()}
        tensors["calibration.scores"] = torch.from_numpy(calibration.scores)
        tensors["calibration.closest"] = torch.from_numpy(calibration.closest)
        if encoder.score_head is not None:
            tensors |= {f"score_head.{key}": value for key, value in encoder.score_head._asdict().items()}
        safetensors.torch.save_file({key: value.cpu().contiguous() for key, value in tensors.items()}, staged / STATE)
        manifest = {
            "format_version": FORMAT_VERSION,
            "scorer": {"name": scorer_name(scorer), "settings": scorer.settings()},
            "labels": label_names(encoder.model.config),
            "max_length": encoder.max_length,
            "precision": encoder.precision,
            "false_reject_rate": calibration.rate,
            "per_class_thresholds": calibration.per_class,
            "sha256": {file: _fingerprint(staged / file) for file in (WEIGHTS, STATE)},
            "info": info,
        }
        (staged / MANIFEST).write_text(json.dumps(manifest, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
        for file in reversed(DETECTOR_FILES):
            (folder / file).unlink(missing_ok=True)
        for path in sorted(staged.iterdir(), key=lambda path: path.name == MANIFEST):
            path.replace(folder / path.name)


def read_manifest(folder: Path, name: str) -> dict[str, Any]:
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
        expected = {} if newer else {file: manifest["sha256"][file] for file in (WEIGHTS, STATE)}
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
    return manifest


def load(folder: Path, name: str) -> tuple[Encoder, Scorer, Calibration, dict[str, Any]]:
    manifest = read_manifest(folder, name)
    kind = manifest["scorer"]["name"]
    if kind not in SCORERS:
        raise ValueError(
            f"{name} uses a custom scorer. Before loading, set hf_selfood.scorers.SCORERS[{kind!r}] to it."
        )
    try:
        with quiet():
            model = AutoModelForSequenceClassification.from_pretrained(
                os.fspath(folder), dtype=torch.float32, use_safetensors=True, trust_remote_code=False
            )
            tokenizer = AutoTokenizer.from_pretrained(os.fspath(folder), trust_remote_code=False)
    except Exception as error:  # tokenizers raises a bare Exception
        raise ValueError(
            f"{name}: the config or tokenizer is truncated or damaged ({error}). Save it again."
        ) from error
    if len(tokenizer) <= len(tokenizer.all_special_tokens) or label_names(model.config) != manifest["labels"]:
        raise ValueError(f"{name}: the tokenizer is missing, or config.json has other labels. Save the detector again.")
    tensors = safetensors.torch.load_file(folder / STATE)

    def group(prefix: str) -> dict[str, torch.Tensor]:
        # Copies, so that a later save to this folder does not pull the mapped file from under us.
        return {key[len(prefix) :]: value.clone() for key, value in tensors.items() if key.startswith(prefix)}

    encoder = Encoder(model.requires_grad_(False), tokenizer, manifest["max_length"], manifest["precision"])
    if head := group("score_head."):
        encoder.score_head = Head(**head)
    scorer = SCORERS[kind](**manifest["scorer"]["settings"])
    scorer.state = group("scorer.")
    calibration = Calibration(
        np.array(tensors["calibration.scores"].numpy()),
        np.array(tensors["calibration.closest"].numpy()),
        len(manifest["labels"]),
        manifest["false_reject_rate"],
        manifest["per_class_thresholds"],
    )
    return encoder, scorer, calibration, manifest["info"]
