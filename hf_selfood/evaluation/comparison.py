"""Comparing many scorers on one model, for the cost of one."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch

from ..data.examples import Source, read_examples, read_training
from ..data.options import DataOptions
from ..data.scope import without_ood_labels
from ..detector import OODDetector
from ..fitting.data import read_texts
from ..fitting.features import feature_chunks, finish_scorers, teach_scorers
from ..fitting.rows import TextRows
from ..fitting.selection import check_scorer, make_scorer
from ..modeling.head import Head, output_layer
from ..scorers import Scorer
from ..stats.metrics import separation


@torch.no_grad()
def scores_by_scorer(
    detector: OODDetector,
    train: Source,
    sets: Mapping[str, Source],
    scorers: Mapping[str, str | Scorer],
    ood_examples: Source | None = None,
    options: DataOptions | None = None,
) -> dict[str, dict[str, np.ndarray]]:
    """For each scorer, fitted on `train` with the detector's model, its scores of each set."""
    options, backend = (
        (options or DataOptions()).remembering(detector.info.get("columns", {})),
        detector.backend.as_torch(),
    )
    encoder, fitted, ood = backend.encoder, list(map(make_scorer, scorers.values())), read_texts(ood_examples, options)
    for scorer in fitted:
        check_scorer(scorer, detector.false_reject_rate, bool(ood), False)
    names = detector.data_labels
    examples = without_ood_labels(read_training(train, options), options, names, detector.info.get("ood_labels", ()))
    rows = TextRows.of(examples, names, encoder.tokenizer, encoder.max_length, options)
    teach_scorers(
        fitted,
        chain(*(feature_chunks(encoder, part, "Fitting", sharded=False) for part in (rows, backend.tokenise(ood)))),
    )
    finish_scorers(fitted, encoder.score_head or Head.of(output_layer(encoder.model)))
    found: dict[str, dict[str, np.ndarray]] = {name: {} for name in scorers}
    for set_name, source in sets.items():
        own = backend.tokenise(read_examples(source, options, "test", labelled=False).texts)
        chunks = feature_chunks(encoder, own, set_name, sharded=False)
        parts = [[scorer.score(features).cpu().numpy() for scorer in fitted] for features, _ in chunks]
        for name, scores in zip(scorers, zip(*parts, strict=True), strict=True):
            found[name][set_name] = np.where(own.blank, np.inf, np.concatenate(scores))
    return found


def compare_scorers(
    detector: OODDetector,
    train: Source,
    test: Source,
    ood: Mapping[str, Source],
    scorers: Sequence[str] | Mapping[str, str | Scorer],
    *,
    ood_examples: Source | None = None,
    **data_options: Any,
) -> dict[str, dict[str, dict[str, float]]]:
    """The metrics of each scorer on each OOD set. Every text goes through the detector's model once.

    Args:
        detector: whose model makes the features.
        train: the labelled rows to fit the scorers on.
        test: in-distribution text.
        ood: OOD sets by name.
        scorers: names, or scorer objects under names of your choice.
        ood_examples: for scorers that learn from them. Keep them apart from `ood`.
        data_options: the fields of `DataOptions`.
    """
    named = scorers if isinstance(scorers, Mapping) else {name: name for name in scorers}
    inside = "in-distribution test data"
    scores = scores_by_scorer(detector, train, {inside: test, **ood}, named, ood_examples, DataOptions(**data_options))
    return {name: {key: separation(found[inside], found[key]) for key in ood} for name, found in scores.items()}
