"""What every back end offers."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from ..data.examples import Text
from ..decision.verdicts import Scored
from ..text.tokens import Rows

if TYPE_CHECKING:
    from ..modeling.head import Head
    from ..modeling.precision import Device
    from ..scorers import Scorer
    from .torch import TorchBackend


class Backend(Protocol):
    """A classifier with its scorer. It knows nothing of thresholds, and nothing changes it once it is made."""

    @property
    def max_length(self) -> int:
        """Where text is cut, in tokens."""

    @property
    def unknown_token(self) -> int | None:
        """The id that the tokenizer gives to what it cannot read."""

    def tokenise(self, texts: Sequence[Text]) -> Rows:
        """Token rows, cut at `max_length`."""

    def run(self, rows: Rows) -> Scored:
        """The scores of one chunk of rows, at least one. A row's must not depend on the others."""

    def to(self, device: "Device") -> "Backend":
        """This back end, or one that runs on `device`."""

    def as_torch(self) -> "TorchBackend":
        """The same detector as torch objects, which can be moved, fitted again and saved."""

    def with_parts(self, scorer: "Scorer", last_layer: "Head", labels: Sequence[str]) -> "Backend":
        """The same encoder under another fitted scorer, and another last layer with an output for each of `labels`."""

    def save(self, folder: Path, arrays: Mapping[str, np.ndarray]) -> None:
        """Write all files but the manifest into an empty folder. `arrays` join the state file."""
