"""What every back end offers."""

import shutil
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

# Of NVIDIA, of AMD, and of any GPU under the Windows subsystem for Linux.
GPU_FILES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")


def means_cpu(device: "Device | None") -> bool:
    """Whether `device` is the CPU. torch takes seconds to import, so it is asked only where a GPU's driver is found."""
    name = str(device).strip().lower()
    if device is not None and name != "auto":
        return name in ("cpu", "cpu:0", "-1")
    has_driver = shutil.which("nvidia-smi") or any(Path(file).exists() for file in GPU_FILES)
    if not has_driver:
        return True
    from ..modeling.precision import default_device

    return default_device().type == "cpu"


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
