"""Fitting scorers and the threshold on token rows. The trainer and `OODDetector.fit` both end here."""

import copy
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from ..backends.torch import TorchBackend
from ..decision.calibration import DEFAULT_RATE, RATES, Calibration, require_rows, rows_needed
from ..hub.manifest import Info, Manifest
from ..modeling import loading
from ..modeling.encoder import Encoder
from ..modeling.features import Features
from ..modeling.head import Head, HeadFitter, output_layer
from ..registry import build
from ..scorers import SCORERS, Auto, Scorer, scorer_name
from ..stats.metrics import separation
from ..text.tokens import Rows

logger = logging.getLogger(__name__)

CANDIDATES = ("knn", "mahalanobis", "energy")
# A rate below the default must leave this many calibration rows above its threshold, or one odd row would set it.
TAIL_ROWS = 4


@dataclass
class FitRows:
    train: Rows
    calibration: Rows
    ood: Rows | None = None
    pairs: bool = False


@dataclass
class Scored:
    """For N rows: (S, N) scores of S scorers, and the predicted label with its probability."""

    scores: np.ndarray
    closest: np.ndarray
    confidence: np.ndarray


def make_scorer(choice: Any, settings: Any, rate: float | None, has_ood_examples: bool) -> Scorer:
    """A scorer of our own to fit, once it is clear that the request can be met."""
    scorer = copy.deepcopy(build(choice, SCORERS, "scorer", settings))
    if not isinstance(scorer, Scorer):
        raise TypeError(f"A scorer is a name or a hf_selfood.scorers.Scorer, not {type(scorer).__name__}.")
    if not has_ood_examples and (scorer.needs_ood_examples or rate is None):
        what = "Choosing the false-reject rate" if rate is None else f"The scorer {scorer_name(scorer)!r}"
        raise ValueError(f"{what} needs OOD examples. Pass them with --ood-examples DATA (ood_examples= in Python).")
    return scorer


def feature_chunks(encoder: Encoder, rows: Rows, task: str | None) -> Iterator[tuple[Features, torch.Tensor]]:
    """Features and labels. With a `task`, long work shows progress."""
    with tqdm(total=len(rows), desc=task, unit="text", delay=3, leave=False, disable=task is None) as bar:
        for chunk in rows.chunks():
            yield encoder.features(chunk, sharded=True), torch.from_numpy(chunk.labels).to(encoder.host)
            bar.update(len(chunk))


@torch.no_grad()
def fit_scorers(encoder: Encoder, train: Rows, ood: Rows | None, scorers: Sequence[Scorer], fit_head: bool) -> None:
    """Fit all scorers, and with `fit_head` the model's last layer, in one pass over the rows."""
    head = HeadFitter(output_layer(encoder.model))
    for scorer in scorers:
        scorer.start()
    learners = [scorer for scorer in scorers if type(scorer).update is not Scorer.update]
    for features, labels in feature_chunks(encoder, train, "Fitting") if learners or fit_head else ():
        if fit_head:
            head.update(features.sentence, labels)
        for scorer in learners:
            scorer.update(features, labels)
    supervised = [scorer for scorer in scorers if scorer.needs_ood_examples]
    for features, labels in feature_chunks(encoder, ood, "Fitting") if supervised and ood else ():
        for scorer in supervised:
            scorer.update(features, labels)
    if fit_head:
        head.finish()
    for scorer in scorers:
        scorer.finish(encoder.score_head or Head.of(head.layer))
        # Laid out as they will be after loading, or sums would round differently.
        scorer.state = {name: tensor.contiguous() for name, tensor in scorer.state.items()}


@torch.no_grad()
def score_rows(encoder: Encoder, scorers: Sequence[Scorer], rows: Rows, task: str | None = None) -> Scored:
    """Every scorer's scores from one forward pass."""
    scored = Scored(np.empty((len(scorers), len(rows))), np.empty(len(rows), np.int64), np.empty(len(rows)))
    start = 0
    for features, labels in feature_chunks(encoder, rows, task):
        part = slice(start, start := start + len(labels))
        for scores, scorer in zip(scored.scores, scorers, strict=True):
            scores[part] = scorer.score(features).cpu().numpy()
        scored.closest[part], scored.confidence[part] = (
            features.closest.cpu().numpy(),
            features.confidence.cpu().numpy(),
        )
    return scored


