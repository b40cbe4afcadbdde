"""Measuring a detector on test data."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..data.examples import Source, Text, as_string, read_examples
from ..data.options import DataOptions
from ..detector import OODDetector
from ..stats.metrics import separation
from .answers import Answers, answer_test_data
from .under_stress import measure_stress

RESAMPLES, FEWEST_RESAMPLES, RESAMPLED_ROWS = 1000, 100, 10_000_000
_WORD = re.compile(r"[\u3040-\u9fff]|[^\s\u3040-\u9fff]+")  # Chinese and Japanese have no spaces to count


def macro_f1(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The mean F1 of the classes that occur on either side."""
    size = max(truth.max(), predicted.max()) + 1
    totals = np.bincount(truth, minlength=size) + np.bincount(predicted, minlength=size)
    hits = np.bincount(truth[truth == predicted], minlength=size)
    return float(np.mean(2 * hits[totals > 0] / totals[totals > 0]))


def word_counts(texts: Sequence[Text]) -> np.ndarray:
    """At least 1, so that ratios are defined."""
    return np.array([max(len(_WORD.findall(as_string(text))), 1) for text in texts])


def length_scores(inside: Sequence[Text], outside: Sequence[Text]) -> tuple[np.ndarray, np.ndarray]:
    """The baseline that reads nothing: how far a text's word count is, as a ratio, from the in-distribution median."""
    counts = word_counts(inside), word_counts(outside)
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
    detector: OODDetector, inside: Answers, ood: Mapping[str, Answers], bootstrap: bool = True, stress: bool = True
) -> dict[str, Any]:
    """All figures, as fractions. Intervals need `bootstrap`, and `stress` scores a sample again with noise."""
    open_class = len(detector.labels)

    def answers(found: Answers, rows: np.ndarray) -> np.ndarray:
        return np.where(found.rejected[rows], open_class, found.closest[rows])

    def inside_figures(rows: np.ndarray) -> dict[str, float]:
        correct = inside.closest[rows] == inside.truth[rows]
        return {"accuracy": float(correct.mean()), "false_reject_rate": float(inside.rejected[rows].mean())}

    def against(outside: Answers) -> dict[str, Any]:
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
        "stress": measure_stress(detector, inside, ood.values()) if stress else None,
    }


def evaluate_detector(
    detector: OODDetector, test: Source, ood: Mapping[str, Source] | None = None, **data_options: str | None
) -> dict[str, Any]:
    """Measure a detector on labelled test data: the figures of `selfood evaluate --json`.

    Args:
        detector: it is measured at its present `false_reject_rate`, and not changed.
        test: labelled rows that it has not learnt from: a file, a folder, a Hub id, a Dataset, a DataFrame or a list.
            Rows with no label, or with one that means out of scope, form the OOD set `unlabelled`.
        ood: sets of out-of-distribution text by name, in the same forms, such as `{"chitchat": texts}`.
        data_options: the fields of `DataOptions`, such as `text_column`.

    Returns:
        Fractions: `accuracy` of the closest label and `false_reject_rate`, with their 95% `intervals`; under `ood`,
        each set's metrics; under `stress`, how a sample of the rows fares with typos and other noise.
    """
    if ood is not None and not isinstance(ood, Mapping):
        raise TypeError('ood must give each set a name, as in ood={"chitchat": texts}.')
    options = DataOptions(**data_options).remembering(detector.info.get("columns", {}))  # type: ignore[arg-type]
    sets = {name: read_examples(source, options, "test", labelled=False) for name, source in (ood or {}).items()}
    return summarise(detector, *answer_test_data(detector, read_examples(test, options, "test"), sets, options))
