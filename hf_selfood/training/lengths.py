"""Where to cut new text, given rows that someone else tokenised."""

import math

import numpy as np
from transformers import PreTrainedTokenizerBase


def cut_of(lengths: np.ndarray, tokenizer: PreTrainedTokenizerBase) -> int | None:
    """The length at which rows were cut, or None if nothing shows that any was."""
    longest, backend = int(lengths.max()), getattr(tokenizer, "backend_tokenizer", None)
    if backend is not None and (backend.truncation or {}).get("max_length") == longest:
        return longest  # a tokenizer remembers its last call
    # Cut rows pile up at one length, where natural lengths thin out.
    at_end, before = np.sum(lengths == longest), np.sum((lengths >= longest - 4) & (lengths < longest)) / 4
    return longest if at_end - before > 2 * math.sqrt(at_end + before) and at_end > 2 * before else None


def served_length(
    train: np.ndarray, train_cut: int | None, calibration: np.ndarray, calibration_cut: int | None, limit: int
) -> int:
    """A length at which the calibration rows are what serving would make of their texts."""
    if calibration_cut is not None and calibration.max() >= calibration_cut:
        return calibration_cut
    longest = int(calibration.max())
    if train_cut is not None and longest <= train_cut:
        return train_cut
    return calibration_cut or max(limit, longest, int(train.max()))
