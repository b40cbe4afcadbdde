"""Estimating how well unseen labels are detected, with no OOD data."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..data.examples import Examples
from ..stats.metrics import separation
from .summary import judge

HELD_OUT_SHARE, MAX_OOD_ROWS = 0.25, 2000


def held_out_labels(train: Examples, seed: int) -> set[str]:
    names = train.label_names
    if len(names) < 3:
        raise ValueError(
            f"Estimating OOD detection holds out whole labels, so it needs three. The data has {len(names)}."
        )
    return {
        names[index]
        for index in np.random.default_rng(seed).permutation(len(names))[: max(int(HELD_OUT_SHARE * len(names)), 1)]
    }


def estimate_ood(
    fit: Callable[[Examples, Examples | None], Any], train: Examples, validation: Examples | None, seed: int
) -> dict[str, Any]:
    """Get a detector from `fit` without some labels, and see how it tells their rows from its calibration rows."""
    held = held_out_labels(train, seed)
    known, unknown = set(train.label_names) - held, train.where(label in held for label in train.labels).texts
    detector = fit(
        train.where(label in known for label in train.labels),
        validation and validation.where(label in known for label in validation.labels),
    )
    rows = np.random.default_rng(seed).permutation(len(unknown))[:MAX_OOD_ROWS]
    outside = judge(detector, [unknown[row] for row in rows], None, "Scoring")
    return separation(detector.calibration.scores, outside.scores) | {
        "ood_rejected": float(outside.rejected.mean()),
        "held_out_labels": len(held),
    }
