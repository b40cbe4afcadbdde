"""What is run on a task."""

import tempfile
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from transformers import AutoTokenizer

from benchmarks.common import FLOAT32, MINILM
from benchmarks.peers import pytorch_ood, tuned_trainer
from hf_selfood import IDILConfig, IDILTrainer, OODDetector, defaults
from hf_selfood.data.options import DataOptions
from hf_selfood.evaluation.summary import judge_sets, summarise
from hf_selfood.modeling import loading
from hf_selfood.modeling.encoder import Encoder
from hf_selfood.modeling.features import Features
from hf_selfood.scorers import MaxSoftmax, NearestNeighbours
from hf_selfood.stats.metrics import separation
from hf_selfood.text.tokens import Rows

from .tasks import Task


def measure(detector: Any, task: Task) -> dict[str, Any]:
    return summarise(detector, *judge_sets(detector, task.test, task.ood, DataOptions()), bootstrap=False)


def ours(task: Task, seed: int, model: str = MINILM, **settings: Any) -> dict[str, Any]:
    """The defaults of `selfood train`, in float32 unless the settings say otherwise."""
    with tempfile.TemporaryDirectory() as folder:
        args = IDILConfig(folder, seed=seed, save_strategy="no", **FLOAT32 | settings)  # type: ignore[call-arg]
        trainer = IDILTrainer(model, args, train_dataset=task.train, eval_dataset=task.validation)
        trainer.train()
    return measure(trainer.detector, task)


def ours_untrained(task: Task, seed: int) -> dict[str, Any]:
    """`selfood fit` on the bare encoder."""
    return measure(OODDetector.fit(MINILM, task.train, task.validation, precision="float32", seed=seed), task)


def _features(model: Any, tokenizer: Any, task: Task) -> dict[str, Features]:
    encoder, sets = Encoder(model, tokenizer, defaults.MAX_LENGTH), {"train": task.train, "test": task.test, **task.ood}
    chunks = {
        name: Rows.from_texts(examples.texts, tokenizer, defaults.MAX_LENGTH).chunks()
        for name, examples in sets.items()
    }
    return {
        name: Features.concatenate([encoder.features(rows).to("cpu") for rows in part]) for name, part in chunks.items()
    }


def _against_ood(score: Any, features: dict[str, Features], task: Task) -> dict[str, Any]:
    inside = score(features["test"]).double().numpy()
    return {name: separation(inside, score(features[name]).double().numpy()) for name in task.ood}


def _labels(task: Task) -> tuple[torch.Tensor, np.ndarray]:
    index = {name: position for position, name in enumerate(task.train.label_names)}
    return torch.tensor([index[str(x)] for x in task.train.labels]), np.array([index[str(x)] for x in task.test.labels])


def peer_stack(task: Task, seed: int) -> dict[str, Any]:
    """The tuned Trainer's model under pytorch-ood's scorers, maximum softmax, and our layer-mean kNN."""
    features = _features(*tuned_trainer(MINILM, task.train, seed, defaults.MAX_LENGTH, bf16=False), task)
    (labels, truth), peer = _labels(task), pytorch_ood()
    scorers: dict[str, Any] = {
        "msp": MaxSoftmax().score,
        "layer_mean_knn": NearestNeighbours().fit(features["train"], labels).score,
    }
    for name, detector in {
        "mahalanobis": peer.Mahalanobis(None),
        "knn_1": peer.KNN(None, k=1),
        "knn_50": peer.KNN(None),
    }.items():
        detector.fit_features(features["train"].first[:, -1], labels)
        scorers[name] = lambda part, detector=detector: detector.predict_features(part.first[:, -1].contiguous())
    return {
        "accuracy": float(np.mean(features["test"].closest.numpy() == truth)),
        "scorers": {name: _against_ood(score, features, task) for name, score in scorers.items()},
    }


def untuned(task: Task, seed: int) -> dict[str, Any]:
    """Sentence embeddings as they come, with the nearest neighbour for both label and score."""
    features = _features(
        loading.load_classifier(MINILM, task.train.label_names), AutoTokenizer.from_pretrained(MINILM), task
    )
    (labels, truth), bank = _labels(task), F.normalize(features["train"].mean[:, -1])
    return {
        "accuracy": float(np.mean(labels[(features["test"].mean[:, -1] @ bank.T).argmax(1)].numpy() == truth)),
        "scorers": {
            "knn": _against_ood(NearestNeighbours(layers="last").fit(features["train"], labels).score, features, task)
        },
    }
