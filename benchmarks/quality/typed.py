"""Whether 5% asked is 5% rejected on text as people type it, and after awkward training data.

The wordings of the near-copies are model-written.
"""

import random
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import RUN_NUMBERS, Cells, Result, cut, join, load, sample, strings, take
from hf_selfood.data.examples import Examples
from hf_selfood.evaluation.stress import KINDS

from . import ours
from .tasks import Task, make_task

NOISY_TASKS, NOISY_ROWS, LONGEST_SHARE = ("clinc150", "banking77-50"), 500, 0.05
COPIES = {
    "punctuation": ("{text}?", "{text}."),
    "replies": ("Re: {text}", "Fwd: Re: {text}"),
    "tickets": ("[#{number}] {text}", "{text} (ticket {number})"),
    "templates": ("i have a question: {text}", "{text}, can you help me with that"),
}
LONG_SHARE, BACKGROUND_WORDS = 0.05, 30


def _changed(examples: Examples, change: Callable[[str, random.Random], str], seed: int) -> Examples:
    rng = random.Random(seed)
    return replace(examples, texts=[change(text, rng) for text in strings(examples)])


def noise(data: Path, name: str, run: int) -> Result:
    """For each kind of text, the shares of good and of OOD rows rejected."""
    task = make_task(data, name, run)
    detector, whole = ours.loaded(task, run), (task.test, *task.ood.values())
    clean = [sample(side, NOISY_ROWS, run) for side in whole]
    kinds = {"clean": clean} | {kind: [_changed(side, change, run) for side in clean] for kind, change in KINDS.items()}
    least = np.quantile([len(text.split()) for text in strings(task.test)], 1 - LONGEST_SHARE)
    kinds["longest"] = [side.where(len(text.split()) >= least for text in strings(side)) for side in whole]
    return {"rejected": {kind: [ours.rejected(detector, side) for side in sides] for kind, sides in kinds.items()}}


def _intents(data: Path, sizes: list[int], seed: int) -> tuple[Examples, list[Examples]]:
    """Training rows of a few CLINC150 intents, as many of each as `sizes` says, and each intent's other rows."""
    rows = sample(load(data, "clinc150", "train", "validation", "test"), None, seed)
    names = np.random.default_rng(seed).permutation(rows.label_names)
    intents = [
        (rows.where(label == name for label in rows.labels), size) for name, size in zip(names, sizes, strict=False)
    ]
    train = join(*(take(own, range(size)) for own, size in intents))
    return train, [take(own, range(size, len(own))) for own, size in intents]


def _out_of_scope(data: Path) -> Examples:
    return sample(load(data, "clinc150", "ood_test"), NOISY_ROWS)


def near_copies(data: Path, run: int, kind: str) -> tuple[Examples, Examples, Examples]:
    def copy(pattern: str, text: str, rng: random.Random) -> str:
        return pattern.format(text=text, number=rng.randrange(10**5, 10**6))

    train, rest = _intents(data, [20] * 10, run)
    copies = (_changed(train, partial(copy, pattern), run + at) for at, pattern in enumerate(COPIES[kind]))
    return join(train, *copies), join(*rest), _out_of_scope(data)


def thin_labels(data: Path, run: int) -> tuple[Examples, Examples, Examples]:
    train, rest = _intents(data, [10] * 10 + [100] * 12, run)
    return train, join(*rest[:10]), _out_of_scope(data)


def long_minority(data: Path, run: int) -> tuple[Examples, Examples, Examples]:
    """A long text is a request that is followed by the start of a Yelp review, as the writer's story."""
    reviews = load(data, "yelp", "train")
    stories = iter(strings(sample(cut(reviews, [BACKGROUND_WORDS] * len(reviews)), None, run)))

    def lengthened(examples: Examples) -> Examples:
        return _changed(examples, lambda text, _: f"{text}. {next(stories)}", run)

    train, rest = _intents(data, [60] * 20, run)
    train, count = sample(train, None, run), int(LONG_SHARE * len(train))
    train = join(lengthened(take(train, range(count))), take(train, range(count, len(train))))
    return train, lengthened(sample(join(*rest), 300, run)), lengthened(sample(_out_of_scope(data), 300))


AWKWARD: dict[str, Callable[[Path, int], tuple[Examples, Examples, Examples]]] = {
    **{kind: partial(near_copies, kind=kind) for kind in COPIES},
    "thin": thin_labels,
    "long": long_minority,
}
"""Each gives training rows, the good rows in question, and OOD rows like those."""


def awkward(data: Path, name: str, run: int) -> Result:
    train, test, ood = AWKWARD[name](data, run)
    detector = ours.detector_of(ours.train(Task(name, train, None, test, {}), run))
    return {"rejected": [ours.rejected(detector, side) for side in (test, ood)]}


def cells(data: Path) -> Cells:
    return {
        f"typed/{name}.{run}": partial(awkward if name in AWKWARD else noise, data, name, run)
        for run in RUN_NUMBERS
        for name in (*NOISY_TASKS, *AWKWARD)
    }
