"""The tables of docs/quality.md, from the stored results. What has no result has no row."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np

from benchmarks.common import Result, fill, markdown, percent, runs, stored
from benchmarks.papers.protocol import SETS, cell_name

from . import swap
from .tasks import BOTS

OURS = {
    "ours": "**hf_selfood**",
    "one_step": "**hf_selfood**, after one step",
    "torch": 'the same detector, `backend="torch"`',
    "no_idil": "hf_selfood without the IDIL ranking",
    "fit": "hf_selfood, `fit` with no training",
}
SCORERS = {
    "layer_mean_knn": "our layer-mean kNN",
    "mahalanobis": "pytorch-ood Mahalanobis",
    "knn_1": "pytorch-ood KNN",
    "knn": "kNN",
    "msp": "top probability",
}
PEERS = {"peer": "tuned Trainer", "converged": "converged Trainer", "setfit": "SetFit", "untuned": "untuned encoder"}
TASKS = ("clinc150", "clinc150-10shot", "banking77-50")
PLATFORMS = {
    "Dialogflow": ("63.6", "86.9", "64.4", "85.6"),
    "Haptik": ("56.7", "83.9", "64.8", "85.0"),
    "LUIS": ("54.5", "86.8", "56.4", "82.7"),
    "Rasa": ("50.6", "79.2", "64.2", "80.1"),
    "BERT": ("62.3", "86.8", "70.4", "82.4"),
}
"""Answered and AUROC on each bot, computed from the answers that Arora et al. 2020 published with the data."""
NOISE = {
    "clean": "as in the data set",
    "typo": "with one typo",
    "detail": "followed by an id, date, phone number, address or link",
    "letter": "inside a letter",
    "longest": "among the longest twentieth",
}
AWKWARD = {
    "punctuation": ('200, each also with "?" and "."', "new"),
    "replies": ('200, each also after "Re:" and "Fwd: Re:"', "new"),
    "tickets": ("200, each also with two ticket numbers", "new"),
    "templates": ("200, each also in two templates", "new"),
    "thin": ("10 labels of 10 rows beside 12 of 100", "of the thin labels"),
    "long": ("1,200, of which 60 run on for 30 words", "that run on likewise"),
}
UPDATES = {
    "before": "nothing",
    "traffic": "unlabelled traffic, a fifth of it out of scope",
    "ten": "the same traffic in ten updates",
    "clean": "traffic with nothing out of scope",
    "examples": "100 out-of-scope examples",
    "reviewed": "50 rows that `review` chose",
    "random": "100 random rows",
}
WEEKS = {"banking77": "BANKING77", "trec": "TREC", "clinc150": "CLINC150", "clinc150-10shot": "CLINC150, ten-shot"}


def values(results: Iterable[Any], *path: str | int) -> list[Any]:
    """From each result, what lies at the end of these keys."""
    return [reduce(lambda found, key: found[key], path, result) for result in results]


def mean(results: list[Any], *path: str | int) -> str:
    return percent(np.mean(values(results, *path))) if results else ""


def spread(results: list[Any], *path: str | int) -> str:
    """The mean, and each run in brackets."""
    each = f" ({', '.join(map(percent, values(results, *path)))})" if len(results) > 1 else ""
    return mean(results, *path) + each


def methods(task: str) -> dict[str, list[Result]]:
    """The runs of each method. A peer counts once for each scorer, whose figures stand under `ood` as ours do."""
    found = {title: runs(f"quality/{task}.{method}") for method, title in OURS.items()}
    for method, model in PEERS.items():
        for scorer, title in SCORERS.items():
            results = [result for result in runs(f"quality/{task}.{method}") if scorer in result["scorers"]]
            found[f"{model}, {title}"] = [result | {"ood": result["scorers"][scorer]} for result in results]
    return {title: results for title, results in found.items() if results}


def ood(results: list[Result]) -> list[Result]:
    """The figures against a task's only OOD set."""
    return [next(iter(result["ood"].values())) for result in results]


def task_table(task: str) -> str:
    rows = []
    for title, results in methods(task).items():
        own = results if "false_reject_rate" in results[0] else []
        cells = [mean(results, "accuracy"), mean(ood(results), "auroc"), spread(ood(results), "fpr95")]
        rows.append([title, str(len(results)), *cells, mean(own, "false_reject_rate"), mean(ood(own), "macro_f1")])
    return markdown(["Method", "Runs", "Accuracy", "AUROC", "FPR95", "Rejected", "Macro-F1"], rows)


def bots_table() -> str:
    found, keys = [methods(name) for name in BOTS], ("answered", "auroc")
    rows = [[title, *(mean(ood(bot.get(title, [])), key) for bot in found for key in keys)] for title in found[0]]
    header = ["Method", *(title for name in BOTS for title in (f"{name}: answered", "AUROC"))]
    return markdown(header, rows + [[name, *cells] for name, cells in PLATFORMS.items()])


def bots_threshold_table() -> str:
    def seconds(results: list[Result]) -> str:
        return f"{np.mean(values(results, 'seconds')):.0f}" if results else ""

    rows = [
        [
            name,
            spread(own, "false_reject_rate"),
            mean(ood(own), "ood_rejected"),
            seconds(own),
            seconds(runs(f"quality/{name}.setfit")),
        ]
        for name in BOTS
        if (own := runs(f"quality/{name}.ours"))
    ]
    return markdown(["Bot", "In scope, rejected", "Out of scope, rejected", "Seconds to train", "SetFit's"], rows)


