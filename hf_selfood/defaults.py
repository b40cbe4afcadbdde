"""The tuned defaults. docs/quality.md says how they were chosen."""

import math

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MAX_LENGTH = 256
BATCH_SIZE = 32
DEFAULT_RATE = 0.05


def epochs(rows: int) -> int:
    """Two, or up to five where two would make fewer than 100 steps."""
    return min(max(math.ceil(100 * BATCH_SIZE / max(rows, 1)), 2), 5)


def frozen_share(labels_are_faint: bool) -> float:
    """The lower half of the layers, or none where the encoder has yet to learn what the labels are about."""
    return 0 if labels_are_faint else 0.5


def learning_rate(width: int) -> float:
    """2e-4 for MiniLM, 1e-4 for base-sized models."""
    return min(2e-4 * 384 / width, 1e-3)
