"""The tables of docs/quality.md, from the stored results."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.common import NOT_RUN, fill, markdown, percent, stored
from benchmarks.papers.protocol import SETS, cell_name

TASKS = {
    "clinc150": "CLINC150",
    "banking77-25": "BANKING77, 25% known",
    "banking77-50": "BANKING77, 50% known",
    "banking77-75": "BANKING77, 75% known",
    "clinc150-10shot": "CLINC150, 10 examples a class",
    "sst2": "SST-2",
}
ROWS = {
    ("ours", None): "**hf_selfood, defaults**",
    ("bfloat16", None): "the same in bfloat16",
    ("mpnet", None): "the same with all-mpnet-base-v2",
    ("multilingual", None): "the same with paraphrase-multilingual-MiniLM-L12-v2",
    ("no_idil", None): "the same without the IDIL ranking",
    ("fit", None): "hf_selfood, `fit` with no training",
    ("peer", "layer_mean_knn"): "cross-entropy, our layer-mean kNN",
    ("peer", "mahalanobis"): "Trainer, pytorch-ood Mahalanobis",
    ("peer", "knn_1"): "Trainer, pytorch-ood KNN, k = 1",
    ("peer", "knn_50"): "Trainer, pytorch-ood KNN, k = 50",
    ("peer", "msp"): "Trainer, maximum softmax",
    ("untuned", "knn"): "untuned embeddings, kNN",
}


def runs(task: str, method: str) -> list[dict[str, Any]]:
    return [found for run in range(3) if (found := stored(f"quality/{task}.{method}.{run}"))]


def _spread(results: list[dict[str, Any]], value: Callable[[dict[str, Any]], float]) -> str:
    values = [value(result) for result in results]
    each = f" ({', '.join(map(percent, values))})" if len(values) > 1 else ""
    return percent(float(np.mean(values))) + each


def task_table(task: str) -> str:
    rows = []
    for (method, scorer), title in ROWS.items():
        results = runs(task, method)
        sets = [result["ood"] if scorer is None else result["scorers"][scorer] for result in results]
        for name in sets[0] if sets else ():
            found = [metrics[name] for metrics in sets]
            cells = [title + f", against {name}" * (len(sets[0]) > 1), str(len(results))]
            cells += [_spread(results, lambda result: result["accuracy"])]
            cells += [percent(np.mean([m["auroc"] for m in found])), _spread(found, lambda m: m["fpr95"])]
            calibrated = (
                [[r["false_reject_rate"] for r in results], [m["macro_f1"] for m in found]] if scorer is None else []
            )
            rows.append(cells + ([percent(np.mean(values)) for values in calibrated] or ["", ""]))
    return markdown(["Method", "Runs", "Accuracy", "AUROC", "FPR95", "Rejected", "Macro-F1"], rows) if rows else NOT_RUN


def pairs_table() -> str:
    rows = []
    every: list[dict[str, float]] = []
    for name in SETS:
        result = stored(cell_name("medium", name, "default", 0))
        found = {other: result["metrics"]["own"][other] for other in SETS if other != name} if result else {}
        every += found.values()
        cells = [
            percent(found[o]["auroc"], found[o]["fpr95"]) if o in found else "" if o == name else NOT_RUN for o in SETS
        ]
        rows.append([name, *cells])
    mean = percent(*(np.mean([m[key] for m in every]) for key in ("auroc", "fpr95"))) if every else NOT_RUN
    return f"{markdown(['In-distribution', *SETS], rows)}\n\nMean of these {len(every)} pairs: {mean}."


def write_tables() -> None:
    fill("quality.md", {task: task_table(task) for task in TASKS} | {"pairs": pairs_table()})
