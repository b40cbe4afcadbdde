"""Trainer's evaluation, prediction and search, for raw text and with OOD rows."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from torch.utils.data import DataLoader
from transformers.trainer_utils import EvalLoopOutput, PredictionOutput, default_compute_objective

from ..detector import OODDetector
from ..stats.metrics import KEYS, separation
from .data import is_raw, is_stream, rows_to_predict, subset
from .plan import Plan
from .pushing import PushingTrainer

UNPUBLISHED = ("loss", "runtime", "_per_second", "_time", "epoch", "_delta")


class EvaluatingTrainer(PushingTrainer):
    train_dataset: Any
    eval_dataset: Any
    _plan: Plan
    _ood_metrics: dict[str, float]

    def _fit_detector(self) -> OODDetector:
        """A detector around the model as it is now."""
        raise NotImplementedError

    def evaluate(
        self, eval_dataset: Any = None, ignore_keys: list[str] | None = None, metric_key_prefix: str = "eval"
    ) -> dict[str, float]:
        """Trainer's evaluation on the labelled rows, with the OOD metrics if some rows are out of scope.

        After training, the figures of the trainer's own `eval_dataset` go on the model card.

        Args:
            eval_dataset: tokenised data or raw text. By default the trainer's own; with none, the accuracy on the
                calibration rows is returned.
            ignore_keys, metric_key_prefix: as for `Trainer`.
        """
        data, own = self.eval_dataset if eval_dataset is None else eval_dataset, eval_dataset is None
        if isinstance(data, dict):
            return super().evaluate(eval_dataset, ignore_keys, metric_key_prefix)
        if isinstance(data, str) and isinstance(self.eval_dataset, dict) and data in self.eval_dataset:
            data, own = self.eval_dataset[data], True
        if data is None:
            if self.detector is None:
                raise ValueError("Evaluation needs an eval_dataset.")
            return {
                f"{metric_key_prefix}_{key}": value
                for key, value in self.detector.info["metrics"]["calibration"].items()
            }
        dataset, rows = self._plan.read(data, "validation")
        outside = rows.is_ood | np.isin(rows.labels, self._plan.preparer.ood_outputs)
        if outside.any():
            detector = self.detector or self._fit_detector()
            scores = np.concatenate([detector.score_rows(chunk.texts, chunk) for chunk in rows.chunks()])
            # A set of OOD rows alone is compared with the calibration rows.
            self._ood_metrics = separation(
                detector.calibration.scores if outside.all() else scores[~outside], scores[outside]
            )
        if rows.is_ood.all():
            dataset = self._plan.fit_data().calibration
        elif rows.is_ood.any():
            whole = not is_stream(dataset) and len(dataset) == len(rows)
            dataset = subset(dataset if whole else rows, np.flatnonzero(~rows.is_ood))
        self.forget_evaluation_loaders()
        metrics = super().evaluate(dataset, ignore_keys, metric_key_prefix)
        if self.detector is not None and (own or data is self.eval_dataset):
            shown = {
                key: value
                for key, value in metrics.items()
                if isinstance(value, Real) and not key.endswith(UNPUBLISHED)
            }
            if figures := {key.removeprefix(f"{metric_key_prefix}_"): float(value) for key, value in shown.items()}:
                self.detector.info["metrics"][metric_key_prefix] = figures
        return metrics

    def evaluation_loop(
        self,
        dataloader: DataLoader,
        description: str,
        prediction_loss_only: bool | None = None,
        ignore_keys: list[str] | None = None,
        metric_key_prefix: str = "eval",
    ) -> EvalLoopOutput:
        # Added here, they reach the log, the callbacks and the choice of the best checkpoint.
        added, self._ood_metrics = {f"{metric_key_prefix}_{key}": value for key, value in self._ood_metrics.items()}, {}
        output = super().evaluation_loop(dataloader, description, prediction_loss_only, ignore_keys, metric_key_prefix)
        return output._replace(metrics={**(output.metrics or {}), **added})

    def predict(
        self, test_dataset: Any, ignore_keys: list[str] | None = None, metric_key_prefix: str = "test"
    ) -> PredictionOutput:
        """Trainer's logits, also of raw text, with or without labels. For verdicts, call `detector.predict`.

        Args:
            test_dataset: tokenised data, or raw text from any source that the reader takes.
            ignore_keys, metric_key_prefix: as for `Trainer`.
        """
        if is_raw(test_dataset, self._plan.collator):
            test_dataset = rows_to_predict(test_dataset, self._plan.preparer)
        return super().predict(test_dataset, ignore_keys, metric_key_prefix)

    def hyperparameter_search(
        self,
        hp_space: Callable[..., dict[str, Any]] | None = None,
        compute_objective: Callable[[dict[str, float]], float] | None = None,
        n_trials: int = 20,
        direction: str | list[str] = "minimize",
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """Trainer's search. Its default objective is the sum of your own metrics, as ever.

        With none of those but with OOD rows, it is FPR95 when minimising and AUROC when maximising.

        Args:
            hp_space: as for `Trainer`. Under an `IDILConfig` it may also set `loss` and `scorer`.
            compute_objective, n_trials, direction, args, kwargs: as for `Trainer`.
        """

        def objective(metrics: dict[str, float]) -> float:
            own = {key: value for key, value in metrics.items() if key.removeprefix("eval_") not in KEYS}
            if len(own) < len(metrics) and all(key.endswith(UNPUBLISHED) for key in own):
                return metrics["eval_auroc" if direction == "maximize" else "eval_fpr95"]
            return default_compute_objective(own)

        return super().hyperparameter_search(
            hp_space, compute_objective or objective, n_trials, direction, *args, **kwargs
        )
