"""Out-of-distribution detection metrics for `evaluate.load`."""

from typing import Any

import datasets
import evaluate

from .core import checked, compute_ood_metrics

_DESCRIPTION = "How well a score separates out-of-distribution (OOD) rows from in-distribution rows."

_INPUTS = """
Args:
    predictions: one OOD score a row. Higher means more out of distribution.
    references: 1 for an OOD row, 0 for an in-distribution row.
Returns:
    auroc, fpr95, fpr95_ood_positive, detection_error, balanced_detection_error, aupr_in and aupr_out, as fractions.
"""


class OODMetrics(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        # Narrower types would merge near scores, and turn a reference of 0.7 into 0.
        number = datasets.Value("float64")
        return evaluate.MetricInfo(
            description=_DESCRIPTION,
            citation="",
            inputs_description=_INPUTS,
            features=datasets.Features({"predictions": number, "references": number}),
        )

    def add_batch(self, *, predictions: Any = None, references: Any = None, **kwargs: Any) -> None:
        """Add a batch of scores. A bad batch is refused whole, and earlier batches are kept."""
        scores, is_ood = checked(predictions, references)
        super().add_batch(predictions=scores.tolist(), references=is_ood.astype(float).tolist(), **kwargs)

    def compute(self, *, predictions: Any = None, references: Any = None, **kwargs: Any) -> dict[str, float] | None:
        """Compute the metrics over the given rows and those added before."""
        if self.writer is None and self.num_process == 1:
            if predictions is None or references is None:
                raise ValueError("Pass `predictions` and `references`, or call `add_batch` first.")
            return self._compute(predictions, references, **kwargs)  # nothing is stored, so skip Arrow
        return super().compute(predictions=predictions, references=references, **kwargs)

    def _compute(self, predictions: Any, references: Any) -> dict[str, float]:
        return compute_ood_metrics(predictions, references)
