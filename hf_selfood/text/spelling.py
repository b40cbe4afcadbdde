"""Mending typos towards the words of the training texts, of which only hashes are kept."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np

from .identifiers import IDENTIFIER

# Letters, with the combining marks of Indic scripts and Thai, which `\w` leaves out.
WORD = re.compile(r"(?:[^\W\d_]|[\u0300-\u036f\u0900-\u0963\u0971-\u0dff\u0e31-\u0e4e])+")
MAX_WORDS, MAX_LETTERS, WORD_LENGTHS = 100_000, 64, range(3, 25)
CODE_TEXTS = 3  # a number in this many texts is a code with a meaning, and nobody's own


def _hash(word: str) -> int:
    return zlib.crc32(word.lower().encode())


def _bare(token: str) -> str:
    return token if token.isalnum() else re.sub(r"^\W+|\W+$", "", token)


@dataclass(eq=False)
class Vocabulary:
    """The words and codes of the training texts.

    Attributes:
        hashes: their CRC-32s.
        counts: in how many texts each occurs.
        letters: the code points of the commonest letters.
    """

    hashes: np.ndarray
    counts: np.ndarray
    letters: np.ndarray

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Vocabulary":
        words, codes = Counter[str](), Counter[str]()
        for text in map(str.lower, texts):
            words.update(set(WORD.findall(text)))
            codes.update(set(map(_bare, IDENTIFIER.findall(text))))
        letters = sorted(Counter("".join(words)).items(), key=lambda item: (-item[1], item[0]))[:MAX_LETTERS]
        words.update({code: count for code, count in codes.items() if count >= CODE_TEXTS})
        return cls._from_counts({_hash(word): count for word, count in words.items()}, [ord(x) for x, _ in letters])

    @classmethod
    def _from_counts(cls, counts: dict[int, int], letters: list[int]) -> "Vocabulary":
        kept = sorted(sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:MAX_WORDS])
        hashes, numbers = np.array(kept, np.int64).reshape(-1, 2).T.copy()
        return cls(hashes, numbers, np.array(letters[:MAX_LETTERS], np.int64))

    def __add__(self, other: "Vocabulary") -> "Vocabulary":
        letters = dict.fromkeys([*self.letters.tolist(), *other.letters.tolist()])
        return self._from_counts(Counter(self._counts) + Counter(other._counts), list(letters))

    @cached_property
    def _counts(self) -> dict[int, int]:
        return dict(zip(self.hashes.tolist(), self.counts.tolist(), strict=True))

    def count(self, word: str) -> int:
        return self._counts.get(_hash(word), 0)

    def knows(self, token: str) -> bool:
        """Whether a word or a code occurs in training, whatever punctuation surrounds it."""
        return self.count(_bare(token)) > 0

    def strange_words(self, text: str) -> list[str]:
        return [word for word in WORD.findall(text) if len(word) in WORD_LENGTHS and not self.count(word)]

    def _edits(self, word: str) -> Iterator[str]:
        letters = list(map(chr, self.letters.tolist()))
        for at in range(len(word) + 1):
            before, after = word[:at], word[at:]
            yield before + after[1:]
            yield before + after[1:2] + after[:1] + after[2:]
            yield from [before + letter + rest for letter in letters for rest in (after, after[1:])]

    def mended(self, word: str) -> str:
        """The commonest known word one edit away, or else two known words that ran together, or else the word."""
        lower = word.lower()
        edits = list(self._edits(lower))
        counts = list(map(self._counts.get, map(zlib.crc32, map(str.encode, edits)), repeat(0)))  # no call into Python
        found = edits[counts.index(max(counts))]
        if not self.count(found):
            halves = ((lower[:at], lower[at:]) for at in range(1, len(lower)))
            best = max(halves, key=lambda pair: min(map(self.count, pair)))
            if min(map(self.count, best)) < 2:
                return word
            found = " ".join(best)
        return found.upper() if word.isupper() else found.capitalize() if word.istitle() else found

    def joined(self, text: str) -> str:
        """Without a stray space inside a known word."""
        words = text.split(" ")
        for at in range(len(words) - 1):
            first, second = words[at : at + 2]
            if first and second and self.knows(first + second) and not (self.knows(first) and self.knows(second)):
                return " ".join([*words[:at], first + second, *words[at + 2 :]])
        return text
