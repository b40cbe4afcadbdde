"""The peers on a task. Each gives its accuracy, and the figures of each of its scorers."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import AutoTokenizer, Trainer

from benchmarks import peers
from benchmarks.common import MINILM, Result, strings
from hf_selfood.defaults import MAX_LENGTH
from hf_selfood.modeling import loading
from hf_selfood.modeling.encoder import Encoder
from hf_selfood.modeling.features import Features
from hf_selfood.scorers import MaxSoftmax, NearestNeighbours
from hf_selfood.text.tokens import Rows

from .tasks import Task, figures


def _result(task: Task, closest: np.ndarray, scores: dict[str, dict[str, np.ndarray]]) -> Result:
    """`scores` holds, for each scorer, those of the test rows and of each OOD set."""
    correct = closest == np.array(task.test.labels)
    return {
        "accuracy": float(correct.mean()),
        "scorers": {
            scorer: {name: figures(correct, found["test"], found[name]) for name in task.ood}
            for scorer, found in scores.items()
        },
    }


def _features(model: Any, tokenizer: Any, task: Task) -> tuple[Features, Tensor, dict[str, Features]]:
    """The features and labels of the training rows, and the features of the sets to score."""
    encoder = Encoder(model, tokenizer, MAX_LENGTH)
    found = {
        name: Features.concatenate(
            [encoder.features(rows).to("cpu") for rows in Rows.from_texts(part.texts, tokenizer, MAX_LENGTH).chunks()]
        )
        for name, part in {"train": task.train, "test": task.test, **task.ood}.items()
    }
    names = task.train.label_names
    return found.pop("train"), torch.tensor([names.index(str(label)) for label in task.train.labels]), found


def _scores(score: Callable[[Features], Tensor], sets: dict[str, Features]) -> dict[str, np.ndarray]:
    return {name: score(features).double().numpy() for name, features in sets.items()}


def _stack(trainer: Trainer, task: Task) -> Result:
    """A trained model under pytorch-ood's scorers, maximum softmax, and our layer-mean kNN."""
    (train, labels, sets), library = _features(trainer.model, trainer.processing_class, task), peers.pytorch_ood()

    def on_first_token(detector: Any) -> dict[str, np.ndarray]:
        detector.fit_features(train.first[:, -1], labels)
        return _scores(lambda part: detector.predict_features(part.first[:, -1].contiguous()), sets)

    scores = {
        "msp": _scores(MaxSoftmax().score, sets),
        "layer_mean_knn": _scores(NearestNeighbours().fit(train, labels).score, sets),
        "mahalanobis": on_first_token(library.Mahalanobis(None)),
        "knn_1": on_first_token(library.KNN(None, k=1)),
    }
    return _result(task, np.array(task.train.label_names)[sets["test"].closest.numpy()], scores)


def tuned(task: Task, seed: int) -> Result:
    return _stack(peers.trained(MINILM, task.train, seed, MAX_LENGTH, peers.TUNED), task)


def converged(task: Task, seed: int) -> Result:
    assert task.validation is not None
    trainer = peers.converged(MINILM, task.train, task.validation, seed, MAX_LENGTH)
    curve = [entry["eval_loss"] for entry in trainer.state.log_history if "eval_loss" in entry]
    return _stack(trainer, task) | {"validation_losses": curve}


def untuned(task: Task, seed: int) -> Result:
    """Sentence embeddings as they come, with the nearest neighbour for both label and score."""
    model = loading.load_classifier(MINILM, task.train.label_names)
    train, labels, sets = _features(model, AutoTokenizer.from_pretrained(MINILM), task)
    nearest = (sets["test"].mean[:, -1] @ F.normalize(train.mean[:, -1]).T).argmax(1)
    scores = _scores(NearestNeighbours(layers="last").fit(train, labels).score, sets)
    return _result(task, np.array(task.train.labels)[nearest.numpy()], {"knn": scores})


def setfit(task: Task, seed: int) -> Result:
    """Scored by its top probability, and by the nearest of its training embeddings."""
    start, model = time.process_time(), peers.setfit(MINILM, task.train, seed)
    seconds, head = time.process_time() - start, model.model_head
    sets = {"train": task.train, "test": task.test, **task.ood}
    vectors = {name: model.encode(strings(part)) for name, part in sets.items()}
    bank = vectors.pop("train")
    scores = {
        "msp": {name: -head.predict_proba(found).max(1) for name, found in vectors.items()},
        "knn": {name: -(found @ bank.T).max(1) for name, found in vectors.items()},
    }
    return _result(task, head.predict(vectors["test"]), scores) | {"seconds": seconds}
