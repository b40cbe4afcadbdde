"""Text classifiers that can say "none of these".

The names load on first use, so that neither `selfood --help` nor serving a saved detector waits for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import defaults as defaults
    from . import losses as losses
    from . import scorers as scorers
    from .backends.onnx.export import export_onnx as export_onnx
    from .data.options import DataOptions as DataOptions
    from .decision.verdicts import Prediction as Prediction
    from .detector import OODDetector as OODDetector
    from .evaluation.comparison import compare_scorers as compare_scorers
    from .evaluation.summary import evaluate_detector as evaluate_detector
    from .losses import idil_loss as idil_loss
    from .stats.metrics import compute_ood_metrics as compute_ood_metrics
    from .training.config import IDILConfig as IDILConfig
    from .training.trainer import IDILTrainer as IDILTrainer

__version__ = "0.2.0"

METRIC_PATH: str = import_module(".ood_metrics", __name__).__path__[0]

_HOMES = {
    "DataOptions": "data.options",
    "IDILConfig": "training.config",
    "IDILTrainer": "training.trainer",
    "OODDetector": "detector",
    "Prediction": "decision.verdicts",
    "compare_scorers": "evaluation.comparison",
    "compute_ood_metrics": "stats.metrics",
    "evaluate_detector": "evaluation.summary",
    "export_onnx": "backends.onnx.export",
    "idil_loss": "losses",
}
__all__ = ["METRIC_PATH", *_HOMES]


def __getattr__(name: str) -> object:
    if name in ("defaults", "losses", "scorers"):
        return import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    if name in ("IDILTrainer", "OODDetector"):
        from wrapt import register_post_import_hook

        # Registers the "ood-detection" task as soon as the program has any use for pipelines.
        register_post_import_hook(lambda _: import_module(".pipeline", __name__), "transformers.pipelines")
    return globals()[name]
