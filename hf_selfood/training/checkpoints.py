"""Finding a checkpoint to resume from, and keeping the loss's state in it."""

import copy
import json
from pathlib import Path

import safetensors.torch
from transformers import TrainingArguments

from ..losses import Loss
from .config import IDILConfig

LOSS_STATE = "loss_state.safetensors"


def last_whole_checkpoint(folder: str | Path) -> str | None:
    """Trainer writes its state last, so a checkpoint without one was cut short."""
    found = (path for path in Path(folder).glob("checkpoint-*") if path.name.removeprefix("checkpoint-").isdigit())
    for path in sorted(found, key=lambda path: -int(path.name.removeprefix("checkpoint-"))):
        try:
            json.loads((path / "trainer_state.json").read_bytes())
        except (OSError, ValueError):
            continue
        return str(path)
    return None


def picklable(args: TrainingArguments) -> TrainingArguments:
    """Arguments for a checkpoint, which pickles them: a user's loss may be a lambda."""
    if not isinstance(args, IDILConfig):
        return args
    args, names = copy.copy(args), args.to_dict()
    args.loss, args.scorer = names["loss"], names["scorer"]
    return args


def save_loss(loss: Loss, folder: str) -> None:
    if state := loss.state_dict():
        safetensors.torch.save_file(state, Path(folder, LOSS_STATE))


def load_loss(loss: Loss, folder: str) -> bool:
    """Whether there was a state to load. A checkpoint of the stock Trainer has none."""
    if found := bool(loss.state_dict()) and Path(folder, LOSS_STATE).exists():
        loss.load_state_dict(safetensors.torch.load_file(Path(folder, LOSS_STATE)))
    return found
