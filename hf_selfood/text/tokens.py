"""Tokenised texts with label indices: the one form in which data reaches a model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from tokenizers import Tokenizer

from ..data.examples import Text
from ..data.table import CHUNK_ROWS, in_chunks

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

OOD = -100
"""The label index of an OOD row. It is the index that PyTorch's losses ignore."""
# Tokens in a batch, and the padding that is worth accepting to save one more call of the model.
CPU_BUDGET = (1536, 48)
# No token is this long in practice, so what lies beyond is never read and need not be tokenised.
CHARACTERS_PER_TOKEN = 64


def shorten(text: Text, max_length: int, side: str) -> Text:
    """Without the characters on `side` that lie far past the last token, and empty if it is blank."""
    if not isinstance(text, str):
        first, second = (str(shorten(part, max_length, side)) for part in text)
        return (first, second) if first or second else ""
    limit = max_length * CHARACTERS_PER_TOKEN
    if text.isspace() or len(text) > limit:
        return text.strip()[slice(limit) if side == "right" else slice(-limit, None)]
    return text


def length_batches(lengths: np.ndarray, max_tokens: int, max_padding: int) -> Iterator[np.ndarray]:
    """Indices of rows of nearly equal length, longest first."""
    order = np.argsort(-lengths, kind="stable")
    start = 0
    while start < len(order):
        width = max(lengths[order[start]], 1)
        candidates = order[start : start + max(max_tokens // width, 1)]
        size = max(int((np.cumsum(width - lengths[candidates]) <= max_padding).sum()), 1)
        yield candidates[:size]
        start += size


def pad(tokens: Sequence[np.ndarray], pad_token: int) -> dict[str, np.ndarray]:
    """Right-padded model inputs, with no mask where no row needs one."""
    lengths = np.array([row.shape[1] for row in tokens]).clip(1)
    padded = np.zeros((max(len(row) for row in tokens), len(tokens), lengths.max()), dtype=np.int64)
    padded[0] = pad_token
    for index, row in enumerate(tokens):
        padded[: len(row), index, : row.shape[1]] = row
    inputs = dict(zip(("input_ids", "token_type_ids"), padded, strict=False))
    if lengths.min() < lengths.max():
        inputs["attention_mask"] = (np.arange(lengths.max()) < lengths[:, None]).astype(np.int64)
    return inputs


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
    def from_encodings(
        cls, encodings: Iterable[Mapping[str, ArrayLike]], labels: ArrayLike | None, special: int
    ) -> "Rows":
        """From the tokenizer's output for each row, padded or not. It adds `special` tokens to a text."""
        tokens = []
        for item in encodings:
            row = np.array([np.asarray(item[key]) for key in ("input_ids", "token_type_ids") if key in item], np.int32)
            row = row.reshape(len(row), -1)
            if "attention_mask" in item:
                row = row[:, np.asarray(item["attention_mask"]).reshape(-1) != 0]
            tokens.append(row)
        return cls(
            tokens,
            np.full(len(tokens), OOD) if labels is None else np.asarray(labels, dtype=np.int64),
            np.array([row.shape[1] <= special for row in tokens], dtype=bool),
        )

    @classmethod
    def from_texts(
        cls,
        texts: Sequence[Text],
        tokenizer: "PreTrainedTokenizerBase",
        max_length: int,
        labels: ArrayLike | None = None,
    ) -> "Rows":
        cut = partial(shorten, max_length=max_length, side=tokenizer.truncation_side)

        def encodings() -> Iterator[dict[str, list[int]]]:
            for chunk in in_chunks(texts, CHUNK_ROWS):
                batch = tokenizer(
                    [cut(text) for text in chunk], truncation=True, max_length=max_length, return_attention_mask=False
                )
                yield from (dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True))

        return cls.from_encodings(encodings(), labels, tokenizer.num_special_tokens_to_add())

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, index: int) -> dict[str, list[int] | int]:
        item = dict(zip(("input_ids", "token_type_ids"), self.tokens[index].tolist(), strict=False))
        return {**item, "attention_mask": [1] * len(item["input_ids"]), "labels": int(self.labels[index])}

    @property
    def lengths(self) -> np.ndarray:
        return np.array([row.shape[1] for row in self.tokens], dtype=np.int64)

    @property
    def is_ood(self) -> np.ndarray:
        return self.labels == OOD

    def select(self, which: np.ndarray) -> Self:
        """The rows at the given indices, or under a boolean mask."""
        indices = np.flatnonzero(which) if which.dtype == bool else which
        columns: list[Any] = [
            [own[row] for row in indices] if isinstance(own, list) else own[indices] for own in vars(self).values()
        ]
        return type(self)(*columns)

    def chunks(self) -> Iterator[Self]:
        for start in range(0, len(self), CHUNK_ROWS):
            yield self.select(np.arange(start, min(start + CHUNK_ROWS, len(self))))


class TokenizerSettings(NamedTuple):
    """What transformers knows of a tokenizer beyond tokenizer.json."""

    truncation_side: str
    segments: bool
    pad_token: int
    unknown_token: int | None


class PlainTokenizer:
    """Makes the rows of `Rows.from_texts` without transformers.

    Args:
        file: a saved tokenizer.json.
        max_length: where text is cut, in tokens.
        settings: those of the tokenizer that saved it.
    """

    def __init__(self, file: Path, max_length: int, settings: TokenizerSettings) -> None:
        self.max_length, self.settings = max_length, settings
        self._tokenizer = Tokenizer.from_file(str(file))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(max_length, direction=settings.truncation_side)

    def rows(self, texts: Sequence[Text]) -> Rows:
        cut = partial(shorten, max_length=self.max_length, side=self.settings.truncation_side)
        encodings = (
            {"input_ids": item.ids} | ({"token_type_ids": item.type_ids} if self.settings.segments else {})
            for chunk in in_chunks(texts, CHUNK_ROWS)
            for item in self._tokenizer.encode_batch_fast([cut(text) for text in chunk])
        )
        return Rows.from_encodings(encodings, None, self._tokenizer.num_special_tokens_to_add(False))
