"""Teaching a fitted detector new rows, with no change to its encoder."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from ..data.examples import Text
from ..data.labels import listing
from ..decision.verdicts import meaning_vectors
from ..modeling.head import Head, output_layer
from ..parts import Parts
from ..scorers import Auto
from ..scoring.memory import NO_FOLD, CalibrationRows, Memory
from ..stats.bank import balanced_sample
from ..text.copies import copy_keys
from .data import OtherTexts
from .traffic import DOUBTFUL, MAX_TRAFFIC, find_ood

logger = logging.getLogger(__name__)

MAX_OOD_ROWS = 2048  # rows marked by a person are kept first, and then the newest
HEAD_ROWS = 4096
SAME_VECTOR = 0.999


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


def outside_of(scorer: Auto) -> Tensor:
    return scorer.state.get("outside", scorer.state["bank"][:0])


def counted(parts: Parts, key: Literal["training_rows", "traffic_rows", "ood_rows", "updates"], added: int) -> Parts:
    """With more of something in its `info`."""
    info = parts.manifest.info.copy()
    info[key] = info.get(key, 0) + added
    return parts._replace(manifest=replace(parts.manifest, info=info))


def read_rows(parts: Parts, texts: Sequence[Text], labels: np.ndarray | None = None) -> CalibrationRows:
    """The readable ones, as the detector reads them. Without `labels`, each carries its index as its label."""
    labels, found, start = np.arange(len(texts)) if labels is None else labels, [], 0
    for chunk in parts.procedure.chunks(texts):
        own = labels[start : (start := start + len(chunk))]
        found.append(CalibrationRows.of(parts.procedure.read(parts.backend, chunk), chunk, own))
    return CalibrationRows.concatenate(found)


def p_values(parts: Parts, rows: CalibrationRows) -> np.ndarray:
    return parts.calibration.p_values(
        parts.procedure.final_scores(rows.scores, rows.closest, rows.lengths), rows.closest
    )


def recalibrated(parts: Parts, held: CalibrationRows) -> Parts:
    """With the threshold of these rows."""
    memory, old = memory_of(parts)[0], parts.calibration
    calibration = held.calibration(parts.procedure, len(parts.manifest.labels), old.rate, old.per_class)
    return parts._replace(calibration=calibration, memory=replace(memory, calibration=held))


def _fold_scores(scorer: Auto, bank_folds: np.ndarray, held: CalibrationRows) -> np.ndarray:
    """The scores of the kept views, each by the scorer without that row's fold."""
    scores, state = np.empty(len(held)), scorer.state
    for fold in np.unique(held.folds):
        rest, own = torch.from_numpy(bank_folds != fold), held.folds == fold
        bank, labels = state["bank"][rest], state["labels"][rest]
        without = scorer if fold == NO_FOLD else scorer.refitted(bank, labels, labels, outside_of(scorer))
        scores[own] = without.score_views(state["bank"].new_tensor(held.views[own])).cpu().numpy()
    return scores


@torch.no_grad()
def with_scorer(
    parts: Parts, scorer: Auto, bank_folds: np.ndarray, marked: np.ndarray, head: Head | None = None
) -> Parts:
    """With another scorer, and the threshold that goes with it.

    Each calibration score moves by as much as the score of its kept views does. So what the views cannot tell stays
    in it: the model of its fold, the back end's rounding, and its other readings.
    """
    (memory, old), held = memory_of(parts), memory_of(parts)[0].calibration
    moved = _fold_scores(scorer, bank_folds, held) - _fold_scores(old, memory.learnt.bank_folds, held)
    head = head or Head.of(output_layer(parts.backend.as_torch().encoder.model))
    backend = parts.backend.with_parts(scorer, head, parts.manifest.labels)
    memory = replace(memory, learnt=replace(memory.learnt, bank_folds=bank_folds, marked=marked))
    held = replace(held, scores=held.scores + moved, bare_scores=held.bare_scores + moved)
    return recalibrated(parts._replace(backend=backend, memory=memory), held)


@torch.no_grad()
def _with_outside(parts: Parts, rows: CalibrationRows, by_a_person: bool) -> Parts:
    if not len(rows):
        return parts
    memory, scorer = memory_of(parts)
    state, old = scorer.state, outside_of(scorer)
    new = old.new_tensor(meaning_vectors(rows.views[np.random.default_rng(0).permutation(len(rows))[:MAX_OOD_ROWS]]))
    # A text that comes again, as it will when weeks overlap, takes the place of its earlier self.
    same = ((old @ new.T) > SAME_VECTOR).cpu().numpy()
    stays, marked = ~same.any(1), memory.learnt.marked
    marked = np.concatenate([same[marked].any(0) | by_a_person, marked[stays]])
    kept = np.argsort(~marked, kind="stable")[:MAX_OOD_ROWS]
    outside = torch.cat([new, old[torch.from_numpy(stays)]])[kept]
    taught = scorer.refitted(state["bank"], state["labels"], torch.arange(len(state["bank"])), outside)
    order = taught.state["rows"].numpy()
    taught.state["rows"] = state["rows"][order]
    return with_scorer(parts, taught, memory.learnt.bank_folds[order], marked[kept])


def _unseen(parts: Parts, texts: Sequence[Text], limit: int) -> list[Text]:
    """An even sample of the distinct texts that no labelled row copies."""
    memory = memory_of(parts)[0]
    keys, first = np.unique(copy_keys(texts), return_index=True)  # in the order of their hashes
    labelled = np.isin(keys, memory.learnt.keys) | np.isin(keys, memory.calibration.keys)
    return [texts[row] for row in first[~labelled][:limit]]


def learn_other_texts(parts: Parts, other: OtherTexts) -> Parts:
    """With the OOD examples learnt, and then what is OOD in the traffic."""
    ood, traffic = other.ood, other.traffic
    if unlabelled := _unseen(parts, other.unlabelled, MAX_OOD_ROWS):
        if np.sum(p_values(parts, rows := read_rows(parts, unlabelled)) > DOUBTFUL) > len(rows) / 2:
            logger.warning(
                "Most of the %d rows with no label look in scope, so they count as traffic, not as OOD.", len(rows)
            )
            traffic = [*traffic, *other.unlabelled]
        else:
            logger.warning('The %d rows with no label count as "none of these".', len(rows))
            ood = [*ood, *unlabelled]
    if ood := _unseen(parts, ood, MAX_OOD_ROWS):
        parts = counted(_with_outside(parts, read_rows(parts, ood), by_a_person=True), "ood_rows", len(ood))
    if traffic := _unseen(parts, traffic, MAX_TRAFFIC):
        rows, bank = read_rows(parts, traffic), memory_of(parts)[1].state["bank"].cpu().numpy()
        if (look := parts.procedure.second_look) is not None:  # a mistyped text is doubtful for its typos
            rows = rows[~look.mistyped(parts.backend, [traffic[row] for row in rows.labels])]
        texts, size = [traffic[row] for row in rows.labels], len(parts.calibration.scores)
        found = rows[find_ood(texts, rows, p_values(parts, rows), bank, size)]
        near = [parts.manifest.labels[label] for label, _ in Counter(found.closest.tolist()).most_common()]
        advice = f" They lie nearest {listing(near)}; if they are in scope, label some (`selfood review`)." * bool(near)
        logger.warning("Of %d distinct texts in the traffic, %d are learnt as OOD.%s", len(traffic), len(found), advice)
        parts = counted(_with_outside(parts, found, by_a_person=False), "traffic_rows", len(traffic))
    return parts
