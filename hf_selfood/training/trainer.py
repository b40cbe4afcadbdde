"""`Trainer`, with an IDIL loss and a calibrated detector at the end."""

import copy
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from torch import nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase, TrainingArguments
from transformers.trainer_utils import TrainOutput

from ..data.examples import Source
from ..detector import OODDetector
from ..fitting.features import make_encoder
from ..fitting.fit import Fitter
from ..fitting.selection import check_scorer, make_scorer
from ..fitting.suspects import Suspect, suspect_rows
from ..hub.manifest import Info, check_target
from ..losses import LOSSES
from ..modeling import loading
from ..modeling.head import output_layer
from ..registry import name_of
from ..scorers import Auto
from ..stats.metrics import LOWER_IS_BETTER
from ..text.tokens import Rows
from . import checkpoints
from .checks import check_arguments, with_working_precision
from .config import IDILConfig, as_mapping, settings_of
from .data import Collator, TrainerData, is_stream
from .evaluating import EvaluatingTrainer
from .folds import train_fold
from .objective import class_weights, make_loss
from .plan import initial_model, plan_run
from .recipe import Survey, with_defaults

logger = logging.getLogger(__name__)


class IDILTrainer(EvaluatingTrainer):
    """A `Trainer` for sequence classification whose result can also say "none of these".

    Args:
        model: a sequence classifier, or the name of an encoder. By default, a small one that can read the data.
        args: a `TrainingArguments`, which is obeyed as given, or an `IDILConfig`.
        data_collator: as for `Trainer`.
        train_dataset: tokenised data, or raw text with labels from any source that the reader takes. Rows with a null
            or an out-of-scope label are examples of OOD text.
        eval_dataset: rows that also set the threshold. Those with a null label are OOD, and feed the metrics alone.
        processing_class: the tokenizer. By default the model's.
        model_init: as for `Trainer`.
        compute_loss_func: refused. Pass a loss as `IDILConfig(loss=...)`.
        more: Trainer's other arguments.
        ood_examples: texts that are out of scope, which the scorer learns.
        traffic: unlabelled texts, in and out of scope mixed, among which the scorer finds OOD ones to learn.
        kwargs: Trainer's other arguments.

    Attributes:
        detector: the calibrated `OODDetector`, once `train` has returned.
        suspect_rows: then, the training rows whose label looks wrong: `row`, from 0, `label` and `suggested_label`.
    """

    def __init__(
        self,
        model: loading.Name | nn.Module | None = None,
        args: TrainingArguments | None = None,
        data_collator: Collator | None = None,
        train_dataset: TrainerData | None = None,
        eval_dataset: TrainerData | dict[str, TrainerData] | None = None,
        processing_class: PreTrainedTokenizerBase | None = None,
        model_init: Callable[..., PreTrainedModel] | None = None,
        compute_loss_func: None = None,
        *more: Any,
        ood_examples: Source | None = None,
        traffic: Source | None = None,
        **kwargs: Any,
    ) -> None:
        if compute_loss_func is not None:
            raise ValueError(
                "IDILTrainer computes its own loss. Pass yours as IDILConfig(loss=...), not compute_loss_func."
            )
        args = IDILConfig() if args is None else args
        check_arguments(args)
        self.settings = settings_of(args)
        self.loss = make_loss(self.settings, args.label_smoothing_factor)
        self._make_scorer()
        start = initial_model(model_init) if model is None and model_init is not None else model
        plan = plan_run(
            start,
            args,
            self.settings,
            data_collator,
            train_dataset,
            eval_dataset,
            processing_class,
            ood_examples,
            traffic,
        )
        self._plan, self.text_tokenizer, self._broad = plan, plan.preparer.tokenizer, False
        self.detector: OODDetector | None = None
        self.suspect_rows: list[Suspect] = []
        self._initial: nn.Module | None = None
        self._ood_metrics: dict[str, float] = {}
        args = with_working_precision(args, plan.model, self.text_tokenizer)
        if plan.data is not None:
            self._survey_model(plan.model, args)
        if isinstance(args, IDILConfig):
            width = loading.load_config(plan.model).get_text_config().hidden_size
            self.settings = args = with_defaults(args, self._broad, width, len(plan.data.labelled) if plan.data else 0)
        if (args.metric_for_best_model or "").endswith(LOWER_IS_BETTER):
            args = copy.copy(args) if self.settings is not args else args
            args.greater_is_better = False  # Trainer assumes True for any name but a loss's
        self._set_up(args)
        tokenizer = self.text_tokenizer if processing_class is None and data_collator is None else processing_class
        given = None if model is None and model_init is not None else plan.model
        super().__init__(
            given,
            args,
            data_collator,
            self.train_dataset,
            self.eval_dataset,
            tokenizer,
            model_init,
            None,
            *more,
            **kwargs,
        )
        self.prepare_loss()

    def _make_scorer(self) -> None:
        choice = self.loss.scorer if self.settings.scorer == "auto" else self.settings.scorer
        self.scorer = make_scorer(choice, as_mapping(self.settings.scorer_settings, "scorer_settings"))

    def _survey_model(self, model: nn.Module, args: TrainingArguments) -> None:
        plain, plan = loading.plain_copy(model).to(args.device), self._plan
        encoder = make_encoder(plain, self.text_tokenizer, plan.preparer.max_length, self.settings.precision)
        self.survey = Survey.of(encoder, plan.fit_data().labelled)
        self._broad = self.survey.broad
        was_saved_with_head = "ForSequenceClassification" in "".join(plain.config.architectures or ())
        if was_saved_with_head and self.survey.head_is_trained and not plan.fit_data().given and not self._broad:
            logger.warning(
                "The model knows these labels already. If it has learnt these rows too, give an eval_dataset of others."
            )

    @property
    def _reads_untuned(self) -> bool:
        return self._broad and isinstance(self.scorer, Auto)

    def _set_up(self, args: TrainingArguments) -> None:
        """The loss, the scorer and Trainer's data sets, from the settings and the plan as they are now."""
        plan, settings, data = self._plan, self.settings, self._plan.data
        labels = np.empty(0, np.int64) if data is None else data.labelled.labels
        weights = class_weights(settings.class_weight, [plan.preparer.names, plan.saved_names], labels)
        self.loss = make_loss(settings, args.label_smoothing_factor, weights, self._broad)
        self._make_scorer()
        self.rows, self.train_dataset, self.eval_dataset = Rows.from_encodings([], None, 0), None, plan.eval_dataset
        if data is not None:
            check_scorer(
                self.scorer, plan.preparer.rate, bool(data.other.ood or data.other.unlabelled), bool(data.other.traffic)
            )
            saving = as_mapping(args.activation_checkpointing_kwargs, "activation_checkpointing_kwargs") or {}
            if args.activation_checkpointing and saving.get("use_reentrant") and isinstance(self.loss, LOSSES["rcl"]):
                raise ValueError("The loss 'rcl' takes a gradient within each step, which needs use_reentrant=False.")
            if self.loss.needs_rows and is_stream(plan.train_dataset):
                raise ValueError("This loss keeps a count for each training row, so it cannot train on a stream.")
            # Detection by the untuned encoder is not spoilt by what the classifier learns.
            learns_all = self._reads_untuned and not (plan.holds_out and plan.eval_dataset is None)
            self.rows = rows = data.labelled if learns_all else data.train
            self.train_dataset = plan.dataset_of(rows)
            if plan.eval_dataset is None and data.groups is None and not learns_all:
                self.eval_dataset = data.calibration
        self._datasets = self.train_dataset, self.eval_dataset

    def train(self, resume_from_checkpoint: str | bool | None = None, *args: Any, **kwargs: Any) -> TrainOutput:
        """Train, then fit and calibrate `detector` on the final weights, or on the best if those are restored.

        Args:
            resume_from_checkpoint: a checkpoint's folder, or True for the last whole one in `output_dir`.
            args, kwargs: as for `Trainer`.
        """
        if self.args.push_to_hub or self.args.save_strategy != "no":
            check_target(str(self.args.output_dir))
        if resume_from_checkpoint is True:
            resume_from_checkpoint = checkpoints.last_whole_checkpoint(str(self.args.output_dir)) or True
        (train, evaluation), plan = self._datasets, self._plan
        if self.train_dataset is not train or self.eval_dataset is not evaluation:
            train = plan.train_source if self.train_dataset is train else self.train_dataset
            plan.set_data(train, plan.eval_dataset if self.eval_dataset is evaluation else self.eval_dataset)
            self.survey = None
            self._set_up(self.args)
        self.detector = None
        self._keep_initial()
        result = super().train(resume_from_checkpoint, *args, **kwargs)
        self.detector = self._fit_detector()
        self.suspect_rows = suspect_rows(self.detector.parts, plan.fit_data().labelled)
        if self.suspect_rows:
            logger.warning("The labels of %d training rows look wrong (`suspect_rows`).", len(self.suspect_rows))
        if self._refits_head:  # so that `model` stays the classifier that is saved
            output_layer(self.classifier).load_state_dict(output_layer(self.detector.model).state_dict())
        return result

    def _keep_initial(self) -> None:
        if self._initial is None and (self._reads_untuned or self._plan.fit_data().groups is not None):
            self._initial = copy.deepcopy(self.classifier)

    @contextmanager
    def training_loop(self, checkpoint: str | None) -> Iterator[None]:
        if self.model_init is not None and checkpoint is None:  # a new model and, in a search, new settings
            self._survey_model(self.classifier, self.args)
            self._set_up(self.args)
            self._initial = None
            self._keep_initial()
        loading.set_label_names(self.config, self._plan.saved_names)
        with super().training_loop(checkpoint):
            yield
        if not self.ran_own_loss and self._overrides_loss:
            logger.warning(
                "%s.compute_loss ran in place of the IDIL loss. For class weights, set class_weight instead.",
                type(self).__name__,
            )

    @property
    def _overrides_loss(self) -> bool:
        return not self.ran_own_loss and type(self).compute_loss is not IDILTrainer.compute_loss

    @property
    def _refits_head(self) -> bool:
        """Never after a subclass's own loss, whose weights a refit would undo."""
        return (
            bool(self.settings.refit_head)
            and self.loss.warm_starts
            and type(self).compute_loss is IDILTrainer.compute_loss
        )

    def _fit_detector(self) -> OODDetector:
        self._keep_initial()
        plan, per_class, length = self._plan, self.settings.per_class_thresholds, self._plan.preparer.max_length
        loading.set_label_names(self.config, plan.saved_names)
        loss = f"{type(self).__name__}.compute_loss" if self._overrides_loss else name_of(self.loss, LOSSES)
        fitter = Fitter(
            plan.preparer,
            plan.fit_data(),
            self.scorer,
            self.loss.per_class_thresholds if per_class is None else per_class,
            self._refits_head or not self.loss.trains_head,
            plan.info | Info(loss=loss),
            self.loss.class_weight,
        )
        if self._reads_untuned or self._initial is None:
            return OODDetector(*fitter.parts(self.encoder(length, self._initial if self._reads_untuned else None)))
        return OODDetector(*fitter.parts(self.encoder(length), partial(train_fold, self, self._initial, length)))

    def write_model(self, folder: str, write_weights: Callable[[TrainingArguments], None]) -> None:
        if self.detector is None:
            write_weights(checkpoints.picklable(self.args))
        if self.args.should_save and self.detector is None:
            checkpoints.save_loss(self.loss, folder)
        elif self.args.should_save and self.detector is not None:
            self.detector.save_pretrained(folder)
