"""The reason for a verdict, in words."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

import numpy as np

from .calibration import Calibration
from .verdicts import Scored, verdicts

BLOCK = 256
TORN = 0.5  # the second label has at least this share of the first one's probability


class Neighbour(TypedDict):
    """A training row: its place in the training data, its label, and its cosine with the text."""

    row: int
    label: str
    similarity: float


class Explanation(TypedDict):
    """Why a text was accepted or rejected, with the training rows that are most like it, nearest first."""

    reason: str
    neighbours: list[Neighbour]


def explanations(
    scored: Scored, calibration: Calibration, labels: Sequence[str], state: Mapping[str, np.ndarray], neighbours: int
) -> list[Explanation]:
    """`state` is that of the scorer `auto`."""
    if neighbours < 1:
        raise ValueError(f"neighbours must be at least 1, not {neighbours}.")
    found, size = [], min(neighbours, len(state["bank"]))
    for part in (scored[start : start + BLOCK] for start in range(0, len(scored), BLOCK)):
        similarity = part.vectors @ state["bank"].T
        outside = (part.vectors @ state.get("outside", state["bank"][:0]).T).max(1, initial=-1)
        for verdict, row, to_outside in zip(verdicts(part, calibration, labels, 2), similarity, outside, strict=True):
            nearest = np.argpartition(-row, size - 1)[:size]
            near = [
                Neighbour(
                    row=int(state["rows"][at]), label=labels[state["labels"][at]], similarity=min(float(row[at]), 1.0)
                )
                for at in nearest[np.argsort(-row[nearest])]
            ]
            first, second = verdict["top"][0], verdict["top"][-1]
            if verdict["ood_score"] == calibration.blank_score:
                reason, near = "Rejected: it is blank, or the model knows none of its words.", []
            elif not verdict["is_ood"]:
                reason = f"Accepted as {first['label']!r}: {verdict['p_value']:.0%} of good texts are stranger."
            elif to_outside > near[0]["similarity"]:
                reason = "Rejected: it is more like texts that were learnt as out of scope than like any training text."
            elif (
                second["score"] >= TORN * first["score"]
                and near[0]["label"] in (first["label"], second["label"])
                and 1 - near[0]["similarity"] < state["variance"] / 2
            ):
                reason = f"Rejected: it lies between {first['label']!r} and {second['label']!r}, and fits neither."
            else:
                reason = (
                    f"Rejected: it is unlike the training texts, of which those of {near[0]['label']!r} come nearest."
                )
            found.append(Explanation(reason=reason, neighbours=near))
    return found
