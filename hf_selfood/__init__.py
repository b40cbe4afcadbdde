"""Text classifiers that can say "none of these".

The names load on first use, so that `selfood --help` does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .data.options import DataOptions as DataOptions
    from .detector import OODDetector as OODDetector
    from .evaluation.comparison import compare_scorers as compare_scorers
    from .losses import idil_loss as idil_loss
    from .stats.metrics import compute_ood_metrics as compute_ood_metrics
    from .training.config import IDILConfig as IDILConfig
    from .training.trainer import IDILTrainer as IDILTrainer

__version__ = "0.1.0"

METRIC_PATH: str = import_module(".ood_metrics", __name__).__path__[0]

_MODULES = {
    "DataOptions": "data.options",
    "IDILConfig": "training.config",
    "IDILTrainer": "training.trainer",
    "OODDetector": "detector",
    "compare_scorers": "evaluation.comparison",
    "compute_ood_metrics": "stats.metrics",
    "idil_loss": "losses",
}
__all__ = ["METRIC_PATH", *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name in ("IDILTrainer", "OODDetector"):
        import_module(".pipeline", __name__)  # registers the "ood-detection" task
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
