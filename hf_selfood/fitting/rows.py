"""Token rows that still know their texts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from transformers import PreTrainedTokenizerBase

from ..data.examples import Examples, Text
from ..data.labels import indices
from ..data.options import DataOptions
from ..text.tokens import OOD, Rows


@dataclass
class TextRows(Rows):
    """`Rows`, with each one's text and its place in the data that the user gave."""

    texts: list[Text]
    numbers: np.ndarray

    @classmethod
    def of(
        cls,
        examples: Examples,
        names: Sequence[str],
        tokenizer: PreTrainedTokenizerBase,
        max_length: int,
        options: DataOptions,
    ) -> "TextRows":
        """Labelled by their index in `names`."""
        labels = [OOD if index is None else index for index in indices(examples.labels, names, examples.name, options)]
        rows = Rows.from_texts(examples.texts, tokenizer, max_length, labels)
        return cls(rows.tokens, rows.labels, rows.blank, examples.texts, np.arange(len(rows)))

    @classmethod
    def decoded(cls, rows: Rows, tokenizer: PreTrainedTokenizerBase) -> "TextRows":
        """Rows that someone else tokenised. The two texts of a pair come back as one."""
        ids = ([row[0].tolist() for row in chunk.tokens] for chunk in rows.chunks())
        texts: list[Text] = [text for part in ids for text in tokenizer.batch_decode(part, skip_special_tokens=True)]
        return cls(rows.tokens, rows.labels, rows.blank, texts, np.arange(len(rows)))
