"""`Trainer`, with an IDIL loss and a calibrated detector at the end."""

import copy
from functools import partial
from typing import Any

import numpy as np
import torch
from transformers import Trainer
from transformers.modeling_outputs import SequenceClassifierOutput

from .. import defaults
from ..detector import OODDetector
from ..fitting.fit import choosing_rows, fit_parts, make_scorer
from ..fitting.prepare import make_encoder
from ..losses import LOSSES, Loss, Step
from ..modeling import loading
from ..modeling.head import Head, output_layer
from ..registry import name_of
from ..stats.metrics import LOWER_IS_BETTER, separation
from ..text.tokens import OOD, Rows
from . import checkpoints, start
from .config import IDILConfig, settings_of
from .data import ROW_KEY, Numbered, NumberingCollator, is_raw, is_stream, subset
from .plan import plan_run
from .pushing import HubMethods
from .sampler import EpochSampler
from .step import across_ranks, adversarial_vectors, batch_keys, pooled_vectors


class IDILTrainer(HubMethods, Trainer):
    """A `Trainer` for sequence classification whose result can also say "none of these".

    It takes Trainer's arguments. Beyond them, `model` may be a name, the data may be raw text with string labels, and
    `ood_examples` may hold a few OOD texts with which to choose the scorer. Evaluation rows with a null label are OOD:
    they feed the metrics alone.

    Attributes:
        detector: the calibrated `OODDetector`, once `train` has returned.
    """

    train_dataset: Any
    eval_dataset: Any
    data_collator: Any
    _signature_columns: list[str] | None
    loss_is_scaled_for_ga = False  # the loss is a mean over one micro-batch, so Trainer must divide it

    def __init__(
        self,
        model: Any = None,
        args: Any = None,
        data_collator: Any = None,
        train_dataset: Any = None,
        eval_dataset: Any = None,
        processing_class: Any = None,
        model_init: Any = None,
        compute_loss_func: Any = None,
        *more: Any,
        ood_examples: Any = None,
        **kwargs: Any,
    ) -> None:
        if compute_loss_func is not None:
            raise ValueError(
                "IDILTrainer computes its own loss. Pass yours as IDILConfig(loss=...), not compute_loss_func."
            )
        args = IDILConfig() if args is None else args
        self.settings = settings = settings_of(args)
        self.loss = start.make_loss(settings, args.label_smoothing_factor)
        scorer = self.loss.scorer if settings.scorer == "auto" else settings.scorer
        self.scorer = make_scorer(
            scorer, settings.scorer_settings, settings.false_reject_rate, ood_examples is not None
        )
        self.detector: OODDetector | None = None
        self._refits_head = settings.refit_head and self.loss.warm_starts
        self._ood_metrics: dict[str, float] = {}
        if model is None and model_init is None:
            model = defaults.MODEL
        plan = plan_run(
            model if model is not None else start.call(model_init),
            args,
            settings,
            data_collator,
            train_dataset,
            eval_dataset,
            processing_class,
            ood_examples,
        )
        self._plan = plan
        if plan.data is not None:
            choosing_rows(plan.data, self.scorer, settings.false_reject_rate)
        if self.loss.needs_rows and is_stream(plan.train_dataset):
            raise ValueError("This loss keeps a count for each training row, so it cannot train on a stream.")
        if isinstance(args, IDILConfig):
            self.settings = args = start.with_defaults(args, plan.model, len(plan.data.train) if plan.data else 0)
        if (args.metric_for_best_model or "").endswith(LOWER_IS_BETTER):
            args.greater_is_better = False  # Trainer assumes True for any name but a loss's
        super().__init__(
            None if model is None else plan.model,
            args,
            data_collator,
            plan.train_dataset,
            plan.eval_dataset,
            plan.reader.tokenizer if processing_class is None and data_collator is None else processing_class,
            model_init,
            None,
            *more,
            **kwargs,
        )
        self.model_accepts_loss_kwargs = False
        self._prepare_loss()

    def _prepare_loss(self) -> None:
        config = self.model.config
        self.loss.prepare(len(self._plan.data.train) if self._plan.data else 0, config.num_labels, config.hidden_size)
        self.loss.to(self.args.device)

    def compute_loss(
        self, model: Any, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        """The loss of one micro-batch. In training its pairs span all ranks."""
        inputs = dict(inputs)
        labels, rows = inputs.pop("labels").reshape(-1).long(), inputs.pop(ROW_KEY, None)
        outputs = model(**inputs, output_hidden_states=self.loss.needs_vectors, return_dict=True)
        step = Step(progress=self.state.global_step / max(self.state.max_steps, 1))
        if model.training:
            take = partial(across_ranks, self.accelerator)
            step.adversarial = partial(adversarial_vectors, self.model, inputs, take)
            step.keys = take(batch_keys(inputs)) if self.loss.labels_are_faint else None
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

    def get_train_dataloader(self) -> Any:
        if not self.loss.needs_rows:
            return super().get_train_dataloader()
        collator = self.data_collator
        self.data_collator = NumberingCollator(self._get_collator_with_removed_columns(collator))
        self._signature_columns = [*(self._signature_columns or ()), ROW_KEY]
        try:
            numbered = Numbered(self.train_dataset)
            return self._get_dataloader(numbered, "Training", self._train_batch_size, self._get_train_sampler, True)
        finally:
            self.data_collator = collator

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        grouped = self.settings.batch_by_length and self.args.train_sampling_strategy == "random"
        if (
            self._plan.data is None
            or is_stream(self.train_dataset)
            or not (grouped or type(self.loss).order is not Loss.order)
        ):
            return super()._get_train_sampler(train_dataset)

        def position() -> tuple[int, float]:
            epoch = int(self.state.epoch or 0)
            return epoch, epoch / max(self.state.num_train_epochs, 1)

        seed = self.args.seed if self.args.data_seed is None else self.args.data_seed
        return EpochSampler(self._plan.data.train, self.loss, self._train_batch_size, grouped, seed, position)

    def train(self, resume_from_checkpoint: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Train, then fit and calibrate `detector` on the final weights, or on the best if those are restored."""
        if resume_from_checkpoint is True:
            resume_from_checkpoint = checkpoints.last_whole_checkpoint(self.args.output_dir) or True
        if self.train_dataset is not self._plan.train_dataset or self.eval_dataset is not self._plan.eval_dataset:
            self._plan.set_data(self.train_dataset, self.eval_dataset)
            self.train_dataset, self.eval_dataset = self._plan.train_dataset, self._plan.eval_dataset
        self.detector = None
        result = super().train(resume_from_checkpoint, *args, **kwargs)
        self.detector = self._fit_detector()
        if self._refits_head:  # so that `model` stays the classifier that is saved
            output_layer(self.model).load_state_dict(output_layer(self.detector.model).state_dict())
        return result

    def _inner_training_loop(self, *args: Any, resume_from_checkpoint: str | None = None, **kwargs: Any) -> Any:
        # Only here is the model final: `train` calls `model_init`, and loads a checkpoint, first.
        self._prepare_loss()
        loading.set_label_names(self.model.config, self._plan.saved_names)
        resumed = resume_from_checkpoint and checkpoints.load_loss(self.loss, resume_from_checkpoint)
        if self.loss.warm_starts and not resumed:
            start.warm_start(self.model, self._encoder(), self._plan.rows().train, self.loss)
        start.apply_settings(self.model, self.settings, self.loss.labels_are_faint)
        return super()._inner_training_loop(*args, resume_from_checkpoint=resume_from_checkpoint, **kwargs)

    def _encoder(self) -> Any:
        model, plan = loading.plain_copy(self.model), self._plan
        precision = self.settings.precision if self.loss.trains_head else "float32"
        head = None if self.loss.trains_head else Head.of(output_layer(model))
        return make_encoder(model, plan.reader.tokenizer, plan.reader.max_length, precision, head)

    def _fit_detector(self) -> OODDetector:
        per_class = self.settings.per_class_thresholds
        return OODDetector(
            *fit_parts(
                self._encoder(),
                self._plan.rows(),
                self._plan.reader.names,
                copy.deepcopy(self.scorer),
                self.settings.false_reject_rate,
                fit_head=self._refits_head or not self.loss.trains_head,
                per_class=self.loss.per_class_thresholds if per_class is None else per_class,
                loss=name_of(self.loss, LOSSES),
            )
        )

    def evaluate(self, eval_dataset: Any = None, ignore_keys: Any = None, metric_key_prefix: str = "eval") -> Any:
        """Trainer's evaluation on the labelled rows, with the OOD metrics if some rows have a null label."""
        data = self.eval_dataset if eval_dataset is None else eval_dataset
        if isinstance(data, dict):
            return super().evaluate(eval_dataset, ignore_keys, metric_key_prefix)
        if isinstance(data, str) and isinstance(self.eval_dataset, dict) and data in self.eval_dataset:
            data = self.eval_dataset[data]
        dataset, rows = self._plan.read(data)
        if rows.is_ood.any():
            detector = self.detector or self._fit_detector()
            if rows.is_ood.all():  # a set of OOD rows alone is compared with the calibration rows
                rows = Rows.concatenate([self._plan.rows().calibration, rows])
            scores = np.concatenate([detector.backend.run(chunk).scores for chunk in rows.chunks()])
            self._ood_metrics = separation(scores[~rows.is_ood], scores[rows.is_ood])
            detector.info["metrics"][metric_key_prefix] = dict(self._ood_metrics)
            whole = not is_stream(dataset) and len(dataset) == len(rows)
            dataset = subset(dataset if whole else rows, np.flatnonzero(~rows.is_ood))
        self._eval_dataloaders: dict[str, Any] = {}  # Trainer would reuse one loader for every data set
        return super().evaluate(dataset, ignore_keys, metric_key_prefix)

    def evaluation_loop(self, *args: Any, metric_key_prefix: str = "eval", **kwargs: Any) -> Any:
        # Added here, they reach the log, the callbacks and the choice of the best checkpoint.
        added, self._ood_metrics = self._ood_metrics, {}
        output = super().evaluation_loop(*args, metric_key_prefix=metric_key_prefix, **kwargs)
        output.metrics.update({f"{metric_key_prefix}_{key}": value for key, value in added.items()})
        return output

    def predict(self, test_dataset: Any, *args: Any, **kwargs: Any) -> Any:
        """Trainer's logits. For verdicts, call `detector.predict`."""
        if is_raw(test_dataset, self._plan.reader.collator):
            test_dataset, _ = self._plan.reader.read(test_dataset, "test")
        return super().predict(test_dataset, *args, **kwargs)

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        output_dir = output_dir or self.args.output_dir
        if self.detector is not None:
            if self.args.should_save:
                self.detector.save_pretrained(output_dir)
            return
        arguments, self.args = self.args, start.picklable(self.args)
        try:
            super()._save(output_dir, state_dict)
        finally:
            self.args = arguments
        if self.args.should_save:
            checkpoints.save_loss(self.loss, output_dir)
