"""Token rows in, scores out. To add a back end, implement `Backend` and offer it in `load_backend`."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from ..hub.manifest import FAST_GRAPH, Manifest
from .base import Backend, means_cpu

if TYPE_CHECKING:
    from ..modeling.precision import Device

BackendName = Literal["auto", "torch"]


def load_backend(folder: Path, name: str, manifest: Manifest, choice: BackendName, device: "Device | None") -> Backend:
    """The back end of the detector saved in `folder`, which messages call `name`."""
    if choice not in get_args(BackendName):
        raise ValueError(f"Unknown backend {choice!r}. Choose from: {', '.join(get_args(BackendName))}.")
    if choice == "auto" and (folder / FAST_GRAPH).is_file() and means_cpu(device):
        from .onnx.backend import OnnxBackend

        return OnnxBackend.load(folder, name, manifest)
    from .torch import TorchBackend

    return TorchBackend.load(folder, name, manifest, device)
