"""Training and fitting."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import Trainer, TrainerCallback, TrainingArguments

from benchmarks import peers
from benchmarks.common import MINILM, load, sample
from benchmarks.quality.tasks import Task, make_task
from hf_selfood import IDILConfig, IDILTrainer, OODDetector
from hf_selfood.defaults import MAX_LENGTH
from hf_selfood.modeling import loading
from hf_selfood.modeling.precision import default_device

from .timing import race, timed

STEPS, LONG_ROWS = 8, 100


def task(data: Path, name: str) -> Task:
    if name.startswith("banking77"):
        return make_task(data, name, 0)
    return Task(sample(load(data, name, "train"), LONG_ROWS), None, sample(load(data, name, "test"), LONG_ROWS), {})


def whole(data: Path, name: str, folder: Path) -> dict[str, Any]:
    """From raw text to a model, loading included. Ours is left in `folder`."""
    work = task(data, name)

    def ours() -> Any:
        trainer = IDILTrainer(MINILM, IDILConfig(str(folder), save_strategy="no"), train_dataset=work.train)  # type: ignore[call-arg,arg-type]
        trainer.train()
        return trainer.detector

    their_time, (model, tokenizer) = timed(lambda: peers.tuned_trainer(MINILM, work.train, 0, MAX_LENGTH))
    our_time, detector = timed(ours)
    detector.save_pretrained(folder)
    their_labels = np.array(work.train.label_names)[peers.tuned_loop(model, tokenizer, work.test.texts, MAX_LENGTH)]
    our_labels = np.array([prediction["closest_label"] for prediction in detector.predict(work.test.texts)])
    return {
        "seconds": {"tuned Trainer, 5 epochs": their_time, "IDILTrainer": our_time},
        "accuracy": [float(np.mean(labels == np.array(work.test.labels))) for labels in (their_labels, our_labels)],
    }


class Clock(TrainerCallback):
    def __init__(self) -> None:
        self.ends: list[float] = []

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.ends.append(time.perf_counter())
        if state.global_step == STEPS:
            raise StopIteration  # what follows the last step is not being timed


def step(data: Path) -> dict[str, Any]:
    """The same batches under plain `TrainingArguments`: each step's best time of three runs, averaged."""
    examples, tokenizer = sample(load(data, "banking77", "train"), 1000), loading.load_tokenizer(MINILM)
    rows = peers.tokenised(tokenizer, examples, examples.label_names, MAX_LENGTH)
    train, validation = rows.select(range(32 * STEPS)), rows.select(range(900, 1000))

    def steps(kind: type) -> np.ndarray:
        with tempfile.TemporaryDirectory() as folder, suppress(StopIteration):
            args = TrainingArguments(folder, per_device_train_batch_size=32, train_sampling_strategy="sequential")
            model = loading.load_classifier(MINILM, examples.label_names)
            kind(model, args, None, train, validation, tokenizer, callbacks=[clock := Clock()]).train()
        return np.diff(clock.ends)

    times = np.array([[steps(kind) for kind in (Trainer, IDILTrainer)] for _ in range(3)]).min(0).mean(1)
    return {"seconds": dict(zip(("Trainer", "IDILTrainer"), times.tolist(), strict=True))}


def fit(data: Path, name: str) -> dict[str, Any]:
    """The peer only passes the training text through the model, which any fit must do."""
    train = task(data, name).train

    def one_pass() -> None:
        model = loading.load_classifier(MINILM, train.label_names).to(
            default_device(), torch.bfloat16 if peers.BF16 else None
        )
        peers.tuned_loop(model, loading.load_tokenizer(MINILM), train.texts, MAX_LENGTH)

    rivals = {"tuned loop": one_pass, "OODDetector.fit": lambda: OODDetector.fit(MINILM, train, max_length=MAX_LENGTH)}
    return {"seconds": race(rivals, 1)}  # type: ignore[arg-type]
