"""OOD metrics from sorted scores. Needs NumPy alone, so that a Hub copy works without hf_selfood."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

LOWER_IS_BETTER = ("fpr95", "fpr95_ood_positive", "detection_error", "balanced_detection_error")
KEYS = ("auroc", *LOWER_IS_BETTER, "aupr_in", "aupr_out")


def _numbers(values: Any, name: str) -> np.ndarray:
    if hasattr(values, "detach"):
        values = values.detach().cpu().double()
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"`{name}` must hold one number a row: {error}") from None
    if array.ndim != 1:
        raise ValueError(f"`{name}` must hold one number a row, but has shape {array.shape}.")
    return array


def checked(predictions: ArrayLike, references: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Float64 scores and a boolean OOD mask, or a ValueError that names the first bad row."""
    scores, flags = _numbers(predictions, "predictions"), _numbers(references, "references")
    if len(scores) != len(flags):
        raise ValueError(f"Got {len(scores)} predictions but {len(flags)} references.")
    if (missing := np.isnan(scores)).any():
        raise ValueError(f"`predictions` holds NaN, first at row {missing.argmax()}.")
    is_ood = flags == 1
    if (bad := ~is_ood & (flags != 0)).any():
        raise ValueError(
            f"`references` must be 0 (in-distribution) or 1 (OOD), but row {bad.argmax()} is {flags[bad.argmax()]:g}."
        )
    return scores, is_ood


def accepted_counts(scores: np.ndarray, is_ood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In-distribution and OOD rows accepted at each threshold, from none to all. Tied scores share a threshold."""
    merged = np.concatenate([np.sort(scores[~is_ood]), np.sort(scores[is_ood])])
    order = merged.argsort(kind="stable")  # two sorted runs merge in linear time
    ranked = merged[order]
    accepted = np.flatnonzero(np.concatenate([[True], ranked[1:] != ranked[:-1], [True]]))
    outside = np.zeros(len(scores) + 1, dtype=np.int64)
    np.cumsum(order >= len(scores) - is_ood.sum(), out=outside[1:])
    outside = outside[accepted]
    return (accepted - outside).astype(np.float64), outside.astype(np.float64)


def compute_ood_metrics(predictions: ArrayLike, references: ArrayLike) -> dict[str, float]:
    """Every metric in `KEYS`, as a fraction.

    Args:
        predictions: one score a row. Higher means more out of distribution (OOD).
        references: 1 for an OOD row, and 0 for an in-distribution one.
    """
    scores, is_ood = checked(predictions, references)
    n_out = int(is_ood.sum())
    n_in = len(scores) - n_out
    if not n_in or not n_out:
        raise ValueError(f"`references` needs both classes, but holds {n_in} in-distribution and {n_out} OOD rows.")
    in_accepted, out_accepted = accepted_counts(scores, is_ood)
    in_rejected, out_rejected = n_in - in_accepted, n_out - out_accepted
    in_step, out_step = np.diff(in_accepted), np.diff(out_accepted)
    # Whole-number ceilings: 0.95 * n in floating point can land on the wrong side.
    accepts_95 = np.searchsorted(in_accepted, -(-19 * n_in // 20))
    rejects_95 = np.searchsorted(out_accepted, n_out // 20, side="right") - 1
    values = {
        "auroc": (out_step @ in_accepted[1:] - out_step @ in_step / 2) / (n_in * n_out),
        "fpr95": out_accepted[accepts_95] / n_out,
        "fpr95_ood_positive": in_rejected[rejects_95] / n_in,
        "detection_error": (in_rejected + out_accepted).min() / len(scores),
        "balanced_detection_error": (in_rejected * n_out + out_accepted * n_in).min() / (2 * n_in * n_out),
        "aupr_in": in_step @ (in_accepted[1:] / (in_accepted[1:] + out_accepted[1:])) / n_in,
        "aupr_out": out_step @ (out_rejected[:-1] / (out_rejected[:-1] + in_rejected[:-1])) / n_out,
    }
    return {key: float(value) for key, value in values.items()}
