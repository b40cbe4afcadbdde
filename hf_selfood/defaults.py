"""The tuned defaults. docs/quality.md says how they were chosen."""

import math

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MAX_LENGTH = 256
BATCH_SIZE = 32
FROZEN_SHARE = 0.0
# With fewer labels the task is often a scale, such as stars, where a mix of two labels is no stranger to them.
LABELS_FOR_SPLICES = 6


def epochs(rows: int) -> int:
    """Two, or up to five where two would make fewer than 150 steps."""
    return min(max(math.ceil(150 * BATCH_SIZE / max(rows, 1)), 2), 5)


def learning_rate(width: int) -> float:
    """1e-4 for MiniLM, 5e-5 for base-sized models."""
    return min(1e-4 * 384 / width, 1e-3)
