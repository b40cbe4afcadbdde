"""SELFOOD's protocol: one cell is one trained model, scored every way that the tables need."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import TrainerCallback

from benchmarks.common import FLOAT32, MINILM, RUNS, load, sample, take
from hf_selfood import IDILConfig, IDILTrainer, OODDetector
from hf_selfood.data.examples import Examples
from hf_selfood.evaluation.comparison import scores_by_scorer
from hf_selfood.evaluation.summary import length_scores
from hf_selfood.losses import LOSSES, CrossEntropy
from hf_selfood.modeling.encoder import Encoder
from hf_selfood.modeling.features import Features
from hf_selfood.scorers import SCORERS
from hf_selfood.stats.metrics import separation
from hf_selfood.text.tokens import Rows
from hf_selfood.training.checkpoints import last_whole_checkpoint

from .packing import skip_padding

SETS = ("trec", "clima", "yelp", "nyt")
BASELINES = ("cross_entropy", "crl", "logit_norm", "one_vs_rest", "rcl")
ABLATIONS: dict[str, dict[str, Any]] = {
    "subtrahend": {"gradient": "subtrahend"},
    "both": {"gradient": "both"},
    "intra_document": {"intra_document": True},
    "no_silu": {"silu": False},
}
BATCH_SIZES = (4, 8, 16, 32)
TRAJECTORY_POINTS = 10
CALIBRATION_ROWS = 120  # only table 6 reads a threshold
# The two rows of table 6 that the paper quotes in full.
EXAMPLES = (
    'Who said "What contemptible scoundrel stole the cork from my lunch?"',
    'Who said "Give me liberty or give me death"?',
)


@dataclass(frozen=True)
class Preset:
    """`long_train_rows` replaces `train_rows` for all sets but TREC, whose texts are an eighth as long."""

    model: str
    seeds: tuple[int, ...] = (0, 1, 2)
    max_length: int = 512
    train_rows: int | None = None
    ood_rows: int | None = None
    long_train_rows: int | None = None


PRESETS = {
    "small": Preset(MINILM, (0,), max_length=96, train_rows=1500, ood_rows=500, long_train_rows=320),
    "medium": Preset(MINILM, (0,), max_length=96, train_rows=1500, ood_rows=500),
    "bert-trec": Preset("google-bert/bert-base-uncased", (0,), max_length=128, ood_rows=300),
    "bert": Preset("google-bert/bert-base-uncased"),
    "roberta": Preset("FacebookAI/roberta-base"),
}


def split(data: Path, name: str, preset: Preset, seed: int) -> tuple[Examples, Examples, Examples]:
    """80/10/10 of the whole data set, cut down to the preset's sizes."""
    examples = load(data, name)
    order = np.random.default_rng(seed).permutation(len(examples))
    parts = np.split(order, [len(order) * 8 // 10, len(order) * 9 // 10])
    train_rows = preset.train_rows if name == "trec" else preset.long_train_rows or preset.train_rows
    sizes = train_rows, CALIBRATION_ROWS, preset.ood_rows
    train, validation, test = (take(examples, rows[:size]) for rows, size in zip(parts, sizes, strict=True))
    known = set(train.labels)
    return train, validation.where(label in known for label in validation.labels), test


def configuration(method: str) -> dict[str, Any]:
    """`default`, a loss, or `idil_released+` an ablation or a batch size."""
    if method == "default":
        return FLOAT32
    loss, _, variant = method.partition("+")
    return {
        **{"loss": loss, "loss_settings": ABLATIONS.get(variant), "scorer": "msp", **FLOAT32},
        **{"num_train_epochs": 5, "learning_rate": 5e-5, "warmup_steps": 0},
        **{"batch_by_length": False, "freeze_embeddings": False, "freeze_layers": 0, "dropout": None},
        "per_device_train_batch_size": int(variant) if variant.isdigit() else 16,
    }


def ood_sets(method: str, name: str) -> list[str]:
    """The sets that a table or figure needs this model to score."""
    variant = method.partition("+")[2]
    if variant:
        return ["nyt", "yelp"] if variant.isdigit() else ["nyt" if name == "clima" else "clima"]
    in_table_4 = name == "nyt" and method not in ("default", "one_vs_rest", "rcl")
    return [other for other in SETS if other != name] + ["agnews", "20news"] * in_table_4


def accuracies(detector: OODDetector, test: Examples) -> dict[str, float]:
    backend = detector.backend.as_torch()
    features = Features.concatenate([backend.encoder.features(rows) for rows in backend.tokenise(test.texts).chunks()])
    return {
        key: float(np.mean(np.array(detector.labels)[predicted.cpu()] == np.array(test.labels)))
        for key, predicted in (("head_accuracy", features.logits.argmax(1)), ("accuracy", features.closest))
    }


def scorers_for(method: str, name: str) -> dict[str, Any]:
    """The method's own score as `own`, and any other that a table takes from the same model."""
    scorers: dict[str, Any] = {"own": {"rcl": "energy", "one_vs_rest": SCORERS["msp"](sigmoid=True)}.get(method, "msp")}  # type: ignore[call-arg]
    if method == "cross_entropy":
        scorers["mc_dropout"] = "mc_dropout"
    if method == "idil_released" and name in ("clima", "yelp"):
        scorers["mahalanobis"] = SCORERS["mahalanobis"](layers="each")  # type: ignore[call-arg]
    return scorers


class Trajectory(TrainerCallback):
    """Figure 3: both losses on validation rows, and FPR95 against Yelp, as training goes."""

    def __init__(self, trainer: IDILTrainer, validation: Examples, ood: Examples, max_length: int) -> None:
        model: Any = trainer.model
        tokenizer, labels = trainer.text_tokenizer, [model.config.label2id[label] for label in validation.labels]
        self.inside = Rows.from_texts(validation.texts, tokenizer, max_length, labels)
        self.outside = Rows.from_texts(ood.texts, tokenizer, max_length)
        self.encoder = Encoder(model, tokenizer, max_length)
        self.points: list[dict[str, float]] = []

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if state.global_step % max(state.max_steps // TRAJECTORY_POINTS, 1) == 0:
            self.encoder.model.eval()
            inside, outside = self.encoder.features(self.inside), self.encoder.features(self.outside)
            labels = torch.from_numpy(self.inside.labels).to(inside.logits.device)
            scores = (SCORERS["msp"]().score(features).cpu().numpy() for features in (inside, outside))
            losses = {name: float(LOSSES[name]()(inside.logits, labels)) for name in ("cross_entropy", "idil_released")}
            self.points.append({"step": state.global_step, "fpr95": separation(*scores)["fpr95"], **losses})


def run_cell(data: Path, cell: str, preset: Preset, name: str, method: str, seed: int) -> dict[str, Any]:
    train, validation, test = split(data, name, preset, seed)
    ood = {other: sample(load(data, other), preset.ood_rows) for other in ood_sets(method, name)}
    folder = RUNS / cell
    traced = name == "clima" and method in ("cross_entropy", "idil_released")
    saving = {"save_strategy": "no" if traced else "epoch", "save_total_limit": 1}  # a trajectory cannot be resumed
    args = IDILConfig(str(folder), max_length=preset.max_length, seed=seed, **saving, **configuration(method))  # type: ignore[arg-type]
    trainer = IDILTrainer(preset.model, args, train_dataset=train, eval_dataset=validation)
    skip_padding(trainer.model)
    if method == "default" and isinstance(trainer.loss, CrossEntropy):
        trainer.args.max_steps = 1  # the labels are broad, so detection will read the untuned encoder
    if traced:
        trajectory = Trajectory(trainer, sample(validation, 100), sample(ood["yelp"], 100), preset.max_length)
        trainer.add_callback(trajectory)
    trainer.train(last_whole_checkpoint(folder))
    detector = trainer.detector
    assert detector is not None
    sets = {"test": test, **ood}
    if method == "default":
        scores = {"own": {key: detector.score(examples.texts) for key, examples in sets.items()}}
    else:
        scores = scores_by_scorer(detector, train, sets, scorers_for(method, name))
    result: dict[str, Any] = {
        "metrics": {
            scorer: {key: separation(found["test"], found[key]) for key in ood} for scorer, found in scores.items()
        }
    }
    if method == "default":
        result["reads_untuned"] = bool(detector.info.get("reads_untuned"))
    if method in ("cross_entropy", "idil_released"):
        result |= accuracies(detector, test)
    result["metrics"]["length"] = {key: separation(*length_scores(test.texts, ood[key].texts)) for key in ood}
    if name == "clima" and method in ("cross_entropy", "crl", "idil_released"):
        result["percentiles"] = {key: np.percentile(scores["own"][key], range(101)).tolist() for key in ("test", "nyt")}
    if name == "yelp" and method != "default":
        verdicts = ("OOD" if prediction["is_ood"] else "in-distribution" for prediction in detector.predict(EXAMPLES))
        result["examples"] = dict(zip(EXAMPLES, verdicts, strict=True))
    if traced:
        result["trajectory"] = trajectory.points
    shutil.rmtree(folder, ignore_errors=True)
    return result


def cell_name(preset: str, name: str, method: str, seed: int) -> str:
    return f"papers/{preset}/{name}.{method}.{seed}"


def cells(data: Path, key: str) -> dict[str, Callable[[], dict[str, Any]]]:
    grid = [(name, method) for method in ("idil_released", "default", *BASELINES) for name in SETS]
    grid += [(name, f"idil_released+{ablation}") for name in ("clima", "nyt") for ablation in ABLATIONS]
    grid += [("clima", f"idil_released+{size}") for size in BATCH_SIZES if size != 16]
    if key == "small":
        grid = [(name, method) for name, method in grid if method != "default"]
    if key == "bert-trec":
        grid = [("trec", "idil_released"), ("trec", "cross_entropy")]
    preset = PRESETS[key]
    return {
        cell_name(key, name, method, seed): partial(
            run_cell, data, cell_name(key, name, method, seed), preset, name, method, seed
        )
        for seed in preset.seeds
        for name, method in grid
    }
