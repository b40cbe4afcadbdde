"""The report of `selfood evaluate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..decision.calibration import RATES, rows_needed
from ..detector import OODDetector
from ..evaluation.summary import Judged, ood_table
from ..hub.charts import chart, score_chart
from ..stats.metrics import accepted_counts
from .page import write_page

MISTAKES = 15


def _curves(inside: Judged, ood: Mapping[str, Judged]) -> dict[str, str]:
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


def _rates(detector: OODDetector, sets: list[Judged]) -> dict[float, list[float]]:
    possible = {rate for rate in RATES if rows_needed(rate) <= len(detector.calibration.scores)}
    calibrations = map(detector.calibration.at_rate, sorted(possible | {detector.false_reject_rate}))
    return {
        calibration.rate: [float(np.mean(calibration.p_values(s.scores, s.closest) <= calibration.rate)) for s in sets]
        for calibration in calibrations
    }


def _by_label(names: list[str], inside: Judged, ood: Mapping[str, Judged]) -> list[dict[str, Any]]:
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


def _worst(names: list[str], sets: Mapping[str, Judged], rejected: bool) -> list[dict[str, Any]]:
    """The most confident mistakes: the highest scores among rejected rows, or the lowest among accepted ones."""
    sign, found = -1 if rejected else 1, []
    for name, judged in sets.items():
        wrong = np.flatnonzero(judged.rejected == rejected)
        for row in wrong[np.argsort(sign * judged.scores[wrong])[:MISTAKES]]:
            source = names[judged.truth[row]] if rejected else name
            cells = {"text": judged.texts[row], "source": source, "closest": names[judged.closest[row]]}
            found.append(cells | {"p_value": judged.p_values[row], "order": sign * judged.scores[row]})
    return sorted(found, key=lambda row: row["order"])[:MISTAKES]  # type: ignore[arg-type,return-value]


def write_evaluation_report(
    path: Path, name: str, detector: OODDetector, inside: Judged, ood: Mapping[str, Judged], summary: dict[str, Any]
) -> None:
    sets, names = [inside, *ood.values()], detector.labels
    mistakes = [("rejected", "In-distribution texts that were rejected", "Label", _worst(names, {"": inside}, True))]
    if ood:
        mistakes.append(("accepted", "OOD texts that were accepted", "Set", _worst(names, ood, False)))
    write_page(
        path,
        "evaluation.html.jinja",
        name=name,
        summary=summary,
        table=ood_table(summary),
        score_chart=score_chart([judged.scores for judged in sets], detector.calibration.thresholds()),
        rates=_rates(detector, sets),
        labels=_by_label(names, inside, ood),
        mistakes=mistakes,
        **_curves(inside, ood),
    )
