"""The rows of the sheet that an owner fills in."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from numbers import Integral
from typing import TypedDict

import numpy as np

from ..data.checked import RANDOM_SAMPLE
from ..data.examples import Text, as_string
from ..data.labels import folded
from ..decision.calibration import Calibration
from ..decision.verdicts import Scored
from .groups import find_groups, typical_words
from .sampling import DistinctSample, draw_key, representatives

DEFAULT_ROWS = 200
FEWEST_SAMPLED, MOST_SAMPLED, MOST_DOUBTFUL = 30, 300, 200
GROUPED_ROWS, CANDIDATES = 20_000, 1500
BORDERLINE = 0.1  # how far above the rate a p-value is still in doubt
TORN, TORN_SHARE = 0.5, 0.1  # the second label's probability over the first's, and such rows' share of the doubtful
NAME_WORDS, NAMING_CHARACTERS = 3, 2000


class ReviewRow(TypedDict):
    """A text for the owner to label.

    Attributes:
        text: as it was given.
        group: from 1, the group of like rejected texts that it is in. A group is a candidate for a new label.
        suggested_label: a name made of its group's typical words, or else the detector's closest label.
        why: the reason that it was chosen.
    """

    text: Text
    group: int | None
    suggested_label: str
    why: str


@dataclass
class _Candidate:
    key: bytes
    text: Text
    vector: np.ndarray
    closest: str
    second: str
    second_ratio: float


class _Pools:
    """Bounded samples of each kind of row that a sheet holds."""

    def __init__(self) -> None:
        self.everything = DistinctSample[_Candidate](MOST_SAMPLED)
        self.rejected = DistinctSample[_Candidate](GROUPED_ROWS)
        self.borderline = DistinctSample[_Candidate](CANDIDATES)
        self.torn = DistinctSample[_Candidate](CANDIDATES)

    def add(self, texts: Iterable[Text], scored: Scored, calibration: Calibration, labels: Sequence[str]) -> None:
        ranked = np.argsort(-scored.probabilities, axis=1, kind="stable")[:, :2]
        top = np.take_along_axis(scored.probabilities, ranked, 1)
        p_values = calibration.p_values(scored.scores, ranked[:, 0])
        columns = ranked.tolist(), (top[:, 1] / top[:, 0]).tolist(), p_values.tolist()
        for text, vector, (closest, second), ratio, p_value in zip(texts, scored.vectors, *columns, strict=True):
            if not "".join(text).strip():
                continue
            # A copy, as a view would keep the whole chunk alive.
            row = _Candidate(draw_key(text), text, vector.copy(), labels[closest], labels[second], ratio)
            self.everything.add(row.key, row)
            if p_value <= calibration.rate:
                self.rejected.add(row.key, row)
            elif p_value <= calibration.rate + BORDERLINE:
                self.borderline.add(row.key, row)
            elif ratio >= TORN:
                self.torn.add(row.key, row)


def _doubtful(pools: _Pools, taken: set[bytes], count: int) -> list[tuple[_Candidate, str]]:
    """The `count` rows that teach most: a varied choice on both sides of the threshold, then some torn ones."""

    def free(pool: DistinctSample[_Candidate]) -> list[_Candidate]:
        return [row for row in pool.items() if row.key not in taken][:CANDIDATES]

    suspects = [(row, f"rejected; the closest label is {row.closest}") for row in free(pools.rejected)]
    suspects += [(row, f"accepted as {row.closest}, but only just") for row in free(pools.borderline)]
    torn = sorted(free(pools.torn), key=lambda row: -row.second_ratio)
    torn = torn[: max(int(TORN_SHARE * count), count - len(suspects))]
    varied = representatives(np.stack([row.vector for row, _ in suspects]), count - len(torn)) if suspects else []
    return [suspects[at] for at in varied] + [(row, f"torn between {row.closest} and {row.second}") for row in torn]


def _named_groups(rejected: list[_Candidate], labels: Sequence[str]) -> dict[str, list[_Candidate]]:
    """The groups in order, under names that no other group and no label has."""
    groups = find_groups(np.array([row.vector for row in rejected]))
    words = typical_words([as_string(row.text)[:NAMING_CHARACTERS] for row in rejected], groups, NAME_WORDS)
    named, taken = {}, set(map(folded, labels))
    for number, (members, typical) in enumerate(zip(groups, words, strict=True), 1):
        name = "_".join(typical) if len(typical) > 1 else "_".join([*typical, f"group_{number}"])
        while name in taken:
            name += f"_{number}"
        taken.add(name)
        named[name] = [rejected[row] for row in members]
    return named


def choose_rows(
    texts: Iterable[Text],
    scored: Iterable[Scored],
    calibration: Calibration,
    labels: Sequence[str],
    rows: int | None = None,
) -> list[ReviewRow]:
    """The doubtful rows, the most useful first, then a random sample, then the other members of each group.

    Blank texts are left out, and the repeats of a text count once. Memory does not grow with the traffic.

    Args:
        texts: the traffic. It is read once, and never ahead of `scored`.
        scored: what the detector made of it, in chunks of any size.
        calibration: the detector's.
        labels: the detector's label names.
        rows: the most rows to return. None gives 200 to look at, and then every other member of every group.
    """
    if rows is not None and (isinstance(rows, bool) or not isinstance(rows, Integral) or rows < 1):
        raise ValueError(f"rows must be a whole number above 0, or None, but is {rows!r}.")
    pools, remaining = _Pools(), iter(texts)
    for chunk in scored:
        pools.add(islice(remaining, len(chunk)), chunk, calibration, labels)

    size = rows or DEFAULT_ROWS
    # Drawn first, so that no other choice takes rows away from it.
    sample = pools.everything.items()[: size // 3] if size // 3 >= FEWEST_SAMPLED else []
    chosen = _doubtful(pools, {row.key for row in sample}, min(size - len(sample), MOST_DOUBTFUL))
    chosen += [(row, RANDOM_SAMPLE) for row in sample]
    places: dict[bytes, tuple[int, str]] = {}
    for number, (name, members) in enumerate(_named_groups(pools.rejected.items(), labels).items(), 1):
        closest = Counter(row.closest for row in members).most_common(1)[0][0]
        chosen += [(row, f"one of {len(members)} like rejected texts, closest to {closest}") for row in members]
        places |= {row.key: (number, name) for row in members}

    sheet: dict[bytes, ReviewRow] = {}
    for row, why in chosen:
        group, suggested = places.get(row.key, (None, row.closest))
        sheet.setdefault(row.key, ReviewRow(text=row.text, group=group, suggested_label=suggested, why=why))
    return list(sheet.values())[:rows]
