"""Keeping calibration rows apart from training rows."""

import logging
import math
from typing import Any

import numpy as np

from ..data.labels import folded
from ..decision.calibration import require_rows, rows_needed
from ..stats.bank import rank_within_label
from ..text.tokens import Rows

logger = logging.getLogger(__name__)

HOLD_OUT_SHARE = 0.1
MAX_HOLD_OUT = 2000


def text_keys(rows: Rows, tokenizer: Any) -> np.ndarray:
    """One number a row, equal for rows that the model reads as the same text, apart from case and spaces."""
    return np.array(
        [
            hash(folded(text))
            for chunk in rows.chunks()
            for text in tokenizer.batch_decode([row[0].tolist() for row in chunk.tokens])
        ],
        dtype=np.int64,
    )


def hold_out(rows: Rows, tokenizer: Any, rate: float, seed: int, extra: bool) -> tuple[np.ndarray, np.ndarray]:
    """Indices of training and of calibration rows: seeded, stratified, and with no text on both sides.

    `extra` makes room for the third of the calibration rows that OOD examples use up.
    """
    _, first, text, copies = np.unique(
        text_keys(rows, tokenizer), return_index=True, return_inverse=True, return_counts=True
    )
    distinct = np.sort(first[~rows.blank[first]])
    labels, rng = rows.labels[distinct], np.random.default_rng(seed)
    # A repeated text goes last: holding it out would take all its copies from training.
    ranks = rank_within_label(labels, np.lexsort((rng.random(len(distinct)), copies[text[distinct]])))
    sizes = np.bincount(labels, minlength=1)[labels]
    spare = np.flatnonzero(ranks < sizes // 2)
    require_rows(
        len(spare),
        rate,
        f" to spare, since at most half of each label's distinct texts ({len(distinct)} in all) is used",
    )
    size = max(
        math.ceil(rows_needed(rate) * (1.5 if extra else 1)),
        min(math.ceil(HOLD_OUT_SHARE * len(distinct)), MAX_HOLD_OUT),
    )
    position = (ranks + rng.random(len(ranks))) / sizes
    held = np.sort(distinct[spare[position[spare].argsort()[:size]]])
    logger.warning(
        "No calibration data given: held out %d of %d training rows to set the threshold.", len(held), len(rows)
    )
    return np.flatnonzero(~np.isin(text, text[held])), held


def usable_calibration(calibration: Rows, train: Rows, tokenizer: Any, rate: float) -> Rows:
    """The rows that may set the threshold: labelled, not blank, and no copies of training rows."""
    known = calibration.select(~calibration.is_ood & ~calibration.blank)
    copies = np.isin(text_keys(known, tokenizer), text_keys(train, tokenizer))
    detail = f" once {copies.sum()} copies of training texts are left out" if copies.any() else ""
    require_rows(int((~copies).sum()), rate, detail)
    if copies.any():
        logger.warning("Left out %d calibration rows that also occur in the training data.", copies.sum())
    return known.select(~copies)


def served_length(train: Rows, calibration: Rows) -> int:
    """Where to cut new text, given rows that someone else tokenised: where they were cut, or at the longest."""
    longest = int(calibration.lengths.max())
    # If no calibration row is as long as many training rows are, calibration was cut shorter, and its length rules.
    was_cut = np.mean(train.lengths <= longest) ** len(calibration) < 1e-3
    return longest if was_cut else max(longest, int(train.lengths.max()))
