"""Training rows whose label looks wrong."""

from typing import TypedDict

import numpy as np

from ..decision.verdicts import meaning_vectors
from ..parts import Parts
from ..text.copies import copy_keys
from .rows import TextRows

MAX_SUSPECTS = 50


class Suspect(TypedDict):
    """A row, by its place in the training data from 0, with the label that its text is more like."""

    row: int
    label: str
    suggested_label: str


def suspect_rows(parts: Parts, train: TextRows) -> list[Suspect]:
    """The rows that lie nearer another label's mean than the mean of the rest of their own, the clearest first.

    There are none for broad labels, since their means say too little, nor for a scorer other than `auto`.
    """
    state = {name: tensor.cpu().numpy() for name, tensor in parts.backend.as_torch().scorer.state.items()}
    if parts.memory is None or state["style_weight"]:
        return []
    held, names = parts.memory.calibration, parts.manifest.labels
    sums = np.zeros((len(names), state["bank"].shape[1]), np.float32)
    np.add.at(sums, state["labels"], state["bank"])
    own = dict(zip(state["rows"].tolist(), state["bank"], strict=True))
    # Training pulls a row towards its label, right or wrong. So prefer a model that has not learnt it.
    unlearnt = dict(zip(held.keys.tolist(), meaning_vectors(held.views), strict=True))
    found = []
    for row, label, key in zip(
        train.numbers.tolist(), train.labels.tolist(), copy_keys(train.texts).tolist(), strict=True
    ):
        if (vector := unlearnt.get(key, own.get(row))) is not None and np.linalg.norm(
            rest := sums[label] - own.get(row, 0)
        ) > 1:
            found.append((row, label, vector, vector @ rest / np.linalg.norm(rest)))
    if not found:
        return []
    rows, labels, vectors, on_own = map(np.array, zip(*found, strict=True))
    cosines = vectors @ (sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-12)).T
    cosines[np.arange(len(rows)), labels] = -1
    margins = cosines.max(1) - on_own
    # Rows between two labels are common. A wrong label puts one well on the other side.
    worst = [at for at in np.argsort(-margins)[:MAX_SUSPECTS] if margins[at] > max(-np.median(margins), 0) / 2]
    return [
        Suspect(row=int(rows[at]), label=names[labels[at]], suggested_label=names[cosines[at].argmax()]) for at in worst
    ]
