"""Measuring a detector on test data."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.examples import Examples, Text, as_string, read_examples
from ..data.labels import indices
from ..data.options import DataOptions
from ..detector import OODDetector
from ..stats.metrics import separation

UNLABELLED = "unlabelled"
RESAMPLES, FEWEST_RESAMPLES, RESAMPLED_ROWS = 1000, 100, 10_000_000
_WORD = re.compile(r"[\u3040-\u9fff]|[^\s\u3040-\u9fff]+")  # Chinese and Japanese have no spaces to count


@dataclass
class Judged:
    """A set of texts with a detector's answers. `truth` is the label index, or the number of labels for OOD."""

    texts: list[Text]
    truth: np.ndarray
    closest: np.ndarray
    scores: np.ndarray
    p_values: np.ndarray
    rejected: np.ndarray


def judge(detector: OODDetector, texts: list[Text], truth: Sequence[int] | None, task: str) -> Judged:
    parts = [(part.scores, part.closest) for part in detector.read(texts, task)]
    scores, closest = map(np.concatenate, zip(*parts, strict=True))
    p_values = detector.calibration.p_values(scores, closest)
    labels = np.full(len(texts), len(detector.labels)) if truth is None else np.array(truth)
    return Judged(texts, labels, closest, scores, p_values, p_values <= detector.false_reject_rate)


def judge_sets(
    detector: OODDetector, test: Examples, ood: Mapping[str, Examples], options: DataOptions
) -> tuple[Judged, dict[str, Judged]]:
    """The test rows, and the OOD sets. Test rows with no label form one more OOD set."""
    truth = indices(test.labels, detector.data_labels, test.name, options)
    known = [index for index in truth if index is not None]
    if not known:
        raise ValueError(f"{test.name} has no rows with one of the detector's labels.")
    inside = judge(detector, test.where(index is not None for index in truth).texts, known, "Scoring")
    sets = dict(ood)
    if len(known) < len(truth):
        if UNLABELLED in sets:
            raise ValueError(f"The name {UNLABELLED!r} is taken by the test rows with no known label. Choose another.")
        sets[UNLABELLED] = test.where(index is None for index in truth)
    return inside, {name: judge(detector, examples.texts, None, "Scoring") for name, examples in sets.items()}


def macro_f1(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The mean F1 of the classes that occur on either side."""
    size = max(truth.max(), predicted.max()) + 1
    totals = np.bincount(truth, minlength=size) + np.bincount(predicted, minlength=size)
    hits = np.bincount(truth[truth == predicted], minlength=size)
    return float(np.mean(2 * hits[totals > 0] / totals[totals > 0]))


def length_scores(inside: Sequence[Text], outside: Sequence[Text]) -> tuple[np.ndarray, np.ndarray]:
    """The baseline that reads nothing: how far a text's word count is, as a ratio, from the in-distribution median."""
    counts = [np.array([max(len(_WORD.findall(as_string(text))), 1) for text in texts]) for texts in (inside, outside)]
    middle = np.median(counts[0])
    return np.abs(np.log(counts[0] / middle)), np.abs(np.log(counts[1] / middle))


def with_intervals(figures: Callable[..., dict[str, float]], sizes: Sequence[int], bootstrap: bool) -> dict[str, Any]:
    """`figures` of all rows, and its 95% bootstrap intervals. It takes row indices for each set."""
    values = figures(*map(np.arange, sizes))
    if not bootstrap:
        return values
    rng = np.random.default_rng(0)
    count = int(np.clip(RESAMPLED_ROWS // sum(sizes), FEWEST_RESAMPLES, RESAMPLES))
    draws = [figures(*(rng.integers(size, size=size) for size in sizes)) for _ in range(count)]
    intervals = {key: np.percentile([draw[key] for draw in draws], [2.5, 97.5]).tolist() for key in values}
    return values | {"intervals": intervals}


def summarise(
    detector: OODDetector, inside: Judged, ood: Mapping[str, Judged], bootstrap: bool = True
) -> dict[str, Any]:
    """All figures, as fractions. `accuracy` is that of `closest_label`."""
    open_class = len(detector.labels)

    def answers(judged: Judged, rows: np.ndarray) -> np.ndarray:
        return np.where(judged.rejected[rows], open_class, judged.closest[rows])

    def inside_figures(rows: np.ndarray) -> dict[str, float]:
        correct = inside.closest[rows] == inside.truth[rows]
        return {"accuracy": float(correct.mean()), "false_reject_rate": float(inside.rejected[rows].mean())}

    def against(outside: Judged) -> dict[str, Any]:
        def figures(known: np.ndarray, unknown: np.ndarray) -> dict[str, float]:
            truth = np.concatenate([inside.truth[known], outside.truth[unknown]])
            return separation(inside.scores[known], outside.scores[unknown]) | {
                "ood_rejected": float(outside.rejected[unknown].mean()),
                "macro_f1": macro_f1(truth, np.concatenate([answers(inside, known), answers(outside, unknown)])),
            }

        return {
            "rows": len(outside.texts),
            **with_intervals(figures, [len(inside.texts), len(outside.texts)], bootstrap),
            "length_baseline": separation(*length_scores(inside.texts, outside.texts)),
        }

    return {
        "rows": len(inside.texts),
        "requested_false_reject_rate": detector.false_reject_rate,
        **with_intervals(inside_figures, [len(inside.texts)], bootstrap),
        "ood": {name: against(outside) for name, outside in ood.items()},
    }


TITLES = {
    "auroc": "AUROC",
    "fpr95": "FPR95",
    "fpr95_ood_positive": "FPR95, OOD positive",
    "detection_error": "Detection error",
    "balanced_detection_error": "Balanced detection error",
    "aupr_in": "AUPR in",
    "aupr_out": "AUPR out",
    "ood_rejected": "OOD rejected",
    "macro_f1": "Macro-F1 with the open class",
}


def figure(figures: Mapping[str, Any], key: str) -> str:
    """In percent, with its interval."""
    low, high = figures["intervals"][key]
    return f"{100 * figures[key]:.1f} ({100 * low:.1f} to {100 * high:.1f})"


def ood_table(summary: Mapping[str, Any]) -> list[list[str]]:
    """A header and a row for each figure, with a column for each OOD set."""
    sets = summary["ood"].values()
    return [
        ["Percent (95% interval)", *summary["ood"]],
        ["Rows", *(str(found["rows"]) for found in sets)],
        *([title, *(figure(found, key) for found in sets)] for key, title in TITLES.items()),
        *(
            [f"{TITLES[key]} from length alone", *(f"{100 * found['length_baseline'][key]:.1f}" for found in sets)]
            for key in ("auroc", "fpr95")
        ),
    ]


def evaluate_detector(
    detector: OODDetector, test: Any, ood: Mapping[str, Any] | None = None, **data_options: Any
) -> dict[str, Any]:
    """The figures of `selfood evaluate --json`."""
    options = DataOptions(**data_options)
    sets = {name: read_examples(source, options, "test", labelled=False) for name, source in (ood or {}).items()}
    return summarise(detector, *judge_sets(detector, read_examples(test, options, "test"), sets, options))
