"""The loss, the scorers and the metric, on made-up numbers."""

from functools import partial
from typing import Any

import evaluate
import numpy as np
import torch
import torch.nn.functional as F
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from benchmarks.peers import pytorch_ood
from hf_selfood import METRIC_PATH, idil_loss
from hf_selfood.modeling.features import Features
from hf_selfood.scorers import SCORERS

from .timing import race

REPEATS = 20  # one call is too short to time alone


def loss(rows: int, classes: int) -> dict[str, Any]:
    torch.manual_seed(0)
    logits, labels = torch.randn(rows, classes, requires_grad=True), torch.randint(classes, (rows,))

    def loop() -> torch.Tensor:
        probabilities, total = logits.softmax(1), torch.zeros(())
        for label in labels.unique():
            own, others = probabilities[labels == label, label], probabilities[labels != label, label]
            for value in own.detach():
                total = total + F.silu(others - value).sum()
        return total

    torch.testing.assert_close(idil_loss(logits, labels, "sum"), loop(), atol=1e-3, rtol=1e-3)

    def repeat(forward: Any) -> None:
        for _ in range(REPEATS):
            forward().backward()

    rivals = {"loop over labels and rows": loop, "idil_loss": partial(idil_loss, logits, labels, "sum")}
    seconds = race({name: partial(repeat, forward) for name, forward in rivals.items()}, 10)
    return {"seconds": {name: total / REPEATS for name, total in seconds.items()}}


def scorer(name: str, queries: int) -> dict[str, Any]:
    """Scoring alone, after both are fitted on 15,000 vectors of width 384 in 150 classes."""
    torch.manual_seed(0)
    labels = torch.arange(15_000 + queries) % 150
    vectors = torch.randn(150, 384)[labels] + torch.randn(len(labels), 384)
    features = Features.from_vectors(vectors, torch.zeros(len(labels), 150))
    peer = pytorch_ood().Mahalanobis(None) if name == "mahalanobis" else pytorch_ood().KNN(None, k=1)
    peer.fit_features(vectors[:15_000], labels[:15_000])
    ours, test = SCORERS[name](layers="last").fit(features[:15_000], labels[:15_000]), features[15_000:]  # type: ignore[call-arg]
    return {
        "seconds": race(
            {"pytorch-ood": lambda: peer.predict_features(vectors[15_000:]), name: lambda: ours.score(test)}, 3
        )
    }


def metric(rows: int) -> dict[str, Any]:
    rng, module = np.random.default_rng(0), evaluate.load(METRIC_PATH)
    is_ood = rng.integers(2, size=rows)
    scores = rng.normal(size=rows) + is_ood

    def scikit_learn() -> list[float]:
        false, true, _ = roc_curve(1 - is_ood, -scores, drop_intermediate=False)
        rates = [false[true >= 0.95][0], 1 - true[false <= 0.05][-1], (1 - true + false).min() / 2]
        errors = ((1 - true) * (1 - is_ood.mean()) + false * is_ood.mean()).min()
        precisions = [average_precision_score(is_ood, scores), average_precision_score(1 - is_ood, -scores)]
        return [roc_auc_score(is_ood, scores), *rates, errors, *precisions]

    rivals = {"scikit-learn": scikit_learn, "evaluate": lambda: module.compute(predictions=scores, references=is_ood)}
    return {"seconds": race(rivals, 3)}  # type: ignore[arg-type]
