"""The detector that users fit, call, update, save and share."""

import copy
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, tee
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from tqdm import tqdm

from .backends import Backend, BackendName
from .data.examples import Source, Text, Texts, checked_text, table_texts
from .data.options import DataOptions
from .data.reader import read_table
from .decision.calibration import Calibration
from .decision.explanations import Explanation, explanations
from .decision.verdicts import Prediction, Predictions, Scored, verdicts
from .defaults import DEFAULT_RATE
from .hub.manifest import Manifest
from .outputs import whole_files
from .parts import Parts, check_pairs
from .scoring.memory import Memory
from .scoring.procedure import Procedure
from .text.tokens import Rows

if TYPE_CHECKING:
    from huggingface_hub import CommitInfo
    from torch import nn
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

    from .hub.card import Described
    from .modeling.precision import Device
    from .review import ReviewRow
    from .scorers import Scorer


class OODDetector:
    """A classifier that can answer "none of these". Get one from `IDILTrainer`, `fit` or `from_pretrained`.

    Attributes:
        labels: the label names, by index.
        data_labels: what the training data called them, such as 0 and 1 for NEGATIVE and POSITIVE.
        info: how it was made and what was measured, for the model card.
    """

    def __init__(
        self,
        backend: Backend,
        calibration: Calibration,
        manifest: Manifest,
        procedure: Procedure,
        memory: Memory | None,
    ) -> None:
        self.backend, self.calibration, self._manifest = backend, calibration, manifest
        self.procedure, self.memory = procedure, memory
        self.labels, self.info = manifest.labels, manifest.info
        self.data_labels = self.info.get("data_labels", self.labels)

    @classmethod
    def fit(
        cls,
        model: "str | os.PathLike[str] | nn.Module | None",
        train: Source,
        calibration: Source | None = None,
        *,
        scorer: "str | Scorer" = "auto",
        false_reject_rate: float | None = DEFAULT_RATE,
        ood_examples: Source | None = None,
        traffic: Source | None = None,
        tokenizer: "str | PreTrainedTokenizerBase | None" = None,
        max_length: int | None = None,
        per_class_thresholds: bool = False,
        precision: str = "auto",
        device: "Device | None" = None,
        seed: int = 42,
        **data_options: Any,
    ) -> Self:
        """Make a detector with no training. Nothing that is passed in is changed.

        Args:
            model: a classifier or a bare encoder, or the name of one. An encoder gets a head that is fitted on its
                features. None takes a small encoder that can read the data.
            train: labelled text. Rows with a null or an out-of-scope label are examples of OOD text.
            calibration: labelled text that the model has not seen, to set the threshold. A classifier requires it.
            scorer: a name in `hf_selfood.scorers.SCORERS`, or a scorer object.
            false_reject_rate: the share of in-distribution text to reject. None lets OOD examples choose.
            ood_examples: texts that are out of scope, which the scorer learns.
            traffic: unlabelled texts, in and out of scope mixed, among which the scorer finds OOD ones to learn.
            tokenizer: or its name. By default the model's.
            max_length: where text is cut, in tokens. By default at the model's limit, up to 512.
            per_class_thresholds: compare each text with the calibration rows of its own closest label.
            precision: of torch's forward pass: auto, float32 or bfloat16.
            device: by default the model's own or, for a name, the machine's accelerator if it has one.
            seed: of the rows that are held out, if any are.
            data_options: the fields of `DataOptions`, such as `text_column` and `ood_label`.
        """
        from .fitting.untrained import fit_untrained

        parts = fit_untrained(
            model,
            train,
            calibration,
            DataOptions(**data_options),
            scorer=scorer,
            rate=false_reject_rate,
            ood_examples=ood_examples,
            traffic=traffic,
            tokenizer=tokenizer,
            max_length=max_length,
            per_class=per_class_thresholds,
            precision=precision,
            device=device,
            seed=seed,
        )
        return cls(*parts)

    def update(
        self,
        traffic: Source | None = None,
        examples: Source | None = None,
        calibration: Source | None = None,
        **data_options: Any,
    ) -> Self:
        """A detector that has learnt more, with no training. This one is not changed.

        Args:
            traffic: unlabelled texts, in and out of scope mixed.
            examples: labelled rows: of a known label, of a new one, or with a null label for OOD text. In a sheet from
                `review`, rows left blank or with no `label` key are ignored, and the random sample sets the threshold
                if it is labelled.
            calibration: a random sample of live text that a person has labelled, to set the threshold again. Rows
                with a null label are left out.
            data_options: the fields of `DataOptions`.
        """
        from .fitting.update import updated

        return type(self)(*updated(self.parts, traffic, examples, calibration, DataOptions(**data_options)))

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
    def false_reject_rate(self) -> float:
        """The share of in-distribution text that is rejected. It can be set at any time."""
        return self.calibration.rate

    @false_reject_rate.setter
    def false_reject_rate(self, rate: float) -> None:
        self.calibration = self.calibration.at_rate(rate)

    @property
    def manifest(self) -> Manifest:
        return replace(self._manifest, false_reject_rate=self.calibration.rate)

    @property
    def parts(self) -> Parts:
        return Parts(self.backend, self.calibration, self.manifest, self.procedure, self.memory)

    @property
    def bare_calibration(self) -> Calibration:
        """For the back end's scores of texts as they stand, which is all that an exported graph has."""
        if self.memory is None:
            return self.calibration
        held, old = self.memory.calibration, self.calibration
        return Calibration(held.bare_scores, held.bare_closest, old.num_labels, old.rate, old.per_class)

    @property
    def described(self) -> "Described":
        from .hub.card import Described

        return Described(self.manifest, self.calibration, self.scorer.holds_bank)

    def to(self, device: "Device") -> Self:
        """Run on another device from now on, and return this detector.

        Args:
            device: such as "cpu", "cuda" or "mps".
        """
        self.backend = self.backend.to(device)
        return self

    def across_ranks(self) -> Self:
        shared = copy.copy(self)  # every rank of torch.distributed must make the same calls on it
        shared.backend = replace(self.backend.as_torch(), sharded=True)
        return shared

    def predict(self, texts: Texts, top_k: int | None = None) -> list[Prediction]:
        """A verdict for each text, in order. `label` is None where `is_ood`.

        Args:
            texts: strings, `(text, text_pair)` tuples, a Dataset or a DataFrame. One string counts as a list of one.
            top_k: also give this many of the most probable labels, as `top`.
        """
        if top_k is not None and top_k < 1:
            raise ValueError(f"top_k must be at least 1, not {top_k}.")
        parts = (verdicts(part, self.calibration, self.labels, top_k) for part in self.read(texts))
        return Predictions(chain.from_iterable(parts))

    def score(self, texts: Texts) -> np.ndarray:
        """Float64 OOD scores. Higher means more out of distribution.

        Args:
            texts: as for `predict`.
        """
        return np.concatenate([np.empty(0), *(part.scores for part in self.read(texts))])

    def explain(self, texts: Texts, neighbours: int = 3) -> list[Explanation]:
        """For each text, the reason for its verdict, and the training rows that are most like it.

        Args:
            texts: as for `predict`.
            neighbours: how many rows to give. Each has its `row`, from 0, in the training data, or -1 if it came with
                an update.
        """
        return [found for part in self.read(texts) for found in self.explain_scored(part, neighbours)]

    def review(self, texts: Texts, rows: int | None = None) -> list["ReviewRow"]:
        """The texts of some traffic that are most worth labelling, each with `group`, `suggested_label` and `why`.

        They are doubtful texts, groups of rejected ones that may be new labels, and a random sample. Give each a
        `label`, and pass them to `update` as `examples`.

        Args:
            texts: as for `predict`.
            rows: the most rows to give. By default 200 to look at, and then every other member of every group.
        """
        from .review import choose_rows

        kept, to_score = tee(self._checked(texts))
        return choose_rows(kept, self.read(to_score), self.calibration, self.labels, rows)

    def explain_scored(self, scored: Scored, neighbours: int = 3) -> list[Explanation]:
        if self.memory is None:
            raise ValueError(self.parts.lacks_memory("Explaining"))
        state = {name: tensor.cpu().numpy() for name, tensor in self.scorer.state.items()}
        return explanations(scored, self.calibration, self.labels, state, neighbours)

    def read(self, texts: Texts, task: str | None = None) -> Iterator[Scored]:
        """Check and score any number of texts, a chunk at a time.

        Args:
            texts: as for `predict`.
            task: a name under which long work shows its progress.
        """
        checked = self._checked(texts)
        for chunk in self.procedure.chunks(
            checked if task is None else tqdm(checked, task, unit="text", delay=3, leave=False)
        ):
            check_pairs(self.info, chunk)
            yield self.procedure.score(self.backend, chunk, self.calibration.blank_score)

    def score_rows(self, texts: Sequence[Text], rows: Rows) -> np.ndarray:
        return self.procedure.score(self.backend, texts, self.calibration.blank_score, rows).scores

    def _checked(self, texts: Any) -> Iterable[Text]:
        if isinstance(texts, str | bytes | dict) or not (hasattr(texts, "__iter__") or hasattr(texts, "__getitem__")):
            texts = [texts]
        elif hasattr(texts, "columns") or hasattr(texts, "column_names"):
            options = DataOptions().remembering(self.info.get("columns", {}))
            texts = (text for _, _, text in table_texts(read_table(texts, options, "test"), options))
        return (checked_text(text, row) for row, text in enumerate(texts))

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Write a plain classifier's folder with the detector beside it.

        Args:
            folder: a model that is there is replaced, and other files are kept.
        """
        self.parts.save(Path(folder))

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
        """Load a detector. Runs no pickle and no remote code.

        Args:
            name: a folder or a Hub id.
            revision: a branch, tag or commit on the Hub.
            token: for a private repo. By default the one that you are logged in with.
            cache_dir: where downloads are kept.
            local_files_only: use the cache, and never the network.
            device: by default the machine's GPU if it has one.
            backend: "auto" runs the saved graph on a CPU, and "torch" runs torch everywhere.
        """
        if not (folder := Path(name).expanduser()).is_dir():
            from .hub.transfer import locate

            folder = locate(os.fspath(name), revision, token, cache_dir, local_files_only)
        with whole_files(folder) as folder:
            return cls(*Parts.load(folder, os.fspath(name), backend, device))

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
        """Upload weights, tokenizer, detector and model card in one commit.

        Args:
            repo_id: `user/name`, or a name under your own account.
            private: a new repo is private unless this is False. False also allows embeddings of your texts into a
                repo that is public already.
            token: by default the one that you are logged in with.
            revision: a branch, which is made if it is missing.
            commit_message: the commit's message.
            create_pr: open a pull request, and leave the branch as it is.
            card_details: `license`, `datasets` (Hub ids), `dataset` (in words), `language`, `tags`, `base_model`, and
                `library_source` (where pip can get hf_selfood).
        """
        from .hub.publish import publish

        how: dict[str, Any] = {
            "private": private,
            "token": token,
            "revision": revision,
            "commit_message": commit_message,
        }
        return publish(self.described, self.save_pretrained, repo_id, create_pr=create_pr, **how | card_details)