def _both_sides(results: list[Any]) -> list[str]:
    return [mean(results, 0), mean([[1 - outside] for _, outside in results], 0)]


def noise_table() -> str:
    found = [runs(f"typed/{name}") for name in ("clinc150", "banking77-50")]
    rows = [
        [title, *(cell for results in found for cell in _both_sides(values(results, "rejected", kind)))]
        for kind, title in NOISE.items()
    ]
    header = ["CLINC150: good rejected", "OOD accepted", "BANKING77: good rejected", "OOD accepted"]
    return markdown(["Text", *header], rows)


def awkward_table() -> str:
    rows = [
        [*titles, str(len(results)), *_both_sides(values(results, "rejected"))]
        for name, titles in AWKWARD.items()
        if (results := runs(f"typed/{name}"))
    ]
    return markdown(["Training rows", "Good texts", "Runs", "Good rejected", "OOD accepted"], rows)


def traffic_table() -> str:
    rows = [
        [data, title, mean(results, "accuracy"), spread(ood(results), "fpr95"), mean(results, "false_reject_rate")]
        for name, data in WEEKS.items()
        for step, title in UPDATES.items()
        if (results := runs(f"traffic/{name}.{step}"))
    ]
    return markdown(["Data", "Updated with", "Accuracy", "FPR95", "Rejected"], rows)


def growth_table() -> str:
    def column(name: str) -> list[str]:
        absent, label, groups = (runs(f"traffic/{name}.{step}") for step in ("absent", "label", "groups"))
        return [
            f"{mean(ood([result['before'] for result in absent]), 'fpr95')} to {mean(ood(absent), 'fpr95')}"
            * bool(absent),
            spread(label, "new"),
            f"{mean(label, 'old_before')} to {mean(label, 'old')}" * bool(label),
            ", ".join(f"{result['found']} of {result['unknown']}" for result in groups),
        ]

    titles = [
        "FPR95 on unknown labels that the traffic lacks, before and after it",
        "A new label from 20 rows: its test rows that get it",
        "The old labels' test rows that get theirs, before and after",
        "Unknown labels that get a group from `review`, in each draw",
    ]
    return markdown(
        ["", "BANKING77", "TREC"], [*map(list, zip(titles, column("banking77"), column("trec"), strict=True))]
    )


def swap_table() -> str:
    def accuracies(peers: list[Result], own: list[Result]) -> str:
        if not (count := min(len(peers), len(own))):
            return ""
        peers, own = peers[:count], own[:count]
        if np.allclose([run["logits"] for run in peers], [run["logits"] for run in own], rtol=0, atol=1e-5):
            return f"{mean(peers, 'accuracy')}, same logits"
        return f"{mean(peers, 'accuracy')} / {mean(own, 'accuracy')}"

    def misses(results: list[Result], *path: str) -> str:
        return mean([found for run in results for found in run["ood"].values()], *path, "fpr95")

    rows = []
    for model, name in swap.GRID:
        stock, swapped, tuned, own, fit = (
            runs(f"swap/{name}-{model}.{method}") for method in ("stock", "swapped", "tuned", "ours", "fit")
        )
        if own and fit:
            cells = [accuracies(stock, swapped), accuracies(tuned, own), misses(own), misses(fit)]
            recipe = "free" if own[0]["reads_untuned"] else "light"
            rows.append([name, model, recipe, str(len(own)), *cells, misses(own, "length_baseline")])
    header = ["Same arguments: Trainer / ours", "Tuned Trainer / our defaults", "FPR95", "of `fit`", "of word count"]
    return markdown(["Data", "Encoder", "Recipe", "Runs", *header], rows)


def sst2_table() -> str:
    def cells(results: list[Result], *path: str) -> list[str]:
        return [
            f"{mean(results, 'ood', name, *path, 'auroc')} / {mean(results, 'ood', name, *path, 'fpr95')}"
            if name in results[0]["ood"]
            else ""
            for name in ("imdb", "imdb_matched", "rte")
        ]

    rows = [
        [title, str(len(found)), spread([run for run in found if "accuracy" in run], "accuracy"), *cells(found)]
        for title, found in methods("sst2").items()
    ]
    if own := runs("quality/sst2.one_step"):
        rows.append(["word count alone", "", "", *cells(own, "length_baseline")])
    return markdown(["Method", "Runs", "Accuracy", "IMDB", "IMDB, matched length", "RTE"], rows)


def pairs_table() -> str:
    def cell(pairs: list[Result]) -> str:
        return f"{mean(pairs, 'auroc')} / {mean(pairs, 'fpr95')}" * bool(pairs)

    found = {name: result["metrics"] for name in SETS if (result := stored(cell_name("medium", name, "default", 0)))}
    rows = [[name, *(cell([own["own"][key]] if key != name else []) for key in SETS)] for name, own in found.items()]
    means = (cell([pair for own in found.values() for pair in own[scorer].values()]) for scorer in ("own", "length"))
    return "{}\n\nThe mean is {}, and {} for word count alone.".format(markdown(["Trained on", *SETS], rows), *means)


def write_tables() -> None:
    others = {
        "bots": bots_table,
        "bots-threshold": bots_threshold_table,
        "noise": noise_table,
        "awkward": awkward_table,
        "traffic": traffic_table,
        "growth": growth_table,
        "swap": swap_table,
        "sst2": sst2_table,
        "pairs": pairs_table,
    }
    fill("quality.md", {task: task_table(task) for task in TASKS} | {name: table() for name, table in others.items()})
