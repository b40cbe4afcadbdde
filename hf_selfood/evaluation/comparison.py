"""Comparing many scorers on one model, for the cost of one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..data.examples import read_examples, read_training
from ..data.options import DataOptions
from ..detector import OODDetector
from ..fitting.fit import fit_scorers, make_scorer, score_rows
from ..fitting.prepare import read_ood, tokenise
from ..stats.metrics import separation
from ..text.tokens import Rows


def scores_by_scorer(
    detector: OODDetector,
    train: Any,
    sets: Mapping[str, Any],
    scorers: Mapping[str, Any],
    ood_examples: Any = None,
    options: DataOptions | None = None,
) -> dict[str, dict[str, np.ndarray]]:
    """For each scorer, fitted on `train` with the detector's model, its scores of each set."""
    options = options or DataOptions()
    how = detector.tokenizer, detector.max_length
    fitted = [
        make_scorer(choice, None, detector.false_reject_rate, ood_examples is not None) for choice in scorers.values()
    ]
    rows = tokenise(read_training(train, options), detector.data_labels, *how, options)
    fit_scorers(
        detector.backend.as_torch().encoder, rows, read_ood(ood_examples, *how, options), fitted, fit_head=False
    )
    found: dict[str, dict[str, np.ndarray]] = {name: {} for name in scorers}
    for set_name, source in sets.items():
        rows = Rows.from_texts(read_examples(source, options, "test", labelled=False).texts, *how)
        for name, scores in zip(
            scorers, score_rows(detector.backend.as_torch().encoder, fitted, rows, set_name).scores, strict=True
        ):
            found[name][set_name] = np.where(rows.blank, np.inf, scores)
    return found


def compare_scorers(
    detector: OODDetector,
    train: Any,
    test: Any,
    ood: Mapping[str, Any],
    scorers: Sequence[str] | Mapping[str, Any],
    *,
    ood_examples: Any = None,
    **data_options: Any,
) -> dict[str, dict[str, dict[str, float]]]:
    """The metrics of each scorer on each OOD set. Every text goes through the detector's model once.

    Args:
        train: the labelled rows to fit the scorers on.
        test: in-distribution text.
        ood: OOD sets by name.
        scorers: names, or scorer objects under names of your choice.
        ood_examples: for scorers that learn from them. Keep them apart from `ood`.
    """
    named = scorers if isinstance(scorers, Mapping) else {name: name for name in scorers}
    inside = "in-distribution test data"
    scores = scores_by_scorer(detector, train, {inside: test, **ood}, named, ood_examples, DataOptions(**data_options))
    return {name: {key: separation(found[inside], found[key]) for key in ood} for name, found in scores.items()}
