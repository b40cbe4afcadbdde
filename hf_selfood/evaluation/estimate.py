"""Estimating how well unseen labels are detected, with no OOD data."""

from collections.abc import Callable

import numpy as np

from ..data.examples import Examples
from ..data.options import DataOptions
from ..data.scope import ood_labels_among
from ..detector import OODDetector
from ..stats.metrics import separation

HELD_OUT_SHARE, MAX_OOD_ROWS = 0.25, 2000


def held_out_labels(train: Examples, seed: int, options: DataOptions) -> set[str]:
    ood_labels = ood_labels_among(train.label_names, options)
    names = [name for name in train.label_names if name not in ood_labels]
    if len(names) < 3:
        raise ValueError(
            f"Estimating OOD detection holds out whole labels, so it needs three. The data has {len(names)}."
        )
    return {
        names[index]
        for index in np.random.default_rng(seed).permutation(len(names))[: max(int(HELD_OUT_SHARE * len(names)), 1)]
    }


def estimate_ood(
    fit: Callable[[Examples, Examples | None], OODDetector],
    train: Examples,
    validation: Examples | None,
    seed: int,
    options: DataOptions,
) -> dict[str, float]:
    """Get a detector from `fit` without some labels, and see how it tells their rows from its calibration rows."""
    held = held_out_labels(train, seed, options)
    unknown = train.where(label in held for label in train.labels).texts
    detector = fit(
        train.where(label not in held for label in train.labels),
        validation and validation.where(label not in held for label in validation.labels),
    )
    rows = np.random.default_rng(seed).permutation(len(unknown))[:MAX_OOD_ROWS]
    verdicts = detector.predict([unknown[row] for row in rows])
    return separation(detector.calibration.scores, np.array([verdict["ood_score"] for verdict in verdicts])) | {
        "ood_rejected": float(np.mean([verdict["is_ood"] for verdict in verdicts])),
        "held_out_labels": len(held),
    }
