"""Training arguments with the detector's settings and tuned defaults."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import TrainingArguments

from ..data.options import DataOptions
from ..decision.calibration import rows_needed
from ..defaults import BATCH_SIZE, DEFAULT_RATE, MAX_LENGTH
from ..modeling.precision import check_precision, default_device, has_fast_bf16


def _setting(default: Any, description: str) -> Any:
    return field(default=default, metadata={"help": description})


def as_mapping(value: Mapping[Any, Any] | str | None, setting: str) -> Mapping[Any, Any] | None:
    """A setting that a command line gives as JSON."""
    try:
        value = json.loads(value) if isinstance(value, str) else value
    except ValueError:
        raise ValueError(f"{setting} is {value!r}, which is neither a mapping nor one in JSON.") from None
    if value is not None and not isinstance(value, Mapping):
        raise ValueError(f"{setting} must be a mapping, not {value!r}.")
    return value


@dataclass
class DetectorSettings(DataOptions):
    """What `IDILConfig` adds. These defaults also hold under a plain `TrainingArguments`."""

    loss: str = _setting("idil_ce", "A name in hf_selfood.losses.LOSSES, or a loss object.")
    loss_settings: dict | str | None = _setting(None, "Keywords for the named loss.")
    scorer: str = _setting("auto", "A name in hf_selfood.scorers.SCORERS, or a scorer object.")
    scorer_settings: dict | str | None = _setting(None, "Keywords for the named scorer.")
    false_reject_rate: float | None = _setting(
        DEFAULT_RATE, "The share of in-distribution text to reject. None lets OOD examples choose."
    )
    per_class_thresholds: bool | None = _setting(None, "A threshold for each predicted label. On for `rcl` alone.")
    max_length: int = _setting(MAX_LENGTH, "Where raw text is cut, in tokens.")
    precision: str = _setting("auto", "Of the detector's forward pass: auto, float32 or bfloat16.")
    class_weight: dict | str | None = _setting(None, 'Weights of the labels in the loss: "balanced", or a mapping.')
    # The rest shape training. They are off under a plain `TrainingArguments`, and None leaves them to the recipe.
    batch_by_length: bool = _setting(True, "Train on batches of similar length.")
    freeze_embeddings: bool | None = _setting(None, "Leave the token embeddings as they are. By default by the recipe.")
    freeze_layers: float | None = _setting(
        None, "The share of lower layers to leave as they are. By default by the recipe."
    )
    refit_head: bool | None = _setting(None, "After `idil_ce`, fit the last layer again. By default by the recipe.")
    dropout: float | str | None = _setting(
        "auto", 'Replaces every dropout rate. None keeps them; "auto" is by the recipe.'
    )


@dataclass
class IDILConfig(DetectorSettings, TrainingArguments):
    """`TrainingArguments` with the fields of `DetectorSettings` and `DataOptions`, and these other defaults.

    A setting that is None is filled in from the recipe, the data, the model or the hardware.
    """

    num_train_epochs: float | None = _setting(None, "Passes over the data. By default more for less data.")  # type: ignore[assignment]
    per_device_train_batch_size: int = _setting(BATCH_SIZE, "Rows in a training batch on each device.")
    per_device_eval_batch_size: int = _setting(64, "Rows in an evaluation batch on each device.")
    learning_rate: float | None = _setting(None, "The peak rate. By default lower for wider models.")  # type: ignore[assignment]
    warmup_steps: float | None = _setting(None, "Steps of warm-up, or a share of all steps.")  # type: ignore[assignment]
    bf16: bool | None = _setting(None, "Mixed precision. By default on where the hardware has it.")  # type: ignore[assignment]
    save_total_limit: int | None = _setting(2, "Checkpoints to keep.")

    def __post_init__(self) -> None:
        DataOptions.__post_init__(self)
        check_precision(self.precision)
        if self.false_reject_rate is not None:
            rows_needed(self.false_reject_rate)
        if self.freeze_layers is not None and not 0 <= self.freeze_layers < 1:
            raise ValueError(f"freeze_layers is a share from 0 up to, but below, 1, not {self.freeze_layers}.")
        on_cpu = self.use_cpu or not torch.accelerator.is_available()
        self.use_cpu: bool = on_cpu
        self.dataloader_pin_memory: bool = self.dataloader_pin_memory and not on_cpu
        if self.bf16 is None:
            self.bf16 = not self.fp16 and has_fast_bf16(torch.device("cpu") if on_cpu else default_device())
        warmup, self.warmup_steps = self.warmup_steps, self.warmup_steps or 0
        TrainingArguments.__post_init__(self)
        self.warmup_steps = warmup

    def to_dict(self) -> dict[str, Any]:
        """Loggers need JSON, so loss and scorer objects appear by name."""
        values = super().to_dict()
        return values | {
            key: type(values[key]).__name__ for key in ("loss", "scorer") if not isinstance(values[key], str)
        }


def settings_of(args: TrainingArguments) -> DetectorSettings:
    if isinstance(args, IDILConfig):
        return args
    precision = "auto" if args.bf16 else "float32"
    return DetectorSettings(
        precision=precision,
        batch_by_length=False,
        freeze_embeddings=False,
        freeze_layers=0,
        refit_head=False,
        dropout=None,
    )
