import re

import evaluate
import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

import hf_selfood
from hf_selfood import compute_ood_metrics
from tests.tiny import ROOT


def reference(scores, is_ood):
    false, true, _ = roc_curve(1 - is_ood, -scores, drop_intermediate=False)
    false_out, true_out, _ = roc_curve(is_ood, scores, drop_intermediate=False)
    share = is_ood.mean()
    return {
        "auroc": roc_auc_score(is_ood, scores),
        "fpr95": false[true >= 0.95][0],
        "fpr95_ood_positive": false_out[true_out >= 0.95][0],
        "detection_error": ((1 - true) * (1 - share) + false * share).min(),
        "balanced_detection_error": (1 - true + false).min() / 2,
        "aupr_in": average_precision_score(1 - is_ood, -scores),
        "aupr_out": average_precision_score(is_ood, scores),
    }


@pytest.fixture(scope="module")
def metric():
    return evaluate.load(hf_selfood.METRIC_PATH)


def test_every_key_agrees_with_scikit_learn_with_and_without_ties():
    rng = np.random.default_rng(0)
    for _ in range(150):
        is_ood = rng.permutation(np.repeat([0, 1], rng.choice([1, 2, 19, 20, 21, 40, 100, 133], 2)))
        scores = (rng.normal(size=len(is_ood)) + rng.uniform(-1, 3) * is_ood).round(rng.choice([-1, 0, 1, 12]))
        assert compute_ood_metrics(scores, is_ood) == pytest.approx(reference(scores, is_ood), abs=1e-9)


def test_compute_batches_and_combine_keep_scores_that_float32_would_merge(metric):
    is_ood = np.arange(60) % 2
    scores = 1 + 1e-12 * (np.random.default_rng(0).normal(size=60) + is_ood)
    expected = pytest.approx(reference(scores, is_ood), abs=1e-9)
    assert metric.compute(predictions=scores.tolist(), references=is_ood.astype(bool)) == expected
    metric.add_batch(predictions=torch.from_numpy(scores[:30]), references=torch.from_numpy(is_ood[:30]))
    metric.add(prediction=scores[30], reference=is_ood[30])
    assert metric.compute(predictions=scores[31:], references=is_ood[31:]) == expected
    combined = evaluate.combine([metric])
    combined.add_batch(predictions=scores, references=is_ood)
    assert combined.compute() == expected
    assert combined.compute(predictions=scores, references=is_ood) == expected


@pytest.mark.parametrize(
    ("scores", "flags", "message"),
    [
        ([0.1, float("nan")], [0, 1], "NaN, first at row 1"),
        ([0.1, None], [0, 1], "NaN"),
        ([0.1, 0.2], [1, 1], "both classes"),
        ([0.1, 0.2], [1, 0.7], "row 1 is 0.7"),
        ([0.1, 0.2], [-1, 1], "row 0 is -1"),
        ([0.1, 0.2], [0], "2 predictions but 1"),
        ([[0.1, 0.2]], [0], "one number a row"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_the_metric_usable(metric, scores, flags, message):
    with pytest.raises(ValueError, match=message):
        metric.compute(predictions=scores, references=flags)
    with pytest.raises(ValueError, match=message):
        metric.add_batch(predictions=scores, references=flags)
        metric.compute()
    metric.add_batch(predictions=[0, np.inf], references=[0, 1])
    assert metric.compute()["auroc"] == 1


def test_the_metric_cards_snippet_runs_from_a_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "metrics/ood_metrics/README.md").read_text(), re.S)[1], names)
    assert names["result"]["fpr95"] == 0.5
