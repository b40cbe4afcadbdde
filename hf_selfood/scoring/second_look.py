"""Reading a doubtful text again, without what people add to it: typos, identifiers and courtesies."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from ..backends.base import Backend
from ..data.examples import Text, as_string
from ..decision.verdicts import Scored
from ..text import letters
from ..text.identifiers import readings_without_identifiers
from ..text.spelling import WORD, Vocabulary

DOUBT = 1.3
"""The score from which a text is doubtful: about that of the strangest tenth of the training rows."""
LETTER_CHARACTERS, NOISY_CHARACTERS = 800, 300  # noise barely moves the score of a longer text
COURTESY_CHARACTERS = 80


@dataclass(eq=False)
class Courtesies:
    """How one encoder sees `letters.COURTESIES`.

    Attributes:
        vectors: (P, H).
        labels: the indices of the labels that accept one of them, such as a bot's greeting.
    """

    vectors: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, backend: Backend) -> "Courtesies":
        rows = backend.tokenise(letters.COURTESIES)
        readable = np.array([backend.unknown_token not in row[0].tolist() for row in rows.tokens])
        scored = backend.run(rows)[readable]
        return cls(scored.vectors, np.unique(scored.closest[scored.scores < DOUBT]))

    def among(self, scored: Scored) -> np.ndarray:
        """Which texts are as near a courtesy as courtesies are to one another, and are no request of another label."""
        if len(self.vectors) < 2:
            return np.zeros(len(scored), bool)
        neighbours = np.partition(self.vectors @ self.vectors.T, -2)[:, -2]
        near = (scored.vectors @ self.vectors.T).max(1) >= np.quantile(neighbours, 0.25)
        return near & ((scored.scores >= DOUBT) | np.isin(scored.closest, self.labels))


@dataclass(eq=False)
class SecondLook:
    """Gives each doubtful text the score, and the label, of its best reading."""

    vocabulary: Vocabulary
    courtesies: Courtesies

    def improve(self, backend: Backend, texts: Sequence[Text], scored: Scored, lengths: np.ndarray) -> None:
        """Change `scored` and `lengths`, which are those of `texts` as they stand."""
        doubtful = {row: texts[row] for row in np.flatnonzero(scored.scores > DOUBT).tolist()}
        if not doubtful:
            return
        readings = [*doubtful.items(), *self._letter_bodies(backend, doubtful)]
        readings += [(row, other) for row, text in readings for other in self._without_identifiers(text)]
        mended = self._mended(backend, [text for _, text in readings])
        pairs = zip((row for row, _ in readings), mended, strict=True)
        if not (others := [(row, text) for row, text in dict.fromkeys(pairs) if text != texts[row]]):
            return
        rows = backend.tokenise([text for _, text in others])
        again, owners = backend.run(rows), np.array([row for row, _ in others])
        order = again.scores.argsort(kind="stable")
        best = order[np.unique(owners[order], return_index=True)[1]]
        best = best[again.scores[best] < scored.scores[owners[best]]]
        scored[owners[best]], lengths[owners[best]] = again[best], rows.lengths[best]

    def _courteous(self, backend: Backend, pieces: Iterable[str]) -> dict[str, bool]:
        if not (asked := [piece for piece in dict.fromkeys(pieces) if len(piece) <= COURTESY_CHARACTERS]):
            return {}
        plain = [piece.rstrip(",;:.!，：。！") for piece in asked]
        return dict(zip(asked, self.courtesies.among(backend.run(backend.tokenise(plain))), strict=True))

    def _letter_bodies(self, backend: Backend, texts: dict[int, Text]) -> list[tuple[int, Text]]:
        short = {row: text for row, text in texts.items() if isinstance(text, str) and len(text) <= LETTER_CHARACTERS}
        places = {row: own for row, text in short.items() if len(own := letters.pieces(text)) > 1}
        halves = {row: [letters.split_at_capital(short[row], place) for place in own] for row, own in places.items()}
        every = {row: [*own, *(pair[1] for pair in halves[row] if pair)] for row, own in places.items()}
        # Reading every piece would cost as much as the texts did, and few texts are letters.
        signs = {row: [short[row][place] for place in letters.telltales(short[row], own)] for row, own in every.items()}
        is_courtesy = self._courteous(backend, chain.from_iterable(signs.values()))
        places = {
            row: own
            for row, own in places.items()
            if any(map(is_courtesy.get, signs[row])) or any(letters.is_formula(short[row], place) for place in own)
        }
        rest = (short[row][place] for row in places for place in every[row])
        is_courtesy |= self._courteous(backend, (piece for piece in rest if piece not in is_courtesy))
        found: list[tuple[int, Text]] = []
        for row, whole in places.items():
            text, own = short[row], []
            for place, pair in zip(whole, halves[row], strict=True):
                ends_politely = pair and is_courtesy.get(text[pair[1]]) and not is_courtesy.get(text[place])
                own += pair if ends_politely else [place]
            courteous = [bool(is_courtesy.get(text[place])) or letters.is_formula(text, place) for place in own]
            found += [(row, body) for body in letters.bodies(text, own, courteous)]
        return found

    def _without_identifiers(self, text: Text) -> list[Text]:
        def readings(part: str) -> list[str]:
            return readings_without_identifiers(part, self.vocabulary.knows) if len(part) <= NOISY_CHARACTERS else []

        if isinstance(text, str):
            return list(readings(text))
        return [
            *((first, text[1]) for first in readings(text[0])),
            *((text[0], second) for second in readings(text[1])),
        ]

    def _typos(self, backend: Backend, texts: Sequence[str]) -> set[str]:
        """Only a word that is strange to training and to the tokenizer is a typo: "car" must not become "card"."""
        short = [text for text in texts if len(text) <= NOISY_CHARACTERS]
        if not (words := sorted({word for text in short for word in self.vocabulary.strange_words(text)})):
            return set()
        # After a word, as some tokenizers read the first one differently.
        start, *tokens = (row[0].tolist() for row in backend.tokenise(["a", *(f"a {word}" for word in words)]).tokens)
        unknown = start.count(backend.unknown_token)
        return {
            word
            for word, row in zip(words, tokens, strict=True)
            if len(row) > len(start) + 1 or row.count(backend.unknown_token) > unknown
        }

    def mistyped(self, backend: Backend, texts: Sequence[Text]) -> np.ndarray:
        """Which texts have a word that is one edit from a training word, and no word itself."""
        plain = [as_string(text) for text in texts]
        typos = {word for word in self._typos(backend, plain) if self.vocabulary.mended(word) != word}
        return np.array(
            [len(text) <= NOISY_CHARACTERS and not typos.isdisjoint(WORD.findall(text)) for text in plain], bool
        )

    def _mended(self, backend: Backend, texts: list[Text]) -> list[Text]:
        parts = [part for text in texts for part in ([text] if isinstance(text, str) else text)]
        parts = [self.vocabulary.joined(part) if len(part) <= NOISY_CHARACTERS else part for part in parts]
        typos = {word: self.vocabulary.mended(word) for word in self._typos(backend, parts)}
        mend = partial(WORD.sub, lambda word: typos.get(word[0], word[0]))
        done = (mend(part) if len(part) <= NOISY_CHARACTERS else part for part in parts)
        return [next(done) if isinstance(text, str) else (next(done), next(done)) for text in texts]
