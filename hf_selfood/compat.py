"""Every private name of transformers and torch that we use. A new release of either is checked here alone."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset, Sampler
from transformers import PreTrainedConfig, Trainer, TrainingArguments
from transformers.trainer_utils import TrainOutput


def silence_onnx_exporter() -> None:
    """It turns its log on whatever `verbose` says, and on a failure would print the whole graph to stdout."""
    torch._C._jit_set_onnx_log_enabled(False)


def use_plain_attention(config: PreTrainedConfig) -> None:
    """For a model that is built already."""
    config._attn_implementation = "eager"


class OpenTrainer(Trainer):
    """A `Trainer` with public hooks in the places where it has none."""

    @contextmanager
    def training_loop(self, checkpoint: str | None) -> Iterator[None]:
        """Surrounds the loop. Only here is the model final: `train` calls `model_init` and loads a checkpoint first."""
        yield

    def own_sampler(self, batch_size: int) -> Sampler[int] | None:
        """The order of the training rows, or None for Trainer's."""
        return None

    def write_model(self, folder: str, write_weights: Callable[[TrainingArguments], None]) -> None:
        """Write a checkpoint or the final model. `write_weights` is Trainer's way, given the arguments to pickle."""
        write_weights(self.args)

    def push_checkpoint(self, checkpoint_folder: str) -> None:
        """Upload a checkpoint that was just written."""

    def save_without_pushing(self) -> None:
        self.save_model(_internal_call=True)

    def forget_evaluation_loaders(self) -> None:
        """With persistent workers, Trainer would reuse one loader for every data set."""
        self._eval_dataloaders: dict[str, DataLoader] = {}

    def training_loader(self, dataset: Dataset, column: str, wrap: Callable[[Any], Any]) -> DataLoader:
        """Trainer's loader over another data set, with one more column, and with its collator wrapped."""
        collator: Any = self.data_collator
        self.data_collator = wrap(self._get_collator_with_removed_columns(collator))
        self._signature_columns: Any = [*(self._signature_columns or ()), column]
        try:
            sampler: Any = self._get_train_sampler
            return self._get_dataloader(dataset, "Training", self._train_batch_size, sampler, True)
        finally:
            self.data_collator = collator

    def _inner_training_loop(
        self,
        batch_size: int | None = None,
        args: TrainingArguments | None = None,
        resume_from_checkpoint: str | None = None,
        trial: Any = None,
        ignore_keys_for_eval: list[str] | None = None,
    ) -> TrainOutput:
        with self.training_loop(resume_from_checkpoint):
            return super()._inner_training_loop(batch_size, args, resume_from_checkpoint, trial, ignore_keys_for_eval)

    def _get_train_sampler(self, train_dataset: Dataset | None = None) -> Sampler | None:
        own = self.own_sampler(self._train_batch_size)
        return super()._get_train_sampler(train_dataset) if own is None else own

    def _save(self, output_dir: str | None = None, state_dict: dict[str, torch.Tensor] | None = None) -> None:
        def write_weights(args: TrainingArguments) -> None:
            stand_in = copy.copy(self)
            stand_in.args = args
            Trainer._save(stand_in, output_dir, state_dict)

        self.write_model(output_dir or str(self.args.output_dir), write_weights)

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        self.push_checkpoint(checkpoint_folder)
