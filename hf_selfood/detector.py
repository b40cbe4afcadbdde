"""The detector that users fit, call, save and share."""

import copy
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from tqdm import tqdm

from .backends import Backend, BackendName, load_backend
from .data.examples import Text, checked_text, table_texts
from .data.options import DataOptions
from .data.reader import read_table
from .data.table import CHUNK_ROWS, in_chunks
from .decision.calibration import Calibration, rows_needed
from .decision.verdicts import Prediction, Scored, verdicts
from .defaults import DEFAULT_RATE
from .hub import manifest as saved
from .outputs import whole_files

if TYPE_CHECKING:
    from huggingface_hub import CommitInfo
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

    from .hub.card import Described
    from .modeling.precision import Device
    from .scorers import Scorer


class OODDetector:
    """A classifier that can answer "none of these". Get one from `IDILTrainer`, `fit` or `from_pretrained`.

    Attributes:
        labels: the label names, by index.
        data_labels: what the training data called them, such as 0 and 1 for NEGATIVE and POSITIVE.
        info: how it was made and what was measured, for the model card.
    """

    def __init__(self, backend: Backend, calibration: Calibration, manifest: saved.Manifest) -> None:
        self.backend, self.calibration, self._manifest = backend, calibration, manifest
        self.labels, self.info = manifest.labels, manifest.info
        self.data_labels = self.info.get("data_labels", self.labels)

    @classmethod
    def fit(
        cls,
        model: Any,
        train: Any,
        calibration: Any = None,
        *,
        scorer: "str | Scorer" = "auto",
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
        from .fitting import prepare
        from .fitting.fit import fit_parts, least_rate, make_scorer
        from .modeling import loading

        options, rate = DataOptions(**data_options), least_rate(false_reject_rate)
        rows_needed(rate)
        chosen = make_scorer(scorer, None, false_reject_rate, ood_examples is not None)
        examples, held = prepare.read_fit_data(model, train, calibration, options)
        encoder, names = prepare.prepare_model(model, examples, tokenizer, max_length, precision, device, seed)
        data = prepare.fit_rows(encoder, names, examples, held, ood_examples, options, rate, seed)
        fit_head = not loading.is_classifier(model)
        return cls(*fit_parts(encoder, data, names, chosen, false_reject_rate, fit_head, per_class_thresholds, None))

    @property
    def model(self) -> "PreTrainedModel":
        """The plain classifier."""
        return self.backend.as_torch().encoder.model

    @property
    def tokenizer(self) -> "PreTrainedTokenizerBase":
        """Its tokenizer."""
        return self.backend.as_torch().encoder.tokenizer

    @property
    def scorer(self) -> "Scorer":
        """The fitted scorer."""
        return self.backend.as_torch().scorer

    @property
    def max_length(self) -> int:
        """Where text is cut, in tokens."""
        return self.backend.max_length

    @property
    def manifest(self) -> saved.Manifest:
        return replace(self._manifest, false_reject_rate=self.calibration.rate)

    @property
    def described(self) -> "Described":
        from .hub.card import Described

        return Described(self.manifest, self.calibration, self.scorer.holds_bank)

    @property
    def false_reject_rate(self) -> float:
        """The share of in-distribution text that is rejected. It can be changed at any time."""
        return self.calibration.rate

    @false_reject_rate.setter
    def false_reject_rate(self, rate: float) -> None:
        self.calibration = self.calibration.at_rate(rate)

    def to(self, device: "Device") -> Self:
        """Run on `device` from now on."""
        self.backend = self.backend.to(device)
        return self

    def across_ranks(self) -> Self:
        """A copy that shares its work among the ranks of torch.distributed, which must all make the same calls."""
        shared = copy.copy(self)
        shared.backend = replace(self.backend.as_torch(), sharded=True)
        return shared

    def predict(self, texts: Any, top_k: int | None = None) -> list[Prediction]:
        """A verdict for each text, in order. `label` is None where `is_ood`.

        Args:
            texts: strings, `(text, text_pair)` tuples, a Dataset or a DataFrame. One string counts as a list of one.
        """
        if top_k is not None and top_k < 1:
            raise ValueError(f"top_k must be at least 1, not {top_k}.")
        return [found for part in self.read(texts) for found in verdicts(part, self.calibration, self.labels, top_k)]

    def score(self, texts: Any) -> np.ndarray:
        """Float64 OOD scores. Higher means more out of distribution."""
        return np.concatenate([np.empty(0), *(part.scores for part in self.read(texts))])

    def read(self, texts: Any, task: str | None = None) -> Iterator[Scored]:
        """Check and score any number of texts, a chunk at a time. With a `task`, long work shows progress."""
        if (
            isinstance(texts, str | bytes | dict)
            or not hasattr(texts, "__iter__")
            and not hasattr(texts, "__getitem__")
        ):
            texts = [texts]
        elif hasattr(texts, "columns") or hasattr(texts, "column_names"):
            texts = (text for _, _, text in table_texts(read_table(texts, DataOptions(), "test"), DataOptions()))
        chunks = in_chunks((checked_text(text, row) for row, text in enumerate(texts)), CHUNK_ROWS)
        for chunk in chunks if task is None else tqdm(chunks, task, unit="chunk", delay=3, leave=False):
            self.check_pairs(chunk)
            rows = self.backend.tokenise(chunk)
            scored = self.backend.run(rows)
            scored.scores[rows.blank] = self.calibration.blank_score
            yield scored

    def check_pairs(self, texts: list[Text]) -> None:
        if self.info["pairs"] and {type(text) is tuple for text in texts if "".join(text).strip()} == {False}:
            raise ValueError(
                "This detector was trained on pairs, but got single texts. Pass (text, text_pair) tuples, or name the "
                "second column with --text-pair-column."
            )

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Write a plain classifier's folder with the detector beside it. Other files in the folder are kept."""
        arrays = {"calibration.scores": self.calibration.scores, "calibration.closest": self.calibration.closest}
        saved.save(Path(folder), self.manifest, lambda staged: self.backend.save(staged, arrays))

    @classmethod
    def from_pretrained(
        cls,
        name: str | os.PathLike[str],
        *,
        revision: str | None = None,
        token: str | bool | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        local_files_only: bool = False,
        device: "Device | None" = None,
        backend: BackendName = "auto",
    ) -> Self:
        """Load from a folder or a Hub id. Runs no pickle and no remote code."""
        if not (folder := Path(name).expanduser()).is_dir():
            from .hub.transfer import locate

            folder = locate(os.fspath(name), revision, token, cache_dir, local_files_only)
        with whole_files(folder) as folder:
            manifest = saved.read_manifest(folder, os.fspath(name))
            arrays = saved.read_arrays(folder, "calibration.")
            calibration = Calibration(
                arrays["scores"],
                arrays["closest"],
                len(manifest.labels),
                manifest.false_reject_rate,
                manifest.per_class_thresholds,
            )
            return cls(load_backend(folder, os.fspath(name), manifest, backend, device), calibration, manifest)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        private: bool | None = None,
        token: str | bool | None = None,
        revision: str | None = None,
        commit_message: str | None = None,
        create_pr: bool = False,
        **card_details: Any,
    ) -> "CommitInfo":
        """Upload weights, tokenizer, detector and model card in one commit, and return its `CommitInfo`.

        Args:
            private: a new repo is private unless this is False. False also allows a neighbour bank, which holds
                embeddings of the training texts, into a repo that is public already.
            card_details: `license`, `datasets`, `language`, `tags` and `base_model`.
        """
        from .hub.publish import publish

        return publish(
            self.described,
            self.save_pretrained,
            repo_id,
            private=private,
            token=token,
            revision=revision,
            commit_message=commit_message,
            create_pr=create_pr,
            **card_details,
        )