def choose_scorer(inside: np.ndarray, outside: np.ndarray) -> int:
    """The first scorer, unless another beats its AUROC on the OOD examples by more than two standard errors."""
    ranks = np.stack([np.searchsorted(np.sort(i), o) / len(i) for i, o in zip(inside, outside, strict=True)])
    gains = ranks - ranks[0]
    error = (gains.std(1) + 1 / inside.shape[1]) / np.sqrt(min(inside.shape[1], outside.shape[1]))
    return int(np.argmax(np.append(0, (gains.mean(1) - 2 * error)[1:])))


def choose_rate(inside: np.ndarray, outside: np.ndarray, calibration_rows: int) -> float:
    """The rate with the least sum of false rejects and misses; of several, the middle one."""
    lowest = min(DEFAULT_RATE, TAIL_ROWS / calibration_rows)
    rates = np.array([rate for rate in RATES if rate >= lowest and rows_needed(rate) <= calibration_rows])
    missed = (outside[:, None] <= np.quantile(inside, 1 - rates, method="higher")).mean(0)
    best = np.flatnonzero(np.isclose(rates + missed, (rates + missed).min()))
    return float(rates[best[len(best) // 2]])


def least_rate(rate: float | None) -> float:
    """The rate that the calibration rows must be able to reach."""
    return RATES[-1] if rate is None else rate


def choosing_rows(data: FitRows, scorer: Scorer, rate: float | None) -> int:
    """How many calibration rows are spent on choices that OOD examples allow, and so kept from the threshold."""
    if data.ood is None or (rate is not None and not isinstance(scorer, Auto)):
        return 0
    if rate is None and scorer.needs_ood_examples:
        raise ValueError(
            "A scorer that learns from the OOD examples cannot also choose the rate with them. Set a rate."
        )
    spent = max(len(data.calibration) // 3, 1)
    require_rows(len(data.calibration) - spent, least_rate(rate), " once a third is set aside to use the OOD examples")
    return spent


def fit_and_calibrate(
    encoder: Encoder, data: FitRows, scorer: Scorer, rate: float | None, fit_head: bool, per_class: bool
) -> tuple[Scorer, Calibration, dict[str, float]]:
    """The fitted scorer, its calibration, and what was measured on the way."""
    spent = choosing_rows(data, scorer, rate)
    scorers = [scorer, *(SCORERS[name]() for name in CANDIDATES if spent and isinstance(scorer, Auto))]
    fit_scorers(encoder, data.train, data.ood, scorers, fit_head)
    inside = score_rows(encoder, scorers, data.calibration, "Calibrating")
    choosing, rows = np.split(np.random.default_rng(0).permutation(len(data.calibration)), [spent])
    best = 0
    if spent and data.ood is not None:
        outside = score_rows(encoder, scorers, data.ood).scores
        best = choose_scorer(inside.scores[:, choosing], outside)
        rate = rate or choose_rate(inside.scores[best, choosing], outside[best], len(rows))
        auroc = separation(inside.scores[best, choosing], outside[best])["auroc"]
        logger.warning(
            "The OOD examples chose %s (AUROC %.3f on them), at rate %g.", scorer_name(scorers[best]), auroc, rate
        )
    labels = encoder.model.config.num_labels
    calibration = Calibration(inside.scores[best, rows], inside.closest[rows], labels, least_rate(rate), per_class)
    return scorers[best], calibration, {"accuracy": float(np.mean(inside.closest == data.calibration.labels))}


def fit_parts(
    encoder: Encoder,
    data: FitRows,
    data_labels: list[str],
    scorer: Scorer,
    rate: float | None,
    fit_head: bool,
    per_class: bool,
    loss: str | None,
) -> tuple[TorchBackend, Calibration, Manifest]:
    scorer, calibration, metrics = fit_and_calibrate(encoder, data, scorer, rate, fit_head, per_class)
    labels = loading.label_names(encoder.model.config)
    info = Info(
        base_model=loading.hub_name(encoder.model.config),
        loss=loss,
        pairs=data.pairs,
        training_rows=len(data.train),
        metrics={"calibration": metrics},
    )
    if data_labels != labels:
        info["data_labels"] = data_labels  # test data will spell them as the training data did
    manifest = Manifest(
        scorer_name(scorer),
        scorer.settings(),
        labels,
        encoder.max_length,
        encoder.precision,
        calibration.rate,
        per_class,
        info,
    )
    return TorchBackend(encoder, scorer, check_rows=data.calibration), calibration, manifest
