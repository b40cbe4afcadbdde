"""Teaching a fitted detector what is out of scope: from examples, and from its traffic."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from ..data.examples import Text
from ..data.labels import listing
from ..decision.verdicts import meaning_vectors
from ..parts import Parts
from ..scoring.memory import MAX_FOLDS, NO_FOLD, OodRows
from ..text.copies import copy_keys
from .data import OtherTexts
from .teaching import counted, memory_of, p_values, read_rows, same_from, scores_without, with_scorer
from .traffic import DOUBTFUL, MAX_TRAFFIC, find_ood, voters_among

logger = logging.getLogger(__name__)

MAX_OOD_ROWS = 2048  # rows marked by a person are kept first, and then the newest


@torch.no_grad()
def _with_only(parts: Parts, ood: OodRows) -> Parts:
    """With these OOD rows in place of its own."""
    memory, scorer = memory_of(parts)
    bank, outside = scorer.state["bank"], ood.learnt_without(NO_FOLD)
    taught = scorer.refitted(bank, scorer.state["labels"], torch.arange(len(bank)), bank.new_tensor(outside))
    order = taught.state["rows"].numpy()
    taught.state["rows"] = scorer.state["rows"][order]
    return with_scorer(parts, taught, memory.learnt.bank_folds[order], ood)


def _joined(parts: Parts, new: OodRows) -> OodRows:
    memory, scorer = memory_of(parts)
    old, new = memory.ood, new[np.random.default_rng(0).permutation(len(new))[:MAX_OOD_ROWS]]
    # A text that comes again, as it will when weeks overlap, is kept once, and as marked if it ever was.
    same = old.vectors @ new.vectors.T > same_from(scorer)
    joined = new[~same[old.marked].any(0)] + old[old.marked | ~same.any(1)]
    return joined[np.argsort(~joined.marked, kind="stable")[:MAX_OOD_ROWS]]


@torch.no_grad()
def _ood_in_traffic(parts: Parts, traffic: Sequence[Text]) -> OodRows:
    """Judged by what people have labelled alone. Judged by earlier traffic too, each week's mistakes would spread."""
    if not (known := memory_of(parts)[0].ood).marked.all():
        parts = _with_only(parts, known[known.marked])
    (memory, scorer), rows = memory_of(parts), read_rows(parts, traffic)
    if (look := parts.procedure.second_look) is not None:  # a mistyped text is doubtful for its typos
        rows = rows[~look.mistyped(parts.backend, [traffic[row] for row in rows.labels])]
    rows = rows[voters_among([traffic[row] for row in rows.labels], rows.closest)]
    bank, size = scorer.state["bank"].cpu().numpy(), len(parts.calibration.scores)
    chosen = np.zeros((len(rows), MAX_FOLDS + 1), bool)
    chosen[:] = find_ood(rows, p_values(parts, rows), bank, size)[:, None]
    if chosen.any():
        own = scores_without(NO_FOLD, scorer, memory, rows.views)
        for fold in set(memory.calibration.folds.tolist()) - {NO_FOLD}:
            moved = replace(rows, scores=rows.scores + scores_without(fold, scorer, memory, rows.views) - own)
            chosen[:, fold] = find_ood(rows, p_values(parts, moved), bank[memory.learnt.bank_folds != fold], size)
    near = [
        parts.manifest.labels[label] for label, _ in Counter(rows.closest[chosen[:, NO_FOLD]].tolist()).most_common()
    ]
    advice = f" They lie nearest {listing(near)}; if they are in scope, label some (`selfood review`)." * bool(near)
    logger.warning(
        "Of %d distinct texts in the traffic, %d are learnt as OOD.%s", len(traffic), chosen[:, NO_FOLD].sum(), advice
    )
    return OodRows(meaning_vectors(rows.views), np.zeros(len(rows), bool), chosen)[np.flatnonzero(chosen.any(1))]


def _unseen(parts: Parts, texts: Sequence[Text], limit: int) -> list[Text]:
    """An even sample of the distinct texts that no labelled row copies."""
    memory = memory_of(parts)[0]
    keys, first = np.unique(copy_keys(texts), return_index=True)  # in the order of their hashes
    labelled = np.isin(keys, memory.learnt.keys) | np.isin(keys, memory.calibration.keys)
    return [texts[row] for row in first[~labelled][:limit]]


def with_ood_examples(parts: Parts, texts: Sequence[Text]) -> tuple[Parts, OodRows | None]:
    """With the examples counted, and the OOD rows that its scorer is yet to learn in place of its own, if any."""
    memory = memory_of(parts)[0]
    if copies := int(np.isin(copy_keys(texts), memory.learnt.keys).sum()):
        logger.warning("Left out %d OOD examples that the training data has under a label.", copies)
    if not (texts := _unseen(parts, texts, MAX_OOD_ROWS)):
        return parts, None
    marked = OodRows.marked_by_a_person(meaning_vectors(read_rows(parts, texts).views))
    return counted(parts, "ood_rows", len(texts)), _joined(parts, marked) if len(marked) else None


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
    parts, marked = with_ood_examples(parts, ood)
    parts = parts if marked is None else _with_only(parts, marked)
    if traffic := _unseen(parts, traffic, MAX_TRAFFIC):
        if len(found := _ood_in_traffic(parts, traffic)):
            parts = _with_only(parts, _joined(parts, found))
        parts = counted(parts, "traffic_rows", len(traffic))
    return parts
