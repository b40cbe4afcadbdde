"""What swapping `Trainer` for `IDILTrainer` does to accuracy, and how well the result detects other data sets."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from transformers import Trainer

from benchmarks import peers
from benchmarks.common import MINILM, RUN_NUMBERS, Cells, Result, cut, load, sample, strings, take
from hf_selfood import IDILTrainer
from hf_selfood.data.examples import Examples

from . import ours
from .tasks import Task, matched

SETS = ("sst2", "trec", "nyt", "yelp", "agnews", "clima")
MODELS = {"minilm": MINILM, "e5": "intfloat/e5-small-v2"}
GRID = [*(("minilm", name) for name in SETS), ("e5", "sst2"), ("e5", "trec")]
WORDS, MAX_LENGTH = 36, 48
CALIBRATION_ROWS, TEST_ROWS, OOD_ROWS, COMPARED_ROWS = 100, 400, 200, 20


def _sizes(name: str) -> tuple[int, int]:
    """The training rows, and the epochs under plain arguments. NYT's 26 labels need more of both."""
    return (1000, 3) if name == "nyt" else (640, 1)


def make_task(data: Path, name: str, run: int) -> Task:
    def short(examples: Examples) -> Examples:
        return cut(examples, [WORDS] * len(examples))

    train = short(sample(load(data, name, "train"), _sizes(name)[0], run))
    rest = short(sample(load(data, name, *(["test"] if name == "trec" else ["validation", "test"])), None))
    rest = rest.where(label in train.labels for label in rest.labels)
    validation, test = take(rest, range(CALIBRATION_ROWS)), take(rest, range(CALIBRATION_ROWS, len(rest))[:TEST_ROWS])
    others = {other: sample(load(data, other, "test"), None) for other in SETS if other != name}
    return Task(
        name, train, validation, test, {key: matched(rows, sample(test, OOD_ROWS)) for key, rows in others.items()}
    )


def _classified(trainer: Trainer, task: Task) -> Result:
    """With the logits of a few rows, which show whether two runs took the same steps."""
    model: Any = trainer.model
    tokenizer: Any = trainer.processing_class
    logits = peers.tuned_loop(model.eval(), tokenizer, strings(task.test), MAX_LENGTH)
    correct = np.array(task.train.label_names)[logits.argmax(1)] == np.array(task.test.labels)
    return {"accuracy": float(correct.mean()), "logits": logits[:COMPARED_ROWS].round(6).tolist()}


def _plain(task: Task, model: str, seed: int, kind: type[Trainer]) -> Result:
    settings = {"num_train_epochs": _sizes(task.name)[1], "per_device_train_batch_size": 16, "learning_rate": 1e-4}
    return _classified(peers.trained(model, task.train, seed, MAX_LENGTH, settings, task.validation, kind), task)


def _tuned(task: Task, model: str, seed: int) -> Result:
    return _classified(peers.trained(model, task.train, seed, MAX_LENGTH, peers.TUNED), task)


def _defaults(task: Task, model: str, seed: int) -> Result:
    trainer = ours.train(task, seed, model, max_length=MAX_LENGTH)
    logits = _classified(trainer, Task(task.name, task.train, None, take(task.test, range(COMPARED_ROWS)), {}))[
        "logits"
    ]
    return ours.measure(ours.detector_of(trainer), task) | {"logits": logits}


def _fit(task: Task, model: str, seed: int) -> Result:
    return ours.fitted(task, seed, model, max_length=MAX_LENGTH)


def cells(data: Path) -> Cells:
    methods: dict[str, Any] = {
        "stock": partial(_plain, kind=Trainer),
        "swapped": partial(_plain, kind=IDILTrainer),
        "tuned": _tuned,
        "ours": _defaults,
        "fit": _fit,
    }

    def cell(name: str, model: str, method: str, run: int) -> Result:
        return methods[method](make_task(data, name, run), MODELS[model], run)

    return {
        f"swap/{name}-{model}.{method}.{run}": partial(cell, name, model, method, run)
        for run in RUN_NUMBERS
        for model, name in GRID
        for method in methods
    }
