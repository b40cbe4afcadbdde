"""Training arguments with the detector's settings and tuned defaults."""

from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import TrainingArguments

from ..data.options import DataOptions
from ..decision.calibration import DEFAULT_RATE, rows_needed
from ..defaults import BATCH_SIZE, MAX_LENGTH
from ..modeling.precision import check_precision, default_device, has_fast_bf16


def _setting(default: Any, description: str) -> Any:
    return field(default=default, metadata={"help": description})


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
    # The rest shape training, and are off under a plain `TrainingArguments`.
    batch_by_length: bool = _setting(True, "Train on batches of similar length that still mix labels.")
    freeze_embeddings: bool = _setting(True, "Leave the token embeddings as they are.")
    freeze_layers: float | None = _setting(
        None, "The share of lower layers to leave as they are. By default 0.5, or 0 for labels such as sentiment."
    )
    refit_head: bool = _setting(True, "With `idil_ce`, fit the last layer again on the trained features.")
    dropout: float | None = _setting(0.0, "Replaces every dropout rate of the model. None keeps them.")


@dataclass
class IDILConfig(DetectorSettings, TrainingArguments):
    """`TrainingArguments` with the fields of `DetectorSettings` and `DataOptions`, and these other defaults.

    `num_train_epochs=None` sets the epochs from the size of the data, and `bf16=None` sets it from the hardware.
    """

    _VALID_DICT_FIELDS = [*TrainingArguments._VALID_DICT_FIELDS, "loss_settings", "scorer_settings"]

    num_train_epochs: float | None = _setting(None, "Passes over the data. By default more for less data.")
    per_device_train_batch_size: int = _setting(BATCH_SIZE, "Rows in a training batch on each device.")
    per_device_eval_batch_size: int = _setting(64, "Rows in an evaluation batch on each device.")
    learning_rate: float | None = _setting(None, "The peak rate. By default lower for wider models.")
    warmup_steps: float = _setting(0.1, "Steps of warm-up, or a share of all steps.")
    bf16: bool | None = _setting(None, "Mixed precision. By default on where the hardware has instructions for it.")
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
        TrainingArguments.__post_init__(self)

    def to_dict(self) -> dict[str, Any]:
        """Loggers need JSON, so loss and scorer objects appear by name."""
        values = super().to_dict()
        return values | {
            key: type(values[key]).__name__ for key in ("loss", "scorer") if not isinstance(values[key], str)
        }


def settings_of(args: Any) -> DetectorSettings:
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
