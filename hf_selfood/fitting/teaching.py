"""What every way of teaching a fitted detector shares: reading rows, and moving the threshold with the scorer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from ..data.examples import Text
from ..modeling.head import Head, output_layer
from ..parts import Parts
from ..scorers import Auto
from ..scoring.memory import NO_FOLD, CalibrationRows, Memory, OodRows
from ..stats.bank import balanced_sample

HEAD_ROWS = 4096
SAME_TEXT = 0.01  # of the mean distance between training texts. Torch's and int8's vectors of a text are within it


def same_from(scorer: Auto) -> float:
    """The cosine from which two vectors are taken for those of one text."""
    return 1 - SAME_TEXT * float(scorer.state["variance"])


def head_sample(sentences: Tensor, labels: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """What is kept of the last layer's inputs, with their labels."""
    found = labels.cpu().numpy()
    rows = balanced_sample(found, HEAD_ROWS)
    return sentences.cpu().clamp(-6e4, 6e4).half().numpy()[rows], found[rows]


def memory_of(parts: Parts) -> tuple[Memory, Auto]:
    scorer = parts.backend.as_torch().scorer
    if parts.memory is None or not isinstance(scorer, Auto):
        raise ValueError(parts.lacks_memory("Updating"))
    return parts.memory, scorer


def counted(parts: Parts, key: Literal["training_rows", "traffic_rows", "ood_rows", "updates"], added: int) -> Parts:
    """With more of something in its `info`."""
    info = parts.manifest.info.copy()
    info[key] = info.get(key, 0) + added
    return parts._replace(manifest=replace(parts.manifest, info=info))


def read_rows(parts: Parts, texts: Sequence[Text], labels: np.ndarray | None = None) -> CalibrationRows:
    """The readable ones, as the detector reads them. Without `labels`, each carries its index as its label."""
    if not texts:
        raise ValueError("None of the rows has one of the detector's labels.")
    labels, found, start = np.arange(len(texts)) if labels is None else labels, [], 0
    for chunk in parts.procedure.chunks(texts):
        own = labels[start : (start := start + len(chunk))]
        found.append(CalibrationRows.of(parts.procedure.read(parts.backend, chunk), chunk, own))
    return CalibrationRows.concatenate(found)


def p_values(parts: Parts, rows: CalibrationRows) -> np.ndarray:
    return parts.calibration.p_values(parts.procedure.final_scores(rows, rows.lengths), rows.closest)


def recalibrated(parts: Parts, held: CalibrationRows) -> Parts:
    """With the threshold of these rows."""
    memory, old = memory_of(parts)[0], parts.calibration
    calibration = held.calibration(parts.procedure, len(parts.manifest.labels), old.rate, old.per_class)
    return parts._replace(calibration=calibration, memory=replace(memory, calibration=held))


def scores_without(fold: int, scorer: Auto, memory: Memory, views: np.ndarray) -> np.ndarray:
    """The scores of kept views, by the scorer as it would be without one fold of its rows."""
    bank = scorer.state["bank"]
    if fold != NO_FOLD:
        rest = torch.from_numpy(memory.learnt.bank_folds != fold)
        labels = scorer.state["labels"][rest]
        scorer = scorer.refitted(bank[rest], labels, labels, bank.new_tensor(memory.ood.learnt_without(fold)))
    return scorer.score_views(bank.new_tensor(views)).cpu().numpy()


@torch.no_grad()
def with_scorer(parts: Parts, scorer: Auto, bank_folds: np.ndarray, ood: OodRows, head: Head | None = None) -> Parts:
    """With another scorer, and the threshold that goes with it.

    Each calibration score moves by as much as the score of its kept views does. So what the views cannot tell stays
    in it: the model of its fold, the back end's rounding, and its other readings.
    """
    before, old = memory_of(parts)
    after, held = replace(before, learnt=replace(before.learnt, bank_folds=bank_folds), ood=ood), before.calibration
    moved = np.empty(len(held))
    for fold in np.unique(held.folds).tolist():
        views = held.views[held.folds == fold]
        moved[held.folds == fold] = scores_without(fold, scorer, after, views) - scores_without(
            fold, old, before, views
        )
    head = head or Head.of(output_layer(parts.backend.as_torch().encoder.model))
    parts = parts._replace(backend=parts.backend.with_parts(scorer, head, parts.manifest.labels), memory=after)
    return recalibrated(parts, replace(held, scores=held.scores + moved, bare_scores=held.bare_scores + moved))
