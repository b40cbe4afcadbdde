"""A `Trainer` that runs one of our losses. It knows nothing of detectors."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Sampler
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.trainer_pt_utils import LengthGroupedSampler

from ..compat import OpenTrainer
from ..fitting.features import make_encoder
from ..losses import CrossEntropy, Loss, Step
from ..modeling.encoder import Encoder
from ..modeling.head import Head, output_layer
from ..modeling.loading import label_names
from ..modeling.plain import plain_copy, unwrapped
from ..text.tokens import OOD, Rows
from . import checkpoints
from .config import DetectorSettings
from .data import ROW_KEY, Numbered, NumberingCollator, is_stream
from .recipe import Survey, frozen_and_steady
from .sampler import EpochSampler
from .step import across_ranks, adversarial_vectors, pooled_vectors


class LossTrainer(OpenTrainer):
    """Set these attributes before training.

    Attributes:
        settings: with nothing left open.
        loss: the trainer's own.
        rows: the rows of `train_dataset`, in its order, or the first of a stream.
        text_tokenizer: the tokenizer that made them.
        survey: of the model as it is now, if one is at hand.
    """

    settings: DetectorSettings
    loss: Loss
    rows: Rows
    text_tokenizer: PreTrainedTokenizerBase
    survey: Survey | None = None
    ran_own_loss = False
    """False after a run in which a subclass's `compute_loss` took the place of ours."""
    loss_is_scaled_for_ga = False  # the loss is a mean over one micro-batch, so Trainer must divide it

    @property
    def classifier(self) -> nn.Module:
        assert self.model is not None
        return self.model

    @property
    def config(self) -> PreTrainedConfig:
        return unwrapped(self.classifier).config

    def encoder(self, max_length: int, initial: nn.Module | None = None) -> Encoder:
        """Around a copy of the model as it is now. Detection reads the body of `initial`, if that is given."""
        model, trains_head = plain_copy(self.classifier), self.loss.trains_head
        untuned = None if initial is None else cast(PreTrainedModel, plain_copy(initial).base_model)
        precision, head = (self.settings.precision, None) if trains_head else ("float32", Head.of(output_layer(model)))
        return make_encoder(model, self.text_tokenizer, max_length, precision, head, untuned)

    def prepare_loss(self) -> None:
        self.model_accepts_loss_kwargs = False
        self.loss.prepare(len(self.rows), len(label_names(self.config)), self.config.get_text_config().hidden_size)
        self.loss.to(self.args.device)

    @contextmanager
    def training_loop(self, checkpoint: str | None) -> Iterator[None]:
        self.prepare_loss()
        survey, self.survey, self.ran_own_loss = self.survey, None, False
        resumed = checkpoint is not None and checkpoints.load_loss(self.loss, checkpoint)
        if self.loss.warm_starts and not resumed:
            if survey is None or checkpoint is not None:
                survey = Survey.of(self.encoder(int(self.rows.lengths.max()) + 1), self.rows)
            self.loss.start_from(survey.last_layer.to(self.args.device), survey.labels.to(self.args.device))
            if (layer := output_layer(self.classifier)).weight.requires_grad and not survey.head_is_trained:
                survey.start_at_class_means(layer)
        with frozen_and_steady(self.classifier, self.settings):
            yield

    def compute_loss(
        self,
        model: nn.Module,
        inputs: dict[str, Any],
        return_outputs: bool = False,
        num_items_in_batch: Tensor | int | None = None,
    ) -> Tensor | tuple[Tensor, SequenceClassifierOutput]:
        """The loss of one micro-batch. In training its pairs span all ranks."""
        inputs = dict(inputs)
        labels, rows = inputs.pop("labels").reshape(-1).long(), inputs.pop(ROW_KEY, None)
        outputs = model(**inputs, output_hidden_states=self.loss.needs_vectors, return_dict=True)
        step = Step(progress=self.state.global_step / max(self.state.max_steps, 1))
        if model.training:
            take = partial(across_ranks, self.accelerator)
            step.adversarial = partial(adversarial_vectors, self.classifier, inputs, take)
            self.ran_own_loss = True
        else:
            take = partial(torch.index_select, dim=0, index=(labels != OOD).nonzero()[:, 0])
        step.rows = None if rows is None else take(rows)
        step.vectors = take(pooled_vectors(outputs, inputs)) if self.loss.needs_vectors else None
        logits, known = outputs["logits"], take(labels)
        if self.loss.training != model.training:
            self.loss.train(model.training)
        loss = self.loss(take(logits.float()), known, step) if len(known) else logits.new_zeros(())
        # Every output becomes a prediction, so the hidden states stay behind.
        return (loss, SequenceClassifierOutput(loss=loss, logits=logits)) if return_outputs else loss

    def get_train_dataloader(self) -> DataLoader:
        if not self.loss.needs_rows:
            return super().get_train_dataloader()
        return self.training_loader(Numbered(self.train_dataset), ROW_KEY, NumberingCollator)

    def own_sampler(self, batch_size: int) -> Sampler[int] | None:
        grouped = self.settings.batch_by_length and self.args.train_sampling_strategy == "random"
        if is_stream(self.train_dataset) or not (grouped or type(self.loss).order is not Loss.order):
            return None
        if isinstance(self.loss, CrossEntropy):  # it needs no pairs, so Trainer's own grouping will do
            return LengthGroupedSampler(
                batch_size * self.args.gradient_accumulation_steps, lengths=self.rows.lengths.tolist()
            )

        def position() -> tuple[int, float]:
            epoch = int(self.state.epoch or 0)
            return epoch, epoch / max(self.state.num_train_epochs, 1)

        seed = self.args.seed if self.args.data_seed is None else self.args.data_seed
        return EpochSampler(self.rows, self.loss, batch_size, grouped, seed, position)
