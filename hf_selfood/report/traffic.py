"""The report of `selfood predict`: drift, and groups among the rejected texts."""

import math
import random
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..data.examples import Text, as_string
from ..detector import OODDetector, Prediction
from ..evaluation.clusters import cluster, typical_words
from ..hub.charts import score_chart
from ..stats.metrics import accepted_counts
from .page import write_page

SAMPLED_SCORES, SAMPLED_TEXTS, SAMPLED_CHARACTERS, EXAMPLES = 20_000, 2000, 4000, 4
FALSE_ALARM = 0.005  # for each of the two tests


class Reservoir:
    """A seeded, even sample of a stream."""

    def __init__(self, size: int) -> None:
        self.size, self.seen, self._random = size, 0, random.Random(0)
        self.items: list[Any] = []

    def add(self, item: Any) -> None:
        self.seen += 1
        if self.seen <= self.size:
            self.items.append(item)
        elif (slot := self._random.randrange(self.seen)) < self.size:
            self.items[slot] = item


def drift(calibration: np.ndarray, traffic: np.ndarray, rejected_share: float, rate: float) -> dict[str, Any]:
    """Whether the scores as a whole, or the share rejected, differ from the calibration data by more than chance."""
    n, m = len(calibration), len(traffic)
    first, second = accepted_counts(np.concatenate([calibration, traffic]), np.arange(n + m) >= n)
    gap, limit = (
        float(np.abs(first / n - second / m).max()),
        math.sqrt(-math.log(FALSE_ALARM / 2) / 2 * (1 / n + 1 / m)),
    )
    # The true rate of a conformal threshold is beta-distributed, and the traffic is a binomial draw at that rate.
    rng, above = np.random.default_rng(0), max(int(rate * (n + 1)), 1)
    most = float(np.quantile(rng.binomial(m, rng.beta(above, n + 1 - above, 20_000)), 1 - FALSE_ALARM)) / m
    return {"gap": gap, "limit": min(limit, 1), "most_rejected": most, "found": gap > limit or rejected_share > most}


class TrafficReport:
    """Takes in any number of predictions, in bounded memory."""

    def __init__(self, detector: OODDetector) -> None:
        self.detector, self.blank = detector, 0
        self.scores, self.rejected = Reservoir(SAMPLED_SCORES), Reservoir(SAMPLED_TEXTS)

    def add(self, text: Text, prediction: Prediction) -> None:
        if not "".join(text).strip():
            self.blank += 1
            return
        self.scores.add(prediction["ood_score"])
        if prediction["is_ood"]:
            self.rejected.add((as_string(text)[:SAMPLED_CHARACTERS], prediction["closest_label"]))

    def clusters(self) -> list[dict[str, Any]]:
        if not self.rejected.items:
            return []
        texts, closest = zip(*self.rejected.items, strict=True)
        groups = cluster(torch.from_numpy(np.concatenate([part.vectors for part in self.detector.read(texts)])))
        return [
            {
                "words": words,
                "size": len(rows),
                "closest": Counter(closest[row] for row in rows).most_common(1)[0][0],
                "examples": list(dict.fromkeys(texts[row] for row in rows))[:EXAMPLES],
            }
            for rows, words in zip(groups, typical_words(texts, groups), strict=True)
        ]

    def write(self, path: Path, name: str) -> None:
        calibration, rows = self.detector.calibration, self.scores.seen
        values: dict[str, Any] = {"rows": rows, "blank": self.blank, "rejected": self.rejected.seen}
        if rows:
            scores = np.array(self.scores.items)
            values |= {
                "drift": drift(calibration.scores, scores, self.rejected.seen / rows, calibration.rate),
                "score_chart": score_chart([calibration.scores, scores], calibration.thresholds()),
                "clusters": self.clusters(),
                "sampled": len(self.rejected.items),
            }
        write_page(path, "traffic.html.jinja", name=name, rate=calibration.rate, **values)
