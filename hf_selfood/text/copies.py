"""Copies and near-copies of texts. Either would make new text look stranger than the calibration rows."""

import hashlib
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ..data.examples import Text, as_string
from ..data.labels import folded
from .spelling import WORD

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

NEAR = 0.75  # the TF-IDF cosine of words and word pairs from which two texts are near-copies
COMPARED_CHARACTERS = 2000
MAX_GROUPS = 2048  # for each label: no more rows than this are ever held out
BLOCK = 256
_TICKET_OR_REPLY = re.compile(r"^(?:\s*(?:re|fwd?|aw|wg)\s*:)+|[a-z]*[-#]?\d{4,}")
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]")


def _plain(text: Text) -> str:
    whole = folded(as_string(text))
    plain = re.sub(r"[\s!-/:-@\[-`{-~‘-‟…、。¡¿]+", "", _TICKET_OR_REPLY.sub("", whole))
    return plain or whole


def copy_keys(texts: Sequence[Text]) -> np.ndarray:
    """A stable number a text, the same whatever its case, spaces, punctuation, "Re:" or ticket number."""
    digests = b"".join(hashlib.blake2b(_plain(text).encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, "<i8").copy()


def _terms(text: Text) -> list[str]:
    words = WORD.findall(_UNSPACED.sub(r" \g<0> ", as_string(text)[:COMPARED_CHARACTERS].casefold()))
    return [*words, *map(" ".join, pairwise(words)), ""]


def _weighted_terms(texts: Sequence[Text]) -> "csr_matrix":
    """Unit rows. A template weighs little, as it is common, and a typo or a slot's value little, as it is unique."""
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.preprocessing import normalize

    counts = CountVectorizer(analyzer=_terms, binary=True, dtype=np.float32).fit_transform(texts)
    texts_with = np.asarray(counts.sum(0))[0]
    weights = np.log(len(texts) / texts_with) * np.where(texts_with > 1, 1, 0.5)
    weighted = counts.multiply(weights).tocsr()
    weighted.eliminate_zeros()
    return normalize(weighted)


def near_copy_groups(texts: Sequence[Text], labels: np.ndarray) -> np.ndarray:
    """For each row, the row that leads its group: the copies of a text, and its near-copies of the same label.

    A row joins a leader, never another member, so groups do not chain. In a label with more than `MAX_GROUPS` groups,
    the rows that join none of those get -1.
    """
    _, first, copy_of = np.unique(copy_keys(texts), return_index=True, return_inverse=True)
    vectors, groups = _weighted_terms([texts[row] for row in first]), np.full(len(first), -1)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels[first] == label)  # in the order of their keys, which is as good as random
        members, leaders, start = vectors[rows].T.tocsr(), 0, 0
        while leaders < MAX_GROUPS and len(block := rows[start:][groups[rows[start:]] < 0][:BLOCK]):
            for row, near in zip(block, (vectors[block] @ members).toarray() >= NEAR, strict=True):
                if groups[row] < 0:
                    groups[rows[near & (groups[rows] < 0)]] = groups[row] = first[row]
                    leaders += 1
            start = int(np.searchsorted(rows, block[-1])) + 1
        if leaders == 1:  # the label is one template, such as "error 404", so its new texts will be too
            groups[rows] = first[rows]
    return groups[copy_of]


def has_near_copy(texts: Sequence[Text], among: Sequence[Text]) -> np.ndarray:
    """For each of `texts`, whether it has one `among` the others."""
    vectors = _weighted_terms([*texts, *among])
    own, others = vectors[: len(texts)], vectors[len(texts) :].T.tocsr()
    blocks = (own[start : start + BLOCK] @ others for start in range(0, len(texts), BLOCK))
    return np.concatenate([np.empty(0, bool), *(block.max(1).toarray()[:, 0] >= NEAR for block in blocks)])
