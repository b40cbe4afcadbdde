"""The report of `selfood evaluate`."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..data.examples import Text
from ..decision.calibration import RATES, rows_needed
from ..detector import OODDetector
from ..evaluation.answers import Answers
from ..evaluation.summary import word_counts
from ..hub.charts import chart, score_chart
from ..stats.metrics import accepted_counts
from .page import write_page
from .tables import ood_table, stress_table

MISTAKES = 15


def _curves(inside: Answers, ood: Mapping[str, Answers]) -> dict[str, str]:
    roc, precision = [], []
    for outside in ood.values():
        scores = np.concatenate([inside.scores, outside.scores])
        false, true = (
            counts[-1] - counts for counts in accepted_counts(scores, np.arange(len(scores)) >= len(inside.scores))
        )
        roc.append((false / false[0], true / true[0]))
        precision.append((true[:-1] / true[0], true[:-1] / (true + false)[:-1]))
    return {
        "roc_chart": chart(roc, "in-distribution rejected", "OOD rejected", first_colour=1),
        "precision_chart": chart(precision, "OOD rejected (recall)", "rejected texts that are OOD", first_colour=1),
    }


def _rates(detector: OODDetector, sets: list[Answers]) -> dict[float, list[float]]:
    possible = {rate for rate in RATES if rows_needed(rate) <= len(detector.calibration.scores)}
    calibrations = map(detector.calibration.at_rate, sorted(possible | {detector.false_reject_rate}))
    return {
        calibration.rate: [float(np.mean(calibration.p_values(s.scores, s.closest) <= calibration.rate)) for s in sets]
        for calibration in calibrations
    }


def _by_label(names: list[str], inside: Answers, ood: Mapping[str, Answers]) -> list[dict[str, object]]:
    def count(labels: np.ndarray) -> np.ndarray:
        return np.bincount(labels, minlength=len(names))

    rows, let_in = (
        count(inside.truth),
        sum((count(s.closest[~s.rejected]) for s in ood.values()), count(inside.truth[:0])),
    )
    rejected, accuracy = (
        count(inside.truth[which]) / rows.clip(1) for which in (inside.rejected, inside.closest == inside.truth)
    )
    return [
        {"label": names[i], "rows": rows[i], "rejected": rejected[i], "accuracy": accuracy[i], "let_in": let_in[i]}
        for i in np.argsort(-rejected, kind="stable")
    ]


def _by_length(inside: Answers) -> list[dict[str, object]]:
    """In bands of word counts that double: up to 4, 5 to 8, 9 to 16 and so on."""
    bands, right = np.ceil(np.log2(word_counts(inside.texts))).astype(int).clip(2), inside.closest == inside.truth
    return [
        {
            "words": f"{2 ** (band - 1) + 1 if band > 2 else 1} to {2**band}",
            "rows": (rows := bands == band).sum(),
            "rejected": inside.rejected[rows].mean(),
            "accuracy": right[rows].mean(),
        }
        for band in np.unique(bands)
    ]


def _confused_pairs(names: list[str], inside: Answers) -> list[dict[str, object]]:
    """The commonest pairs of true and closest label, each with its most confident row."""
    wrong, pairs = np.flatnonzero(inside.closest != inside.truth), defaultdict(list)
    for row in wrong[np.argsort(inside.scores[wrong], kind="stable")]:
        pairs[names[inside.truth[row]], names[inside.closest[row]]].append(row)
    return [
        {
            "label": label,
            "closest": closest,
            "rows": len(rows),
            "accepted": np.sum(~inside.rejected[rows]),
            "text": inside.texts[rows[0]],
        }
        for (label, closest), rows in sorted(pairs.items(), key=lambda pair: -len(pair[1]))[:MISTAKES]
    ]


@dataclass
class _Mistake:
    """`source` is the row's label, or the name of its OOD set. The lowest `doubt` marks the surest mistake."""

    text: Text
    source: str
    closest: str
    p_value: float
    doubt: float


def _surest(names: list[str], found: Answers, wrong: np.ndarray, ood_name: str | None = None) -> list[_Mistake]:
    """Of the `wrong` rows, the rejected with the highest scores, or the accepted with the lowest."""
    rows, doubt = np.flatnonzero(wrong), np.where(found.rejected, -found.scores, found.scores)
    return [
        _Mistake(
            found.texts[row],
            names[found.truth[row]] if ood_name is None else ood_name,
            names[found.closest[row]],
            found.p_values[row],
            doubt[row],
        )
        for row in rows[np.argsort(doubt[rows], kind="stable")[:MISTAKES]]
    ]


def write_evaluation_report(
    path: Path, name: str, detector: OODDetector, inside: Answers, ood: Mapping[str, Answers], summary: dict[str, Any]
) -> None:
    sets, names = [inside, *ood.values()], detector.labels
    let_in = [row for source, found in ood.items() for row in _surest(names, found, ~found.rejected, source)]
    write_page(
        path,
        "evaluation.html.jinja",
        name=name,
        summary=summary,
        ood_table=ood_table(summary),
        stress_table=stress_table(summary),
        score_chart=score_chart([found.scores for found in sets], detector.calibration.thresholds()),
        rates=_rates(detector, sets),
        labels=_by_label(names, inside, ood),
        lengths=_by_length(inside),
        confused=_confused_pairs(names, inside),
        mislabelled=_surest(names, inside, ~inside.rejected & (inside.closest != inside.truth)),
        turned_away=_surest(names, inside, inside.rejected),
        let_in=sorted(let_in, key=lambda row: row.doubt)[:MISTAKES],
        **_curves(inside, ood),
    )
