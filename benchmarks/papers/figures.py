"""The figures of docs/paper-tables.md, from the stored results."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from benchmarks.common import DOCS, NOT_RUN, stored

from .protocol import BATCH_SIZES, PRESETS
from .tables import runs


def _clima(method: str) -> Any:
    """The first run of the largest preset that has one."""
    return next((found[0] for preset in reversed(PRESETS) if (found := runs(preset, "clima", method))), None)


def trajectories(figure: Figure) -> bool:
    results = {method: _clima(method) for method in ("cross_entropy", "idil_released")}
    if not all(results.values()):
        return False
    for axes, key in zip(figure.subplots(1, 3), ("cross_entropy", "idil_released", "fpr95"), strict=True):
        for method, result in results.items():
            axes.plot(
                *zip(*((point["step"], point[key]) for point in result["trajectory"]), strict=True),
                label=f"trained with {method}",
            )
        axes.set(xlabel="step", title=f"validation {key}")
    axes.legend()
    return True


def toy(figure: Figure) -> bool:
    if (result := stored("papers/toy")) is None:
        return False
    for axes, other in zip(figure.subplots(1, 2), (1, 2), strict=True):
        for method, path in result["paths"].items():
            axes.plot(*np.array(path)[:, [0, other]].T, ".-", label=method)
        axes.set(xlabel="component 1 of the weights", ylabel=f"component {other + 1}")
    axes.legend()
    return True


def percentiles(figure: Figure) -> bool:
    results = {method: found for method in ("cross_entropy", "crl", "idil_released") if (found := _clima(method))}
    if not results:
        return False
    for axes, (method, result) in zip(figure.subplots(1, len(results), squeeze=False)[0], results.items(), strict=True):
        for name, scores in result["percentiles"].items():
            axes.plot(range(101), 1 - np.array(scores[::-1]), label="clima" if name == "test" else name)
        axes.set(xlabel="percentile", ylabel="maximum softmax", title=method)
    axes.legend()
    return True


def batch_sizes(figure: Figure) -> bool:
    results = [_clima("idil_released" + f"+{size}" * (size != 16)) for size in BATCH_SIZES]
    if not all(results):
        return False
    for axes, key in zip(figure.subplots(1, 2), ("auroc", "fpr95"), strict=True):
        for ood in ("nyt", "yelp"):
            axes.plot(
                list(map(str, BATCH_SIZES)), [result["metrics"]["own"][ood][key] for result in results], "o-", label=ood
            )
        axes.set(xlabel="batch size", ylabel=key)
    axes.legend()
    return True


def essay_scores(figure: Figure) -> bool:
    if (result := stored("papers/essay/bert")) is None:
        return False
    for axes, (title, sets) in zip(figure.subplots(1, 4), result["scores"].items(), strict=True):
        edges = np.histogram_bin_edges(np.concatenate(list(sets.values())), 25)
        for name, scores in sets.items():
            axes.hist(scores, edges, alpha=0.5, label="sst2" if name == "test" else name)
        axes.set(title=title)
    axes.legend()
    return True


def essay_auroc(figure: Figure) -> bool:
    if (result := stored("papers/essay/bert")) is None:
        return False
    axes, positions = figure.subplots(), np.arange(len(result["auroc"]))
    for offset, name in enumerate(result["feature"]["auroc"]):
        axes.bar(positions + 0.2 * (offset - 1.5), [found[name] for found in result["auroc"].values()], 0.2, label=name)
    axes.set_xticks(
        positions, [title.replace(", ", "\n").replace(" pooling", "\npooling") for title in result["auroc"]], fontsize=8
    )
    axes.set(ylabel="AUROC")
    figure.legend(loc="outside upper center", ncols=4)
    return True


FIGURES: dict[str, Callable[[Figure], bool]] = {
    "figure-3": trajectories,
    "figure-3c": toy,
    "figure-4": percentiles,
    "figure-5": batch_sizes,
    "essay-figure-1": essay_scores,
    "essay-figure-2": essay_auroc,
}


def draw_figures() -> dict[str, str]:
    """Draw each figure that has its results, and give the Markdown for all."""
    blocks = dict.fromkeys(FIGURES, NOT_RUN)
    for name, draw in FIGURES.items():
        if draw(figure := Figure((11, 3.2), layout="constrained")):
            figure.savefig(DOCS / f"images/{name}.png", dpi=80)
            blocks[name] = f"![{name}](images/{name}.png)"
    return blocks
