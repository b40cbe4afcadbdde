"""What `update` and `review` gain from traffic. No row of it is a test row, or one that was trained on."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import RUN_NUMBERS, Cells, Result, join, load, sample, take
from hf_selfood import OODDetector
from hf_selfood.data.examples import Examples

from . import ours
from .tasks import Task, divided, make_task

OOD_EXAMPLES, REVIEWED_ROWS, RANDOM_ROWS, UPDATES, NEW_LABELS, NEW_ROWS = 100, 50, 100, 10, 3, 20
GROUP_ROWS, GROUP_PURITY = 10, 0.7


@dataclass
class Week:
    """A task and its spare rows, in random order: of the known labels, and of others."""

    task: Task
    known: Examples
    unknown: Examples
    run: int

    def traffic(self, unknown: Examples | None = None, share: float = 0.2) -> Examples:
        count = round(len(self.known) * share / (1 - share))
        return sample(join(self.known, sample(unknown or self.unknown, count, self.run)), None, self.run)

    def as_checked(self, rows: Examples) -> Examples:
        """With the data set's label where the detector has it, and else a null one."""
        known = set(self.task.train.labels)
        return replace(rows, labels=[label if label in known else None for label in rows.labels])


def _week(task: Task, rows: Examples, sizes: tuple[int, int], run: int) -> Week:
    """Cuts training rows and traffic from `rows`."""
    known, unknown = divided(sample(rows, None, run), set(task.test.label_names))
    train, spare = take(known, range(sizes[0])), take(known, range(sizes[0], sum(sizes)))
    return Week(replace(task, train=train), spare, unknown, run)


def make_week(data: Path, name: str, run: int) -> Week:
    if name == "banking77":
        task = replace(make_task(data, "banking77-50", run), name="banking77-2400")
        return _week(task, load(data, name, "train"), (2400, 1900), run)
    if name == "trec":
        rows = load(data, name)
        rows = sample(take(rows, {text: row for row, text in enumerate(rows.texts)}.values()), None)
        test, unseen = divided(
            take(rows, range(1200)), set(np.random.default_rng(run).permutation(rows.label_names)[:4])
        )
        return _week(
            Task("trec-4", rows, None, test, {"unseen": unseen}), take(rows, range(1200, len(rows))), (1200, 1000), run
        )
    task, rows = make_task(data, name, run), load(data, "clinc150", "train")
    learnt = set(task.train.texts)
    known = sample(rows.where(text not in learnt for text in rows.texts), 800, run)
    return Week(task, known, load(data, "clinc150", "ood_train", *["ood_validation"] * bool(known)), run)


def _before(detector: OODDetector, week: Week) -> Result:
    return ours.measure(detector, week.task)


def _traffic(detector: OODDetector, week: Week) -> Result:
    return ours.measure(detector.update(traffic=week.traffic().texts), week.task)


def _clean_traffic(detector: OODDetector, week: Week) -> Result:
    return ours.measure(detector.update(traffic=week.known.texts), week.task)


def _ten_updates(detector: OODDetector, week: Week) -> Result:
    texts = week.traffic().texts
    for part in range(UPDATES):
        detector = detector.update(traffic=texts[part::UPDATES])
    return ours.measure(detector, week.task)


def _absent_kinds(detector: OODDetector, week: Week) -> Result:
    """Half of the unknown labels are in the traffic, and the other half are the OOD test rows."""
    present = set(week.unknown.label_names[::2])
    task = replace(week.task, ood={"unseen": divided(week.task.ood["unseen"], present)[1]})
    updated = detector.update(traffic=week.traffic(divided(week.unknown, present)[0]).texts)
    return ours.measure(updated, task) | {"before": ours.measure(detector, task)}


def _taught(detector: OODDetector, week: Week, rows: Examples) -> Result:
    return ours.measure(detector.update(examples=week.as_checked(rows)), week.task)


def _ood_examples(detector: OODDetector, week: Week) -> Result:
    return _taught(detector, week, sample(week.unknown, OOD_EXAMPLES, week.run))


def _random_rows(detector: OODDetector, week: Week) -> Result:
    return _taught(detector, week, take(week.traffic(), range(RANDOM_ROWS)))


def _reviewed_rows(detector: OODDetector, week: Week) -> Result:
    traffic = week.traffic()
    sheet = detector.review(traffic.texts, REVIEWED_ROWS)
    return _taught(detector, week, take(traffic, (traffic.texts.index(row["text"]) for row in sheet)))


def _new_label(detector: OODDetector, week: Week) -> Result:
    """The share of test rows that get their label, new and old, as the mean of a few labels added one at a time."""

    def answered(model: OODDetector, rows: Examples) -> float:
        return float(np.mean(ours.column(model.predict(rows.texts), "label") == np.array(rows.labels)))

    found = []
    for name in list(dict.fromkeys(map(str, week.unknown.labels)))[:NEW_LABELS]:
        rows, test = (divided(part, {name})[0] for part in (week.unknown, week.task.ood["unseen"]))
        updated = detector.update(examples=take(rows, range(NEW_ROWS)))
        found.append([answered(updated, test), answered(updated, week.task.test)])
    new, old = np.mean(found, 0).tolist()
    return {"new": new, "old": old, "old_before": answered(detector, week.task.test)}


def _groups(detector: OODDetector, week: Week) -> Result:
    """The unknown labels that get a group of their own, in traffic of which they are half."""
    traffic, groups = week.traffic(share=0.5), defaultdict[int, Counter[str | None]](Counter)
    truth, unknown = dict(zip(traffic.texts, traffic.labels, strict=True)), set(week.unknown.labels)
    for row in detector.review(traffic.texts, None):
        if row["group"] is not None:
            groups[row["group"]][truth[row["text"]]] += 1
    found = {
        label
        for members in groups.values()
        for label, count in members.items()
        if count >= max(GROUP_ROWS, GROUP_PURITY * members.total())
    }
    return {"found": len(found & unknown), "unknown": len(unknown), "groups": len(groups)}


STEPS: dict[str, Callable[[OODDetector, Week], Result]] = {
    "before": _before,
    "traffic": _traffic,
    "examples": _ood_examples,
    "reviewed": _reviewed_rows,
    "random": _random_rows,
    "clean": _clean_traffic,
    "absent": _absent_kinds,
    "ten": _ten_updates,
    "label": _new_label,
    "groups": _groups,
}
GRID = {
    "banking77": [*STEPS],
    "trec": [step for step in STEPS if step != "groups"],
    "clinc150": ["before", "examples"],
    "clinc150-10shot": ["before", "traffic"],
}


def cells(data: Path) -> Cells:
    def cell(name: str, step: str, run: int) -> Result:
        week = make_week(data, name, run)
        return STEPS[step](ours.loaded(week.task, run), week)

    return {
        f"traffic/{name}.{step}.{run}": partial(cell, name, step, run)
        for run in RUN_NUMBERS
        for name, steps in GRID.items()
        for step in steps
    }
