"""Tokenised texts with label indices: the one form in which data reaches a model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from ..data.examples import Text
from ..data.table import CHUNK_ROWS, in_chunks
from ..modeling.features import OOD

# No token is this long in practice, so what lies beyond is never read and need not be tokenised.
CHARACTERS_PER_TOKEN = 64


@dataclass
class Rows:
    """Unpadded token rows. Also a dataset for `Trainer`.

    Attributes:
        tokens: for each row, (1, T) token ids, or (2, T) ids and segment ids.
        labels: label indices, `OOD` for a row with no label.
        blank: whether a row holds special tokens alone.
    """

    tokens: list[np.ndarray]
    labels: np.ndarray
    blank: np.ndarray

    @classmethod
    def from_encodings(cls, encodings: Iterable[Mapping[str, Any]], labels: Any, tokenizer: Any) -> "Rows":
        """From the tokenizer's output for each row, padded or not."""
        tokens = []
        for item in encodings:
            row = np.array([np.asarray(item[key]) for key in ("input_ids", "token_type_ids") if key in item], np.int32)
            row = row.reshape(len(row), -1)
            if "attention_mask" in item:
                row = row[:, np.asarray(item["attention_mask"]).reshape(-1) != 0]
            tokens.append(row)
        special = tokenizer.num_special_tokens_to_add()
        return cls(
            tokens,
            np.full(len(tokens), OOD) if labels is None else np.asarray(labels, dtype=np.int64),
            np.array([row.shape[1] <= special for row in tokens], dtype=bool),
        )

    @classmethod
    def from_texts(cls, texts: Sequence[Text], tokenizer: Any, max_length: int, labels: Any = None) -> "Rows":
        limit = max_length * CHARACTERS_PER_TOKEN
        kept = slice(limit) if tokenizer.truncation_side == "right" else slice(-limit, None)

        def cut(text: Text) -> Text:
            if isinstance(text, str):
                return "" if text.isspace() else text if len(text) <= limit else text.strip()[kept]
            return (str(cut(text[0])), str(cut(text[1]))) if "".join(text).strip() else ""

        def encodings() -> Iterator[dict[str, Any]]:
            for chunk in in_chunks(texts, CHUNK_ROWS):
                batch = tokenizer(
                    [cut(text) for text in chunk], truncation=True, max_length=max_length, return_attention_mask=False
                )
                yield from (dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True))

        return cls.from_encodings(encodings(), labels, tokenizer)

    @classmethod
    def concatenate(cls, parts: Sequence["Rows"]) -> "Rows":
        return cls(
            list(chain.from_iterable(part.tokens for part in parts)),
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.blank for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, index: int) -> dict[str, Any]:
        item: dict[str, Any] = dict(zip(("input_ids", "token_type_ids"), self.tokens[index].tolist(), strict=False))
        return item | {"attention_mask": [1] * len(item["input_ids"]), "labels": int(self.labels[index])}

    @property
    def lengths(self) -> np.ndarray:
        return np.array([row.shape[1] for row in self.tokens], dtype=np.int64)

    @property
    def is_ood(self) -> np.ndarray:
        return self.labels == OOD

    def select(self, which: np.ndarray) -> "Rows":
        """The rows at the given indices, or under a boolean mask."""
        indices = np.flatnonzero(which) if which.dtype == bool else which
        return Rows([self.tokens[index] for index in indices], self.labels[indices], self.blank[indices])

    def chunks(self) -> Iterator["Rows"]:
        for start in range(0, len(self), CHUNK_ROWS):
            yield self.select(np.arange(start, min(start + CHUNK_ROWS, len(self))))
