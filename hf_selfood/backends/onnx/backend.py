"""The fast back end for CPUs. It serves with neither torch nor transformers."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import safetensors

from ...data.examples import Text
from ...decision.verdicts import Scored
from ...hub.manifest import FAST_GRAPH, MANIFEST, Manifest, read_manifest
from ...hub.model_files import FAST_TOKENIZER, settings_in
from ...outputs import whole_files
from ...outputs.folders import INCOMING
from ...text.tokens import PlainTokenizer, Rows, TokenizerSettings
from ..base import Backend, means_cpu
from .runner import Runner

if TYPE_CHECKING:
    from ...modeling.head import Head
    from ...modeling.precision import Device
    from ...scorers import Scorer
    from ..torch import TorchBackend

OUTPUTS = ("scores", "floors", "probabilities", "views", "sentence")
"""The fields of `Scored`."""


def table_input(file: str, weight: str) -> str:
    """The name of an input that is fed a weight of the saved model, so that the graph need not hold it too."""
    return f"{file}:{weight}"


def read_tables(folder: Path, inputs: Iterable[str]) -> dict[str, np.ndarray]:
    """The weights that the `table_input` names among `inputs` stand for."""
    tables = {}
    for name in inputs:
        file, _, weight = name.partition(":")
        if weight:
            with safetensors.safe_open(folder / Path(file).name, "np") as weights:
                tables[name] = weights.get_tensor(weight)
    return tables


def _fingerprints(folder: Path) -> object:
    return settings_in(folder / MANIFEST).get("sha256")


@dataclass(frozen=True, eq=False)
class SavedFolder:
    """Where a detector was loaded from, with the fingerprints that its files had then."""

    folder: Path
    name: str
    fingerprints: object

    @classmethod
    def of(cls, folder: Path, name: str) -> Self:
        lasting = folder.parent if folder.name == INCOMING else folder
        return cls(lasting.resolve(), name, _fingerprints(folder))

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "backend"}

    @cached_property
    def backend(self) -> "TorchBackend":
        from ..torch import TorchBackend

        with whole_files(self.folder) as folder:
            if _fingerprints(folder) != self.fingerprints:
                raise ValueError(
                    f"{self.name} was removed or replaced after this detector was loaded from it. The detector still "
                    'predicts, but this call needs its files. Load it with backend="torch" to hold all of it in memory.'
                )
            return TorchBackend.load(folder, self.name, read_manifest(folder, self.name), "cpu")


@dataclass(frozen=True, eq=False)
class OnnxBackend:
    """The graph that was saved with a detector.

    Attributes:
        source: the same detector as torch objects, or the folder that they are loaded from once they are needed.
    """

    runner: Runner
    tokenizer: PlainTokenizer
    source: "TorchBackend | SavedFolder"

    @classmethod
    def load(cls, folder: Path, name: str, manifest: Manifest) -> Self:
        runner = Runner((folder / FAST_GRAPH).read_bytes())
        runner.tables |= read_tables(folder, runner.inputs)
        settings = TokenizerSettings(**json.loads(runner.metadata["tokenizer"]))
        try:
            tokenizer = PlainTokenizer(folder / FAST_TOKENIZER, manifest.max_length, settings)
        except Exception as error:  # tokenizers raises a bare Exception
            raise ValueError(
                f"{name}: the tokenizer is missing, truncated or damaged ({error}). Save the detector again."
            ) from error
        return cls(runner, tokenizer, SavedFolder.of(folder, name))

    @property
    def max_length(self) -> int:
        return self.tokenizer.max_length

    @property
    def unknown_token(self) -> int | None:
        return self.tokenizer.settings.unknown_token

    def tokenise(self, texts: Sequence[Text]) -> Rows:
        return self.tokenizer.rows(texts)

    def run(self, rows: Rows) -> Scored:
        return Scored(*self.runner.run(rows.tokens, OUTPUTS, self.tokenizer.settings.pad_token))

    def as_torch(self) -> "TorchBackend":
        return self.source.backend if isinstance(self.source, SavedFolder) else self.source

    def to(self, device: "Device") -> Backend:
        return self if means_cpu(device) else self.as_torch().to(device)

    def with_parts(self, scorer: "Scorer", last_layer: "Head", labels: Sequence[str]) -> Backend:
        from .build import updated_graph

        source = self.as_torch().with_parts(scorer, last_layer, labels)
        graph = updated_graph(source)
        return source if graph is None else replace(self, runner=Runner(graph, self.runner.tables), source=source)

    def save(self, folder: Path, arrays: Mapping[str, np.ndarray]) -> None:
        self.as_torch().save(folder, arrays)
