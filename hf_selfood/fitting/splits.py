"""Choosing the rows that set the threshold. No model may score a row after learning it, or a near-copy of it."""

import logging
import math

import numpy as np

from ..decision.calibration import require_rows
from ..scoring.memory import NO_FOLD
from ..stats.bank import rank_within_label
from ..text.copies import copy_keys, has_near_copy
from .rows import TextRows

logger = logging.getLogger(__name__)

CROSS_FIT_ROWS = 1000  # up to here, a tenth of the rows would make a shaky threshold and a loss to training
HOLD_OUT_SHARE, MAX_HOLD_OUT = 0.1, 2000
THIN_SHARE = 0.02  # of the rows; fewer than this in thin labels barely move the threshold
AUGMENTED_SHARE = 0.6  # of calibration rows with a near-copy in training; natural data stays well below
COMPARED_ROWS = 4000


def distinct(rows: TextRows) -> np.ndarray:
    """The index of the first copy of each text."""
    return np.sort(np.unique(copy_keys(rows.texts), return_index=True)[1])


def wants_cross_fitting(rows: TextRows, groups: np.ndarray) -> bool:
    """Whether rows are too few to spare, or many are of labels that a hold-out would barely show."""
    leaders = np.unique(groups[groups >= 0])
    sizes = np.bincount(rows.labels[leaders], minlength=rows.labels.max() + 1)[rows.labels]
    if np.mean(sizes == 1) > THIN_SHARE:
        return True
    has_thin_labels = np.mean(sizes * HOLD_OUT_SHARE <= 1.5) > THIN_SHARE  # a hold-out would get one row of each
    return (len(leaders) <= CROSS_FIT_ROWS or has_thin_labels) and len(distinct(rows)) <= 3 * CROSS_FIT_ROWS


def assign_folds(rows: TextRows, groups: np.ndarray, count: int) -> np.ndarray:
    """A fold for each row: stratified, with near-copies together, and the same whatever the seed or the rows' order."""
    leaders = np.unique(groups[groups >= 0])
    order = np.lexsort((copy_keys(rows.select(leaders).texts), rows.labels[leaders]))
    folds = np.full(len(rows) + 1, NO_FOLD)  # the last stands for the group -1
    folds[leaders[order]] = np.arange(len(leaders)) % count
    return folds[groups]


def hold_out(rows: TextRows, groups: np.ndarray, least: int, seed: int) -> np.ndarray:
    """A mask of the rows to keep from training: seeded, stratified, in whole groups, and at most half of a label's."""
    leaders, rng = np.unique(groups[groups >= 0]), np.random.default_rng(seed)
    first, labels = distinct(rows), rows.labels[leaders]
    members = np.bincount(groups[first][groups[first] >= 0], minlength=len(rows))[leaders]
    ranks = rank_within_label(labels, rng.permutation(len(leaders)))
    spare = np.flatnonzero(ranks < np.bincount(labels)[labels] // 2)
    # Each label gives by its share of the texts, also where it has more groups than were formed.
    texts_per_group = np.bincount(labels, members)[labels] / np.bincount(labels)[labels]
    position = (ranks + rng.random(len(ranks))) * texts_per_group / np.bincount(rows.labels[first])[labels]
    order = spare[position[spare].argsort()]
    size = max(least, min(math.ceil(HOLD_OUT_SHARE * len(first)), MAX_HOLD_OUT))
    return np.isin(groups, leaders[order[: np.searchsorted(members[order].cumsum(), size) + 1]])


def learnt_among(keys: np.ndarray, learnt_keys: np.ndarray, rate: float) -> np.ndarray:
    """A mask of the calibration rows that the model has learnt. Refuses if the others are too few for the rate."""
    copies = np.isin(keys, learnt_keys)
    detail = f" once {copies.sum()} copies of training texts are left out" if copies.any() else ""
    require_rows(int((~copies).sum()), rate, detail)
    return copies


def without_copies(calibration: TextRows, learnt_keys: np.ndarray, rate: float) -> TextRows:
    """The given rows that the model has not learnt."""
    copies = learnt_among(copy_keys(calibration.texts), learnt_keys, rate)
    if copies.any():
        logger.warning("Left out %d calibration rows that also occur in the training data.", copies.sum())
    return calibration.select(~copies)


def near_copies_to_leave_out(calibration: TextRows, train: TextRows) -> np.ndarray:
    """A mask of the near-copies of training rows, if they are so many that both sets must stem from the same texts."""
    near = has_near_copy(calibration.texts[:: math.ceil(len(calibration) / COMPARED_ROWS)], train.texts)
    if near.mean() <= AUGMENTED_SHARE:
        return np.zeros(len(calibration), bool)
    return near if len(near) == len(calibration) else has_near_copy(calibration.texts, train.texts)
