"""The splits. Nothing is chosen on their test rows."""

import json
from dataclasses import dataclass
from itertools import chain, cycle, islice
from pathlib import Path

import numpy as np

from benchmarks.common import load, sample, strings, take
from hf_selfood.data.examples import Examples
from hf_selfood.stats.bank import balanced_sample
from hf_selfood.stats.metrics import separation

SST2_ROWS, SST2_OOD_ROWS = 4000, 500
BOTS = ("sofmattress", "curekart")
ANSWERED_AT = 0.2


@dataclass
class Task:
    """Without `validation`, we calibrate on rows of `train`, and the peers train on all of it."""

    name: str
    train: Examples
    validation: Examples | None
    test: Examples
    ood: dict[str, Examples]


def figures(correct: np.ndarray, inside: np.ndarray, outside: np.ndarray) -> dict[str, float]:
    """From the OOD scores of both sides.

    `answered` is the share of in-scope rows that are accepted with the right label, at the threshold that accepts a
    fifth of the OOD ones.
    """
    answered = float(np.mean(correct & (inside <= np.quantile(outside, ANSWERED_AT))))
    return separation(inside, outside) | {"answered": answered}


def divided(examples: Examples, known: set[str]) -> tuple[Examples, Examples]:
    """The rows of the known labels, and the others."""
    inside = [label in known for label in examples.labels]
    return examples.where(inside), examples.where(not is_known for is_known in inside)


def matched(others: Examples, like: Examples) -> Examples:
    """A text for each of `like`, with as many words: the start of one of `others`, and of the next if it is short."""
    words = [text.split() for text in strings(others)]
    texts = [
        " ".join(islice(chain.from_iterable(islice(cycle(words), row, None)), len(text.split())))
        for row, text in enumerate(strings(like))
    ]
    return Examples(others.name, [*texts], [None] * len(texts))


def clinc150(data: Path, run: int, shots: int | None = None) -> Task:
    train, validation, test, ood = (
        load(data, "clinc150", split) for split in ("train", "validation", "test", "ood_test")
    )
    if shots:
        labels = np.unique(np.array(train.labels), return_inverse=True)[1]
        train, validation = take(train, balanced_sample(labels, shots * 150, run)), sample(validation, 300, run)
    return Task(f"clinc150-{shots}shot" if shots else "clinc150", train, validation, test, {"oos": ood})


def banking77(data: Path, run: int, percent: int) -> Task:
    known = set(json.loads((data / "known_labels.json").read_text())["banking77"][str(percent)][run])
    (train, _), (test, unseen) = (divided(load(data, "banking77", split), known) for split in ("train", "test"))
    return Task(f"banking77-{percent}", train, None, test, {"unseen": unseen})


def sst2(data: Path, run: int) -> Task:
    train, test = sample(load(data, "sst2", "train"), SST2_ROWS, run), load(data, "sst2", "test")
    imdb, rte = sample(load(data, "imdb", "test"), SST2_OOD_ROWS), load(data, "rte", "validation")
    ood = {"imdb": imdb, "imdb_matched": matched(imdb, sample(test, SST2_OOD_ROWS)), "rte": rte}
    return Task("sst2", train, load(data, "sst2", "validation"), test, ood)


def bot(data: Path, name: str) -> Task:
    """Phrases that the bot's builders wrote, and live queries."""
    train, test, ood = (load(data, name, split) for split in ("train", "test", "ood_test"))
    return Task(name, train, None, test, {"oos": ood})


def make_task(data: Path, name: str, run: int) -> Task:
    """`run` is the seed and, for BANKING77, also the draw of known labels."""
    if name in BOTS:
        return bot(data, name)
    if name.startswith("banking77-"):
        return banking77(data, run, int(name.removeprefix("banking77-")))
    return sst2(data, run) if name == "sst2" else clinc150(data, run, shots=10 if name == "clinc150-10shot" else None)
