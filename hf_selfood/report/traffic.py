"""The report of `selfood predict`: drift, and groups among the rejected texts."""

from collections import Counter
from pathlib import Path

import numpy as np

from ..data.examples import Text, as_string
from ..decision.verdicts import Prediction
from ..detector import OODDetector
from ..evaluation.drift import Reservoir, measure_drift
from ..hub.charts import score_chart
from ..review.groups import CLUSTERED_ROWS, find_groups, typical_words
from ..review.sampling import DistinctSample, draw_key
from .page import write_page

SAMPLED_SCORES, SAMPLED_CHARACTERS = 20_000, 4000
EXAMPLES, WORDS, UNGROUPED_EXAMPLES = 3, 4, 15


class TrafficReport:
    """Takes in any number of predictions, in bounded memory."""

    def __init__(self, detector: OODDetector) -> None:
        self.detector, self.blank, self.rejected = detector, 0, 0
        self.scores = Reservoir(SAMPLED_SCORES)
        self.sample = DistinctSample[tuple[Text, str]](CLUSTERED_ROWS)

    def add(self, text: Text, prediction: Prediction) -> None:
        if not "".join(text).strip():
            self.blank += 1
            return
        self.scores.add(prediction["ood_score"])
        if prediction["is_ood"]:
            self.rejected += 1
            self.sample.add(draw_key(text), (_shortened(text), prediction["closest_label"]))

    def _groups(self) -> dict[str, object]:
        sample = self.sample.items()
        texts, closest = [text for text, _ in sample], [label for _, label in sample]
        groups = find_groups(np.concatenate([part.vectors for part in self.detector.read(texts)])) if texts else []
        grouped = {row for rows in groups for row in rows}
        return {
            "sampled": len(texts),
            "ungrouped": [found for row, found in enumerate(sample) if row not in grouped][:UNGROUPED_EXAMPLES],
            "groups": [
                {
                    "words": words,
                    "size": len(rows),
                    "closest": Counter(closest[row] for row in rows).most_common(1)[0][0],
                    "examples": [texts[row] for row in rows[:EXAMPLES]],
                }
                for rows, words in zip(groups, typical_words(list(map(as_string, texts)), groups, WORDS), strict=True)
            ],
        }

    def write(self, path: Path, name: str) -> None:
        calibration, rows = self.detector.calibration, self.scores.seen
        values: dict[str, object] = {"rows": rows, "blank": self.blank, "rejected": self.rejected}
        if rows:
            scores = np.array(self.scores.items)
            values["drift"] = measure_drift(calibration.scores, scores, self.rejected / rows, calibration.rate)
            values["score_chart"] = score_chart([calibration.scores, scores], calibration.thresholds())
            values |= self._groups()
        write_page(path, "traffic.html.jinja", name=name, rate=calibration.rate, **values)


def _shortened(text: Text) -> Text:
    if isinstance(text, str):
        return text[:SAMPLED_CHARACTERS]
    return text[0][:SAMPLED_CHARACTERS], text[1][:SAMPLED_CHARACTERS]
