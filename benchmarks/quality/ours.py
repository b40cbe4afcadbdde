"""Our detector on a task. It is trained once, kept under runs/, and measured as users load it."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import f1_score

from benchmarks.common import FLOAT32, MINILM, RUNS, Result
from hf_selfood import IDILConfig, IDILTrainer, OODDetector, Prediction
from hf_selfood.data.examples import Examples
from hf_selfood.evaluation.summary import length_scores
from hf_selfood.stats.metrics import separation

from .tasks import Task, figures

SECONDS = "training_seconds.txt"


def train(task: Task, seed: int, model: str = MINILM, **settings: Any) -> IDILTrainer:
    """The defaults of `selfood train`, in float32."""
    with tempfile.TemporaryDirectory() as folder:
        args = IDILConfig(folder, seed=seed, save_strategy="no", disable_tqdm=True, **FLOAT32 | settings)
        trainer = IDILTrainer(model, args, train_dataset=task.train, eval_dataset=task.validation)
        trainer.train()
    return trainer


def detector_of(trainer: IDILTrainer) -> OODDetector:
    assert trainer.detector is not None
    return trainer.detector


def saved(task: Task, seed: int, variant: str = "ours", **settings: Any) -> Path:
    """The folder of the task's detector, which is trained unless it is there."""
    folder = RUNS / "quality" / f"{task.name}.{variant}.{seed}"
    if not (folder / SECONDS).exists():
        start, detector = time.process_time(), detector_of(train(task, seed, **settings))
        seconds = time.process_time() - start
        detector.save_pretrained(folder)
        (folder / SECONDS).write_text(str(seconds))
    return folder


def loaded(task: Task, seed: int) -> OODDetector:
    return OODDetector.from_pretrained(saved(task, seed))


def column(verdicts: Sequence[Prediction], key: str) -> np.ndarray:
    return np.array([dict(verdict)[key] for verdict in verdicts])


def rejected(detector: OODDetector, examples: Examples) -> float:
    return float(column(detector.predict(examples.texts), "is_ood").mean())


def measure(detector: OODDetector, task: Task) -> Result:
    inside = detector.predict(task.test.texts)
    correct = column(inside, "closest_label") == np.array(task.test.labels)

    def against(examples: Examples) -> Result:
        outside = detector.predict(examples.texts)
        answers = [verdict["label"] or "" for verdict in inside + outside]
        return figures(correct, column(inside, "ood_score"), column(outside, "ood_score")) | {
            "ood_rejected": float(column(outside, "is_ood").mean()),
            "macro_f1": float(f1_score(task.test.labels + [""] * len(outside), answers, average="macro")),
            "length_baseline": separation(*length_scores(task.test.texts, examples.texts)),
        }

    return {
        "accuracy": float(correct.mean()),
        "false_reject_rate": float(column(inside, "is_ood").mean()),
        "reads_untuned": bool(detector.info.get("reads_untuned")),
        "ood": {name: against(examples) for name, examples in task.ood.items()},
    }


def trained(task: Task, seed: int, variant: str = "ours", **settings: Any) -> Result:
    folder = saved(task, seed, variant, **settings)
    return measure(OODDetector.from_pretrained(folder), task) | {"seconds": float((folder / SECONDS).read_text())}


def after_one_step(task: Task, seed: int) -> Result:
    """For broad labels, where detection reads the untuned encoder whatever the classifier learns."""
    return {"ood": trained(task, seed, "one_step", max_steps=1)["ood"]}


def on_torch(task: Task, seed: int) -> Result:
    return measure(OODDetector.from_pretrained(saved(task, seed), backend="torch"), task)


def fitted(task: Task, seed: int, model: str = MINILM, **settings: Any) -> Result:
    """`OODDetector.fit` on the bare encoder."""
    detector = OODDetector.fit(model, task.train, task.validation, precision="float32", seed=seed, **settings)
    return measure(detector, task)
