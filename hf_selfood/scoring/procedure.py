"""The one way from texts to scores. Calibration and serving both take it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..backends.base import Backend
from ..data.examples import Text
from ..data.table import in_text_chunks
from ..decision.verdicts import NO_LABEL, Scored
from ..text.readability import unreadable
from ..text.tokens import Rows
from .allowance import Allowance
from .second_look import SecondLook

if TYPE_CHECKING:
    from .memory import CalibrationRows


class Reading(NamedTuple):
    """N texts, each as it reads best, before the allowance.

    Attributes:
        scored: of the best readings.
        lengths: their lengths, in tokens.
        bare_scores, bare_closest: what the back end made of the texts as they stand.
        blank: whether the model could read nothing.
    """

    scored: Scored
    lengths: np.ndarray
    bare_scores: np.ndarray
    bare_closest: np.ndarray
    blank: np.ndarray


@dataclass(frozen=True, eq=False)
class Procedure:
    """The steps around a back end. The default has none.

    Attributes:
        ood_outputs: the classifier's outputs that mean "none of these", and so are never the closest label.
        unknown_is_blank: whether a text counts as blank if the tokenizer knows none of its words.
    """

    second_look: SecondLook | None = None
    allowance: Allowance | None = None
    ood_outputs: tuple[int, ...] = ()
    unknown_is_blank: bool = False

    @staticmethod
    def chunks(texts: Iterable[Text]) -> Iterator[list[Text]]:
        return in_text_chunks(texts, lambda text: len(text) if isinstance(text, str) else sum(map(len, text)))

    def read(self, backend: Backend, texts: Sequence[Text], rows: Rows | None = None) -> Reading:
        """Read one chunk of texts. `rows` are their tokens, where someone else made those."""
        rows = backend.tokenise(texts) if rows is None else rows
        blank = (
            unreadable(texts, rows, backend.tokenise, backend.unknown_token) if self.unknown_is_blank else rows.blank
        )
        scored, lengths, outputs = backend.run(rows), rows.lengths, list(self.ood_outputs)
        scored.probabilities[:, outputs] = NO_LABEL
        bare = scored.scores.copy(), scored.closest
        if self.second_look is not None:
            self.second_look.improve(backend, texts, scored, lengths)
            scored.probabilities[:, outputs] = NO_LABEL
        return Reading(scored, lengths, *bare, blank)

    def final_scores(self, rows: "Scored | CalibrationRows", lengths: np.ndarray) -> np.ndarray:
        if self.allowance is None:
            return rows.scores
        return self.allowance.applied(rows.scores, rows.floors, rows.closest, lengths)

    def score(self, backend: Backend, texts: Sequence[Text], blank_score: float, rows: Rows | None = None) -> Scored:
        """The final scores of one chunk of texts."""
        scored, lengths, _, _, blank = self.read(backend, texts, rows)
        scored.scores = np.where(blank, blank_score, self.final_scores(scored, lengths))
        return scored
