"""Fitting the scorer and the threshold around a model. The trainer and `OODDetector.fit` both end here."""

import copy
import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..backends.torch import TorchBackend
from ..data.examples import as_string
from ..hub.manifest import Info, Manifest
from ..modeling import loading
from ..modeling.encoder import Encoder
from ..modeling.features import Features
from ..modeling.head import Head, output_layer
from ..parts import Parts
from ..scorers import Auto, Scorer, scorer_name
from ..scoring.allowance import Allowance
from ..scoring.memory import MAX_FOLDS, NO_FOLD, CalibrationRows, LearntRows, Memory, OodRows
from ..scoring.procedure import Procedure
from ..scoring.second_look import Courtesies, SecondLook
from ..stats.bank import BANK_SIZE, Bank
from ..text.copies import copy_keys
from ..text.spelling import Vocabulary
from ..text.tokens import OOD, Rows
from .data import FitData, Preparer
from .features import Chunks, feature_chunks, finish_scorers, teach_scorers
from .head import fit_head
from .outside import learn_other_texts
from .rows import TextRows
from .selection import CHOOSING_SHARE, choose_rate
from .splits import CROSS_FIT_ROWS, assign_folds
from .teaching import head_sample

logger = logging.getLogger(__name__)

Retrain = Callable[[TextRows], Encoder]
"""Trains the initial model once more, on the given rows alone."""


class Fitted(NamedTuple):
    backend: TorchBackend
    procedure: Procedure
    sentences: Bank


