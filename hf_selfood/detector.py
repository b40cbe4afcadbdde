"""The detector that users fit, call, save and share."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self, TypedDict

import numpy as np

from .backends.tokens import Rows
from .data.examples import Text, checked_text, table_texts
from .data.options import DataOptions
from .data.reader import read_table
from .data.table import CHUNK_ROWS, in_chunks
from .decision.calibration import DEFAULT_RATE, Calibration, rows_needed
from .fitting import prepare
from .fitting.fit import FitRows, Scored, fit_and_calibrate, least_rate, make_scorer, score_rows
from .hub import card, manifest, transfer
from .modeling import loading
from .modeling.encoder import Encoder
from .modeling.precision import default_device
from .scorers import Scorer


class Prediction(TypedDict):
    label: str | None
    closest_label: str
    score: float
    is_ood: bool
    ood_score: float
    p_value: float


class OODDetector:
    """A classifier that can answer "none of these". Get one from `IDILTrainer`, `fit` or `from_pretrained`.

    Attributes:
        labels: the label names, by index.
        data_labels: what the training data called them, such as 0 and 1 for NEGATIVE and POSITIVE.
        info: how it was made and what was measured, for the model card.
    """

    def __init__(self, encoder: Encoder, scorer: Scorer, calibration: Calibration, info: dict[str, Any]) -> None:
        self.encoder, self.scorer, self.calibration, self.info = encoder, scorer, calibration, info
        self.labels = loading.label_names(encoder.model.config)
        self.data_labels: list[str] = info.get("data_labels", self.labels)

    @classmethod
    def fit(
        cls,
        model: Any,
        train: Any,
        calibration: Any = None,
        *,
        scorer: str | Scorer = "auto",
        false_reject_rate: float | None = DEFAULT_RATE,
        ood_examples: Any = None,
        tokenizer: Any = None,
        max_length: int | None = None,
        per_class_thresholds: bool = False,
        precision: str = "auto",
        device: Any = None,
        seed: int = 42,
        **data_options: Any,
    ) -> Self:
        """Make a detector with no training. The model that is passed in is not changed.

        Args:
            model: a classifier or a bare encoder, or the name of one. An encoder's labels come from its features.
            train: labelled in-distribution text.
            calibration: labelled text that the model has not seen. A classifier requires it; for a bare encoder it
                can be held out of `train`.
            false_reject_rate: the share of in-distribution text to reject. None lets `ood_examples` choose.
            ood_examples: a few OOD texts. They choose the scorer if that is `auto`.
            data_options: the fields of `DataOptions`, such as `text_column`.
        """
        options, rate = DataOptions(**data_options), least_rate(false_reject_rate)
        rows_needed(rate)
        chosen = make_scorer(scorer, None, false_reject_rate, ood_examples is not None)
        examples, held = prepare.read_fit_data(model, train, calibration, options)
        encoder, names = prepare.prepare_model(model, examples, tokenizer, max_length, precision, device, seed)
        data = prepare.fit_rows(encoder, names, examples, held, ood_examples, options, rate, seed)
        fit_head = not loading.is_classifier(model)
        return cls.from_rows(encoder, data, names, chosen, false_reject_rate, fit_head, per_class_thresholds, loss=None)

    @classmethod
    def from_rows(
        cls,
        encoder: Encoder,
        data: FitRows,
        data_labels: list[str],
        scorer: Scorer,
        rate: float | None,
        fit_head: bool,
        per_class: bool,
        loss: str | None,
    ) -> Self:
        scorer, calibration, metrics = fit_and_calibrate(encoder, data, scorer, rate, fit_head, per_class)
        encoder.sharded = False
        info: dict[str, Any] = {
            "base_model": loading.hub_name(encoder.model.config),
            "loss": loss,
            "pairs": data.pairs,
            "training_rows": len(data.train),
        }
        if data_labels != loading.label_names(encoder.model.config):
            info["data_labels"] = data_labels  # test data will spell them as the training data did
        return cls(encoder, scorer, calibration, info | {"metrics": {"calibration": metrics}})

    @property
    def model(self) -> Any:
        return self.encoder.model

    @property
    def tokenizer(self) -> Any:
        return self.encoder.tokenizer

    @property
    def max_length(self) -> int:
        return self.encoder.max_length

    @property
    def false_reject_rate(self) -> float:
        """The share of in-distribution text that is rejected. It can be changed at any time."""
        return self.calibration.rate

    @false_reject_rate.setter
    def false_reject_rate(self, rate: float) -> None:
        self.calibration = self.calibration.at_rate(rate)

    def to(self, device: Any) -> Self:
        self.encoder.move(device)
        self.scorer.state = {name: tensor.to(device) for name, tensor in self.scorer.state.items()}
        return self

    def predict(self, texts: Any) -> list[Prediction]:
        """A verdict for each text, in order. `label` is None where `is_ood`.

        Args:
            texts: strings, `(text, text_pair)` tuples, a Dataset or a DataFrame. One string counts as a list of one.
        """
        return [prediction for rows in self.tokenise(texts) for prediction in self.verdicts(self.score_rows(rows))]

    def score(self, texts: Any) -> np.ndarray:
        """Float64 OOD scores. Higher means more out of distribution."""
        return np.concatenate([np.empty(0), *(self.score_rows(rows).scores[0] for rows in self.tokenise(texts))])

    def tokenise(self, texts: Any) -> Iterator[Rows]:
        """Check and tokenise any number of texts, a chunk at a time."""
        if (
            isinstance(texts, str | bytes | dict)
            or not hasattr(texts, "__iter__")
            and not hasattr(texts, "__getitem__")
        ):
            texts = [texts]
        elif hasattr(texts, "columns") or hasattr(texts, "column_names"):
            texts = (text for _, _, text in table_texts(read_table(texts, DataOptions(), "test"), DataOptions()))
        for chunk in in_chunks((checked_text(text, row) for row, text in enumerate(texts)), CHUNK_ROWS):
            self.check_pairs(chunk)
            yield Rows.from_texts(chunk, self.tokenizer, self.max_length)

    def check_pairs(self, texts: list[Text]) -> None:
        if self.info["pairs"] and {type(text) is tuple for text in texts if "".join(text).strip()} == {False}:
            raise ValueError(
                "This detector was trained on pairs, but got single texts. Pass (text, text_pair) tuples, or name the "
                "second column with --text-pair-column."
            )

    def score_rows(self, rows: Rows, task: str | None = None) -> Scored:
        scored = score_rows(self.encoder, [self.scorer], rows, task)
        scored.scores[0, rows.blank] = self.calibration.blank_score
        return scored

    def verdicts(self, scored: Scored) -> list[Prediction]:
        p_values = self.calibration.p_values(scored.scores[0], scored.closest)
        columns = (column.tolist() for column in (scored.closest, scored.confidence, scored.scores[0], p_values))
        return [
            Prediction(
                label=None if p_value <= self.calibration.rate else self.labels[closest],
                closest_label=self.labels[closest],
                score=confidence,
                is_ood=p_value <= self.calibration.rate,
                ood_score=score,
                p_value=p_value,
            )
            for closest, confidence, score, p_value in zip(*columns, strict=True)
        ]

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Write a plain classifier's folder with the detector beside it. Other files in the folder are kept."""
        manifest.save(Path(folder), self.encoder, self.scorer, self.calibration, self.info)

    @classmethod
    def from_pretrained(
        cls,
        name: str | os.PathLike[str],
        *,
        revision: str | None = None,
        token: str | bool | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        local_files_only: bool = False,
        device: Any = None,
    ) -> Self:
        """Load from a folder or a Hub id. Runs no pickle and no remote code."""
        folder = transfer.locate(os.fspath(name), revision, token, cache_dir, local_files_only)
        return cls(*manifest.load(folder, os.fspath(name))).to(default_device() if device is None else device)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        private: bool | None = None,
        token: str | bool | None = None,
        revision: str | None = None,
        commit_message: str | None = None,
        **card_details: Any,
    ) -> Any:
        """Upload weights, tokenizer, detector and model card in one commit, and return its `CommitInfo`.

        Args:
            private: a new repo is private unless this is False. False also allows a neighbour bank, which holds
                embeddings of the training texts, into a repo that is public already.
            card_details: `license`, `datasets`, `language`, `tags` and `base_model`.
        """
        details = card.CardDetails(**card_details)
        repo_id = transfer.open_repo(repo_id, private, token, self.scorer.holds_bank)

        def write(folder: Path) -> None:
            self.save_pretrained(folder)
            card.write_card(folder, self, repo_id, details)

        return transfer.upload_detector(repo_id, write, token, revision, commit_message or "Upload OOD detector")
