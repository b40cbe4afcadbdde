"""Teaching a fitted detector labelled rows, of its own labels or of new ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..data.examples import Text, as_string
from ..decision.verdicts import Scored
from ..hub.manifest import Info
from ..modeling.head import Head, output_layer
from ..parts import Parts
from ..scorers import Auto
from ..scorers.auto import meaning
from ..scoring.allowance import excess
from ..scoring.memory import NO_FOLD, Memory, OodRows
from ..text.copies import copy_keys
from ..text.spelling import Vocabulary
from .data import OtherTexts
from .head import fit_head
from .outside import learn_other_texts, with_ood_examples
from .teaching import counted, head_sample, memory_of, same_from, with_scorer

NO_ROW = -1
"""Stands for the row number of a text that came with an update."""
NEARBY_ROWS, FOLDS, BLOCK = 1000, 5, 512
TWIN = 0.9  # copies differ by punctuation and by the back end's rounding


def _head(parts: Parts, sentences: Tensor, labels: Tensor) -> Head:
    """The last layer, drawn towards what it was. A new label starts as the mean of the others, and weighs as one."""
    layer, count = output_layer(parts.backend.as_torch().encoder.model), len(parts.manifest.labels)
    old, sizes = Head.of(layer), labels.bincount(minlength=count).float()
    added = count - len(old.bias)
    start = Head(*(torch.cat([part, part.mean(0).expand(added, *part.shape[1:])]) for part in old))
    weight = torch.ones_like(sizes)
    weight[len(old.bias) :] = (sizes[: len(old.bias)].mean() / sizes[len(old.bias) :]).clamp_min(1)
    return fit_head(sentences, labels, start, layer.bias is not None, weight)


def _left_out_scores(old: Auto, new: Auto, outside: Tensor, views: Tensor, labels: Tensor) -> np.ndarray:
    """Each row of a new label, scored without its fold. Only the old rows near them matter, so the solves are small."""
    vectors, folds, scores = meaning(views), torch.arange(len(labels)) % FOLDS, np.empty(len(labels))
    near = (old.state["bank"] @ vectors.T).amax(1).argsort(descending=True)[:NEARBY_ROWS]
    for fold in folds.unique():
        rest = (folds != fold).to(labels.device)
        small = old.with_styles([views[rest & (labels == label)] for label in labels[rest].unique()])
        known = torch.cat([labels[rest], old.state["labels"][near]])
        small = small.refitted(torch.cat([vectors[rest], old.state["bank"][near]]), known, known, outside)
        small.state["topic_scale"] = new.state["topic_scale"]
        scores[(folds == fold).numpy()] = small.score_views(views[~rest]).cpu().numpy()
    return scores


def _still_outside(scorer: Auto, vectors: Tensor, labels: Tensor, ood: OodRows) -> OodRows:
    """The OOD rows that stay. One from traffic goes if new rows are its nearest, and as near as each other."""
    outside, stays = vectors.new_tensor(ood.vectors), np.ones(len(ood), bool)
    nearest_old = (outside @ scorer.state["bank"].T).amax(1).cpu().numpy()
    for own in (vectors[labels == label] for label in labels.unique()):
        nearest = (outside @ own.T).amax(1).cpu().numpy()
        reach = float((own @ own.T).fill_diagonal_(-1).amax(1).min()) if len(own) > 1 else 1
        stays &= (nearest < same_from(scorer)) & (ood.marked | (nearest < np.maximum(reach, nearest_old)))
    return ood[stays]


def _twins(memory: Memory, scorer: Auto, keys: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """For each text that was learnt before, its place in the bank. For any other, `NO_ROW`."""
    twins, again = np.full(len(keys), NO_ROW), np.isin(keys, memory.learnt.keys)
    bank = scorer.state["bank"].cpu().numpy()
    for block in np.array_split(np.flatnonzero(again), again.sum() // BLOCK + 1):
        similarity = vectors[block] @ bank.T
        twins[block] = np.where(similarity.max(1) > TWIN, similarity.argmax(1), NO_ROW)
    return twins


@torch.no_grad()
def learn_examples(
    parts: Parts, texts: Sequence[Text], labels: np.ndarray, new_labels: Sequence[str], ood_texts: list[Text]
) -> Parts:
    """With all the rows learnt in one solve. `labels` index the detector's own labels, followed by `new_labels`."""
    memory, old = memory_of(parts)
    state, learnt, known = old.state, memory.learnt, len(parts.manifest.labels)
    scored = Scored.concatenate(
        [parts.backend.run(parts.backend.tokenise(chunk)) for chunk in parts.procedure.chunks(texts)]
    )
    # Owners pass their whole training file again. What the detector has already, to learn or to calibrate on, stays so.
    keys, held = copy_keys(texts), memory.calibration
    twins = _twins(memory, old, keys, scored.vectors)
    calibrating = set(zip(held.keys.tolist(), held.labels.tolist(), strict=True))
    is_new = np.array([pair not in calibrating for pair in zip(keys.tolist(), labels.tolist(), strict=True)])
    is_new &= (twins == NO_ROW) | (state["labels"].cpu().numpy()[twins] != labels)
    if not is_new.any():
        return learn_other_texts(parts, OtherTexts(ood_texts))
    texts = [text for text, kept in zip(texts, is_new, strict=True) if kept]
    scored, labels, keys, twins = scored[is_new], labels[is_new], keys[is_new], twins[is_new]
    views, targets = state["bank"].new_tensor(scored.views), state["labels"].new_tensor(labels)
    vectors, added = meaning(views), range(known, known + len(new_labels))
    info = Info(**parts.manifest.info)
    if "data_labels" in info:
        info["data_labels"] = [*info["data_labels"], *new_labels]
    manifest = replace(parts.manifest, labels=[*parts.manifest.labels, *new_labels], info=info)
    learnt, held = replace(learnt, keys=np.union1d(learnt.keys, keys)), held[~np.isin(held.keys, keys)]
    parts = parts._replace(manifest=manifest, memory=Memory(held, learnt, memory.ood))
    parts, marked = with_ood_examples(counted(parts, "training_rows", len(texts)), ood_texts)

    # A text that is labelled again takes the place of its earlier self, whose label may have been wrong.
    kept = torch.from_numpy(~np.isin(np.arange(len(state["bank"])), twins))
    ood = _still_outside(old, vectors, targets, memory.ood if marked is None else marked)
    outside = vectors.new_tensor(ood.learnt_without(NO_FOLD))
    bank, bank_labels = state["bank"][kept], state["labels"][kept]
    scorer = old.with_styles([views[targets == label] for label in added]).refitted(
        torch.cat([vectors, bank]),
        torch.cat([targets, bank_labels]),
        torch.arange(len(texts) + len(bank)),
        outside,
    )
    order = scorer.state["rows"].numpy()
    scorer.state["rows"] = F.pad(state["rows"][kept], (len(texts), 0), value=NO_ROW)[order]
    folds = np.pad(learnt.bank_folds[kept.numpy()], (len(texts), 0), constant_values=NO_FOLD)[order]

    sentences = views.new_tensor(np.concatenate([scored.sentence, learnt.sentences]))
    sentence_labels = targets.new_tensor(np.concatenate([labels, learnt.sentence_labels]))
    head = _head(parts, sentences, sentence_labels)
    sizes = np.pad(learnt.sizes, (0, len(added))) + np.bincount(labels, minlength=added.stop)
    sample, sample_labels = head_sample(sentences, sentence_labels)
    learnt = replace(learnt, sizes=sizes, sentences=sample, sentence_labels=sample_labels)

    procedure = parts.procedure
    if procedure.allowance is not None and added:
        # No calibration row has a new label, so its own rows say how much higher its texts score.
        new = np.flatnonzero(labels >= known)
        new = new[labels[new].argsort(kind="stable")]
        scores = _left_out_scores(old, scorer, outside, views[new], targets[new])
        extra = [excess(scores[labels[new] == label], parts.calibration.scores) for label in added]
        procedure = replace(procedure, allowance=procedure.allowance.with_new_labels(extra))
    if (look := procedure.second_look) is not None:
        procedure = replace(
            procedure, second_look=replace(look, vocabulary=look.vocabulary + Vocabulary.of(map(as_string, texts)))
        )
    parts = parts._replace(procedure=procedure, memory=Memory(held, learnt, memory.ood))
    return with_scorer(parts, scorer, folds, ood, head)
