"""The tables of docs/papers.md and docs/paper-tables.md, from the stored results.

published.csv holds the figures of tables 2 to 5 and 7 of Mekala et al. 2023, in percent.
"""

import csv
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import NOT_RUN, fill, markdown, percent, stored

from .essay import MODELS
from .protocol import ABLATIONS, PRESETS, SETS, cell_name

KEYS = ("fpr95", "detection_error", "auroc", "aupr_in")
METHODS = ("logit_norm", "one_vs_rest", "rcl", "mc_dropout", "cross_entropy", "crl", "idil_released")
# Rows that are another scorer on a model that is trained anyway.
SHARED = {"mc_dropout": ("cross_entropy", "mc_dropout"), "mahalanobis": ("idil_released", "mahalanobis")}
PUBLISHED_ACCURACY = {"nyt": ("97", "0.3"), "clima": ("85", "9.5"), "trec": ("97", "1.8"), "yelp": ("", "")}
PUBLISHED_ESSAY = {
    "mahalanobis, last": "90.7",
    "mahalanobis, average": "43.5",
    "cosine, last": "92.8",
    "cosine, average": "96.2",
}
PUBLISHED = {
    (row["model"], row["in_distribution"], row["ood"], row["method"]): " / ".join(row[key] for key in KEYS)
    for row in csv.DictReader(Path(__file__).with_name("published.csv").read_text().splitlines())
}


def runs(preset: str, name: str, method: str) -> list[dict[str, Any]]:
    return [found for seed in PRESETS[preset].seeds if (found := stored(cell_name(preset, name, method, seed)))]


def measured(preset: str, name: str, ood: str, method: str, scorer: str = "own") -> str:
    method, scorer = SHARED.get(method, (method, scorer))
    found = [result["metrics"][scorer][ood] for result in runs(preset, name, method)]
    return percent(*(np.mean([metrics[key] for metrics in found]) for key in KEYS)) if found else ""


def comparison(pairs: list[tuple[str, str]], methods: tuple[str, ...]) -> str:
    """A column for each preset that has a result here, beside the paper's."""
    cells = [(name, ood, method) for name, ood in pairs for method in methods]
    presets = [key for key in PRESETS if key == "small" or any(measured(key, *cell) for cell in cells)]
    rows = []
    for cell in cells:
        first = cell[2] == methods[0]
        length = measured("small", *cell[:2], "idil_released", "length") * first
        published = [PUBLISHED.get((model, *cell), "") for model in ("bert", "roberta")]
        rows.append(
            [f"{cell[0]} vs {cell[1]}" * first, cell[2], *published, *(measured(key, *cell) for key in presets), length]
        )
    return markdown(["Pair", "Method", "Paper, BERT", "Paper, RoBERTa", *presets, "Length alone"], rows)


def accuracies() -> str:
    def mean(preset: str, name: str, method: str, key: str) -> str:
        found = runs(preset, name, method)
        return percent(np.mean([result[key] for result in found])) if found else ""

    columns = [
        ("cross_entropy", "accuracy"),
        ("idil_released", "head_accuracy"),
        ("idil_released", "accuracy"),
    ]
    rows = [
        [name, preset, *PUBLISHED_ACCURACY[name], *cells]
        for name in SETS
        for preset in PRESETS
        if any(cells := [mean(preset, name, *column) for column in columns]) or preset == "small"
    ]
    titles = ["Paper: CE", "Paper: IDIL", "CE", "IDIL, own head", "IDIL, from features"]
    return markdown(["Data", "Preset", *titles], rows)


def examples() -> str:
    found = {method: runs("small", "yelp", method) for method in ("cross_entropy", "idil_released")}
    if not all(found.values()):
        return NOT_RUN
    verdicts = [results[0]["examples"] for results in found.values()]
    return markdown(
        ["TREC question, after training on Yelp", *found],
        [[text, *(v[text] for v in verdicts)] for text in verdicts[0]],
    )


def essay(key: str) -> str:
    if (result := stored(f"papers/essay/{key}")) is None:
        return NOT_RUN
    feature = result["feature"]
    found = result["auroc"] | {f"coordinate {feature['index']} alone": feature["auroc"]}
    columns = list(found["trusted"])
    rows = [
        [title, *(percent(values[name]) if name in values else "" for name in columns), PUBLISHED_ESSAY.get(title, "")]
        for title, values in found.items()
    ]
    table = markdown(["Scorer", *columns, "Essay, BERT"], rows)
    return (
        f"{table}\n\nAccuracy is {percent(result['accuracy'])}. Within SST-2, the coordinate has a correlation of "
        f"{feature['length_correlation']:.2f} with log length."
    )


def write_tables(figures: dict[str, str]) -> None:
    def pairs(*names: str) -> list[tuple[str, str]]:
        return [(name, other) for name in names for other in SETS if other != name]

    ablations = ("idil_released", *(f"idil_released+{name}" for name in ABLATIONS))
    tables = {
        "table 2": comparison(pairs("yelp", "trec"), METHODS),
        "table 3": comparison([("clima", "nyt"), ("nyt", "clima")], ablations),
        "table 4": comparison([("nyt", "agnews"), ("nyt", "20news")], ("logit_norm", *METHODS[3:])),
        "table 5": comparison([("clima", "yelp"), ("yelp", "nyt")], ("idil_released", "mahalanobis")),
        "table 6": examples(),
        "table 7": comparison(pairs("nyt", "clima"), METHODS),
        "accuracy": accuracies(),
    }
    fill("paper-tables.md", tables | {f"essay {key}": essay(key) for key in MODELS} | figures)