@dataclass
class Fitter:
    """Makes detectors from one run's data.

    Attributes:
        scorer: yet to be fitted. It is copied.
        fits_head: whether the last layer is fitted too, with `class_weight`.
        info: what the caller knows of how the detector is made.
    """

    preparer: Preparer
    data: FitData
    scorer: Scorer
    per_class: bool
    fits_head: bool
    info: Info
    class_weight: Tensor | None = None

    def parts(self, encoder: Encoder, retrain: Retrain | None = None) -> Parts:
        """The detector around `encoder`. `retrain` is needed to cross-fit a model that has learnt the rows."""
        data, folds = self.data, np.full(len(self.data.train), NO_FOLD)
        chunks: Chunks = feature_chunks(encoder, data.train, "Fitting")
        if data.groups is None:
            fitted = self._fit(encoder, data.train, chunks)
            held = self._read(fitted, data.calibration, NO_FOLD)
        else:
            features, labels = zip(*chunks, strict=True)
            whole = Features.concatenate(features), torch.cat(labels)
            fitted = self._fit(encoder, data.train, [whole])
            # More folds lose fewer rows each, and so are truer to the final model. Each may cost a training run.
            count = MAX_FOLDS if retrain is None else 5 if 2 * len(data.train) <= CROSS_FIT_ROWS else 3
            folds = assign_folds(data.train, data.groups, count)
            held = CalibrationRows.concatenate(list(self._cross_fit(encoder, whole, folds, retrain)))
        backend, procedure, sentences = fitted
        known = self.preparer.in_scope(data.train)
        sizes = np.bincount(data.train.labels[known], minlength=len(self.preparer.names))
        if isinstance(backend.scorer, Auto):
            procedure = replace(procedure, allowance=Allowance.fit(held.scores, held.labels, held.lengths, sizes))
        manifest = self._manifest(backend, held)
        rate, held = self._rate(backend, procedure, held)
        memory = None
        if isinstance(backend.scorer, Auto):
            state = backend.scorer.state
            rows = np.flatnonzero(known)[state["rows"].cpu().numpy()]
            state["rows"] = state["rows"].new_tensor(data.train.numbers[rows])
            keys = np.union1d(
                self.preparer.learnt_keys, copy_keys((data.train if encoder.untuned is None else data.labelled).texts)
            )
            sample = head_sample(sentences.vectors, sentences.labels)
            no_ood = OodRows.marked_by_a_person(state["bank"][:0].cpu().numpy())
            memory = Memory(held, LearntRows(keys, sizes, folds[rows], *sample), no_ood)
        calibration = held.calibration(procedure, len(manifest.labels), rate, self.per_class)
        # Rows that the model has learnt are too easy to show what a lower precision costs.
        backend = replace(backend, check_rows=data.calibration if data.groups is None else None)
        parts = Parts(backend, calibration, replace(manifest, false_reject_rate=rate), procedure, memory)
        parts = parts if memory is None else learn_other_texts(parts, data.other)
        return parts._replace(backend=replace(parts.backend.as_torch(), sharded=False))

    def _fit(self, encoder: Encoder, rows: TextRows, chunks: Chunks) -> Fitted:
        scorer, sentences, known = copy.deepcopy(self.scorer), Bank(BANK_SIZE), self.preparer.in_scope(rows)

        def for_scorer() -> Iterator[tuple[Features, Tensor]]:
            for features, labels in chunks:
                own = known[sentences.seen : sentences.seen + len(labels)]
                sentences.add(features.sentence, labels)
                yield features, labels.masked_fill(torch.from_numpy(~own).to(labels.device), OOD)

        ood = [*self.data.other.ood, *self.data.other.unlabelled] if scorer.needs_ood_examples else []
        outside = feature_chunks(encoder, Rows.from_texts(ood, encoder.tokenizer, encoder.max_length), "Fitting")
        teach_scorers([scorer], chain(for_scorer(), outside))
        layer = output_layer(encoder.model)
        head = Head.of(layer)
        if self.fits_head:
            zeros, weight = Head(*map(torch.zeros_like, head)), self.class_weight
            weight = None if weight is None else weight.to(encoder.host)
            head = fit_head(sentences.vectors, sentences.labels, zeros, layer.bias is not None, weight)
        finish_scorers([scorer], encoder.score_head or head)
        backend = TorchBackend(encoder, scorer, sharded=True)
        if self.fits_head:
            backend = backend.with_parts(scorer, head, loading.label_names(encoder.model.config))
        procedure = Procedure(ood_outputs=tuple(self.preparer.ood_outputs), unknown_is_blank=True)
        # Pairs that came as tokens were decoded into one text, which cannot be read again as it was.
        if isinstance(scorer, Auto) and not (self.info.get("pairs") and isinstance(rows.texts[0], str)):
            look = SecondLook(Vocabulary.of(map(as_string, rows.select(known).texts)), Courtesies.of(backend))
            procedure = replace(procedure, second_look=look)
        return Fitted(backend, procedure, sentences)

    @staticmethod
    def _read(fitted: Fitted, rows: TextRows, fold: int) -> CalibrationRows:
        parts = [
            CalibrationRows.of(
                fitted.procedure.read(fitted.backend, chunk.texts, chunk), chunk.texts, chunk.labels, fold
            )
            for chunk in rows.chunks()
        ]
        return CalibrationRows.concatenate(parts)

    def _cross_fit(
        self, encoder: Encoder, whole: tuple[Features, Tensor], folds: np.ndarray, retrain: Retrain | None
    ) -> Iterator[CalibrationRows]:
        """Each fold's calibration rows, as read by a detector that was made without that fold."""
        train, calibrates = self.data.train, np.isin(self.data.train.numbers, self.data.calibration.numbers)
        numbers = np.unique(folds[calibrates]).tolist()
        if retrain is not None:
            logger.warning(
                "Every row is learnt. %d more runs, each without some rows, set the threshold.", len(numbers)
            )
        for fold in numbers:
            rest = train.select(folds != fold)
            if retrain is None:
                kept = torch.from_numpy(folds != fold).to(encoder.host)
                fitted = self._fit(encoder, rest, [(whole[0][kept], whole[1][kept])])
            else:
                fitted = self._fit(other := retrain(rest), rest, feature_chunks(other, rest, "Fitting"))
            yield self._read(fitted, train.select(calibrates & (folds == fold)), fold)

    def _rate(
        self, backend: TorchBackend, procedure: Procedure, held: CalibrationRows
    ) -> tuple[float, CalibrationRows]:
        """The false-reject rate, and the rows that had no part in choosing it."""
        if self.preparer.rate is not None:
            return self.preparer.rate, held
        order = np.random.default_rng(0).permutation(len(held))
        choosing, rest = (held[rows] for rows in np.split(order, [math.ceil(CHOOSING_SHARE * len(held))]))
        inside = procedure.final_scores(choosing, choosing.lengths)
        texts = [*self.data.other.ood, *self.data.other.unlabelled]
        outside = np.concatenate([procedure.score(backend, part, np.inf).scores for part in procedure.chunks(texts)])
        rate = choose_rate(inside, outside, len(rest))
        logger.warning("The OOD examples chose a false-reject rate of %g.", rate)
        return rate, rest

    def _manifest(self, backend: TorchBackend, held: CalibrationRows) -> Manifest:
        encoder, data, scorer = backend.encoder, self.data, backend.scorer
        labels, reads_untuned = loading.label_names(encoder.model.config), encoder.untuned is not None
        # Beside the untuned encoder, the classifier learns the rows that detection keeps apart.
        unseen = data.given or not reads_untuned
        info = self.info | Info(
            base_model=loading.hub_name(encoder.model.config),
            training_rows=len(data.labelled if reads_untuned else data.train),
            reads_untuned=reads_untuned,
            cross_fitted=data.groups is not None,
            ood_labels=sorted({*self.preparer.ood_labels, *(labels[index] for index in self.preparer.ood_outputs)}),
            metrics={"calibration": {"accuracy": held.accuracy} if unseen else {}},
        )
        if self.preparer.names != labels:
            info["data_labels"] = self.preparer.names  # test data will spell them as the training data did
        settings = encoder.max_length, encoder.precision, math.nan, self.per_class
        return Manifest(scorer_name(scorer), scorer.settings(), labels, *settings, info)
