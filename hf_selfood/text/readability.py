"""Telling whether a tokenizer can read a text."""

import re
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np

from ..data.examples import Text, as_string
from .spelling import WORD
from .tokens import Rows

Tokenise = Callable[[Sequence[Text]], Rows]

SAMPLED_TEXTS, SAMPLED_CHARACTERS = 500, 60
_LATIN = re.compile(r"[A-Za-z\u00c0-\u024f\u1e00-\u1eff]+")
_IDEOGRAPH = re.compile(r"[\u4e00-\u9fff]")
_SYLLABLE = re.compile(r"[\u4e00-\u9fff\uac00-\ud7af]")


def _counts(tokenise: Tokenise, texts: Sequence[Text], unknown_token: int | None) -> tuple[np.ndarray, np.ndarray]:
    """How many tokens each text has beside the special ones, and how many of them are unknown."""
    rows = tokenise(["", *texts])
    unknown = np.array([np.count_nonzero(row[0] == unknown_token) for row in rows.tokens[1:]])
    return rows.lengths[1:] - rows.lengths[0], unknown


def unreadable(texts: Sequence[Text], rows: Rows, tokenise: Tokenise, unknown_token: int | None) -> np.ndarray:
    """Which texts are blank, or have unknown tokens and no word that is known. `rows` are their tokens."""
    found = rows.blank.copy()
    if doubtful := [index for index, row in enumerate(rows.tokens) if unknown_token in row[0].tolist()]:
        words = [" ".join(WORD.findall(as_string(texts[index]))) for index in doubtful]
        tokens, unknown = _counts(tokenise, words, unknown_token)
        found[doubtful] = tokens == unknown
    return found


def foreign_share(texts: Sequence[Text], tokenise: Tokenise, unknown_token: int | None) -> float:
    """The share of texts in a script for which the tokenizer has no words: it gives unknown tokens, or spells them."""
    sample = [as_string(text)[:SAMPLED_CHARACTERS] for text in texts[:: max(len(texts) // SAMPLED_TEXTS, 1)]]
    words = [" ".join(WORD.findall(text)) for text in sample]
    foreign = [" ".join(_LATIN.sub(" ", text).split()) for text in words]
    foreign = [part for part, whole in zip(foreign, words, strict=True) if 2 * len(part) > len(whole)]
    if not foreign:
        return 0.0
    tokens, unknown = _counts(tokenise, foreign, unknown_token)
    # A Chinese or Korean character is worth two letters, and a mark, which tokenizers may strip, none.
    letters = np.array(
        [
            sum(unicodedata.category(x) not in ("Mn", "Zs") for x in text) + len(_SYLLABLE.findall(text))
            for text in foreign
        ]
    )
    words_each = np.array([len(_IDEOGRAPH.sub(" x ", text).split()) for text in foreign])
    return float(np.sum((4 * unknown > words_each) | (tokens > 0.75 * letters + 1)) / len(sample))
