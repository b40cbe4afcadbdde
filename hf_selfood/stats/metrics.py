"""The OOD metrics as plain functions. Their source is metrics/ood_metrics, installed as `hf_selfood.ood_metrics`."""

import numpy as np

from hf_selfood.ood_metrics.core import KEYS, LOWER_IS_BETTER, accepted_counts, compute_ood_metrics

__all__ = ["KEYS", "LOWER_IS_BETTER", "accepted_counts", "compute_ood_metrics", "separation"]


def separation(inside: np.ndarray, outside: np.ndarray) -> dict[str, float]:
    """The metrics of two sets of scores: one in-distribution, one OOD."""
    return compute_ood_metrics(np.concatenate([inside, outside]), np.repeat([0, 1], [len(inside), len(outside)]))
