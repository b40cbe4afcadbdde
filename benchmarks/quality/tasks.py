"""The splits. Test rows are read only here, and nothing is chosen on them."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.common import load, sample, take
from hf_selfood.data.examples import Examples
from hf_selfood.stats.bank import balanced_sample

SST2_ROWS, SST2_OOD_ROWS = 4000, 500


@dataclass
class Task:
    """Without `validation`, we hold calibration rows out of `train`, and the peers train on all of it."""

    train: Examples
    validation: Examples | None
    test: Examples
    ood: dict[str, Examples]


def clinc150(data: Path, run: int, shots: int | None = None) -> Task:
    train, validation, test, ood = (
        load(data, "clinc150", split) for split in ("train", "validation", "test", "ood_test")
    )
    if shots:
        labels = np.unique(np.array(train.labels), return_inverse=True)[1]
        train, validation = take(train, balanced_sample(labels, shots * 150, run)), sample(validation, 300, run)
    return Task(train, validation, test, {"oos": ood})


def banking77(data: Path, run: int, percent: int) -> Task:
    known = set(json.loads((data / "known_labels.json").read_text())["banking77"][str(percent)][run])
    train, test = load(data, "banking77", "train"), load(data, "banking77", "test")
    unseen = test.where(label not in known for label in test.labels)
    return Task(
        train.where(x in known for x in train.labels),
        None,
        test.where(x in known for x in test.labels),
        {"unseen": unseen},
    )


def sst2(data: Path, run: int) -> Task:
    ood = {"imdb": sample(load(data, "imdb", "test"), SST2_OOD_ROWS), "rte": load(data, "rte", "validation")}
    ood["rte_premise"] = Examples("rte", [text[0] for text in ood["rte"].texts], ood["rte"].labels)
    train = sample(load(data, "sst2", "train"), SST2_ROWS, run)
    return Task(train, load(data, "sst2", "validation"), load(data, "sst2", "test"), ood)


def make_task(data: Path, name: str, run: int) -> Task:
    """`run` is the seed and, for BANKING77, also the draw of known labels."""
    if name.startswith("banking77-"):
        return banking77(data, run, int(name.removeprefix("banking77-")))
    return sst2(data, run) if name == "sst2" else clinc150(data, run, shots=10 if name == "clinc150-10shot" else None)
