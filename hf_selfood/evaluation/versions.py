"""What a new version of a detector fixed and broke, row by row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from scipy.stats import binom

from ..data.examples import Examples, Text
from ..data.labels import indices
from ..data.options import DataOptions
from ..detector import OODDetector
from .answers import answer_texts, split_test_data

SHARED, ADDED, DROPPED, OVERALL = "labels of both", "added labels", "dropped labels", "the rows as a whole"
FALSE_ALARM = 0.025  # shared among the tests
TOLERATED = 0.02  # two thresholds set for one rate differ by about this, so one part may lose it if the whole does not


@dataclass
class Change:
    """A row that one version gets right and the other wrong. An answer of None is "none of these"."""

    text: Text
    truth: str | None
    old: str | None
    new: str | None


@dataclass
class Part:
    """How both versions do on one kind of row. Right is accepted with its label, or for OOD text rejected."""

    rows: int = 0
    both_right: int = 0
    fixed: list[Change] = field(default_factory=list)
    broken: list[Change] = field(default_factory=list)

    def add(self, row: Change, old_is_right: bool, new_is_right: bool) -> None:
        self.rows += 1
        self.both_right += old_is_right and new_is_right
        if old_is_right != new_is_right:
            (self.fixed if new_is_right else self.broken).append(row)


def chance_of_breaking(fixed: int, broken: int) -> float:
    """McNemar's exact test, one-sided: how often two equally good versions would break at least so many rows."""
    return float(binom.sf(broken - 1, fixed + broken, 0.5))


def worse_parts(parts: Mapping[str, Part]) -> list[str]:
    """Where the new version is worse beyond noise. Each part is tested alone, so that no gain hides a large loss."""
    tested = {name: part for name, part in parts.items() if name != ADDED}  # the old one cannot get those right
    level = FALSE_ALARM / (len(tested) + (len(tested) > 1) or 1)
    worse = [
        name
        for name, part in tested.items()
        if len(part.broken) - len(part.fixed) > TOLERATED * part.rows
        and chance_of_breaking(len(part.fixed), len(part.broken)) <= level
    ]
    fixed, broken = sum(len(part.fixed) for part in tested.values()), sum(len(part.broken) for part in tested.values())
    return worse or ([OVERALL] if chance_of_breaking(fixed, broken) <= level else [])


def _answers(detector: OODDetector, texts: list[Text], ood_labels: Sequence[str]) -> list[str | None]:
    """An older version may answer with the out-of-scope label that a newer one rejects. Those mean the same."""
    names = [None if name in ood_labels else name for name in detector.data_labels]
    found = answer_texts(detector, texts, None, "Scoring")
    return [None if rejected else names[at] for at, rejected in zip(found.closest, found.rejected, strict=True)]


def _own_names(detector: OODDetector, test: Examples, options: DataOptions) -> list[str | None]:
    """Each row's label as the detector spells it, or None if it lacks that label."""
    found = indices(test.labels, detector.data_labels, test.name, replace(options, unseen_labels="ood"))
    return [None if index is None else detector.data_labels[index] for index in found]


def compare_versions(
    old: OODDetector, new: OODDetector, test: Examples, ood: Mapping[str, Examples], options: DataOptions
) -> dict[str, Part]:
    """The parts that have rows: the labels that both know, those that only one knows, and each OOD set."""
    inside, outside = split_test_data(test, ood, options, [old, new])
    ood_labels = [*old.info.get("ood_labels", []), *new.info.get("ood_labels", [])]
    parts = {SHARED: Part(), ADDED: Part(), DROPPED: Part()}
    answers = [_answers(detector, inside.texts, ood_labels) for detector in (old, new)]
    truths = [_own_names(detector, inside, options) for detector in (old, new)]
    for text, before, after, old_truth, new_truth in zip(inside.texts, *answers, *truths, strict=True):
        parts[ADDED if old_truth is None else DROPPED if new_truth is None else SHARED].add(
            Change(text, new_truth or old_truth, before, after),
            old_truth is not None and before == old_truth,
            new_truth is not None and after == new_truth,
        )
    for name, examples in outside.items():
        part = parts[f"OOD set {name}"] = Part()
        answers = [_answers(detector, examples.texts, ood_labels) for detector in (old, new)]
        for text, before, after in zip(examples.texts, *answers, strict=True):
            part.add(Change(text, None, before, after), before is None, after is None)
    return {name: part for name, part in parts.items() if part.rows}
