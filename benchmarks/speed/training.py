"""Training."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from transformers import Trainer, TrainerCallback

from benchmarks import peers
from benchmarks.common import MINILM, Result, load, sample
from benchmarks.quality.tasks import make_task
from hf_selfood import IDILConfig, IDILTrainer
from hf_selfood.defaults import MAX_LENGTH

from .timing import race

STEPS = 8


def whole(data: Path) -> Result:
    """From raw text to a saved folder, loading included."""
    train = make_task(data, "banking77-50", 0).train
    with tempfile.TemporaryDirectory() as folder:

        def theirs() -> None:
            peers.trained(MINILM, train, 0, MAX_LENGTH, peers.TUNED | {"bf16": peers.BF16}).save_model(f"{folder}/peer")

        def ours() -> None:
            trainer = IDILTrainer(MINILM, IDILConfig(f"{folder}/ours", save_strategy="no"), train_dataset=train)
            trainer.train()
            trainer.save_model()

        rivals = {"`IDILTrainer`, 2 epochs, half frozen": ours, "tuned Trainer, 5 epochs": theirs}
        return {"seconds": dict(reversed(race(rivals, 1).items())), "rows": len(train)}  # ours pays for the cold start


class Clock(TrainerCallback):
    def __init__(self) -> None:
        self.ends: list[float] = []

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.ends.append(time.perf_counter())
        if state.global_step == STEPS:
            raise StopIteration  # what follows the last step is not being timed


def step(data: Path) -> Result:
    """The same batches under plain `TrainingArguments`: each step's best time of two runs, averaged."""
    train, validation = (
        sample(load(data, "banking77", split), size) for split, size in (("train", 1000), ("test", 100))
    )
    settings = {"per_device_train_batch_size": 32, "train_sampling_strategy": "sequential"}

    def steps(kind: type[Trainer]) -> np.ndarray:
        with suppress(StopIteration):
            peers.trained(MINILM, train, 0, MAX_LENGTH, settings, validation, kind, callbacks=[clock := Clock()])
        return np.diff(clock.ends)

    times = np.array([[steps(kind) for kind in (Trainer, IDILTrainer)] for _ in range(2)]).min(0).mean(1)
    return {"seconds": dict(zip(("`Trainer`", "`IDILTrainer`"), times.tolist(), strict=True))}
