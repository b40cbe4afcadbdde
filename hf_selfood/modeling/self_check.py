"""A few tiny forward passes that show how a model may be run, whatever its family."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..text.tokens import Rows, pad
from .features import Features

Run = Callable[[list[np.ndarray]], Features]

TEXTS = (
    "Please pay the hotel by card before our train leaves for the beach",
    "Some bread and fruit would make a good meal on the long road home",
)
LEAST_TOKENS = 12
FAILURES = (RuntimeError, ValueError, IndexError)
# Relative errors. Accelerators may multiply float32 numbers with ten bits of mantissa, and bfloat16 has seven.
CPU_ROUNDING, ACCELERATOR_ROUNDING, BF16_ROUNDING = 1e-4, 5e-3, 0.1


def rounding(device: torch.device) -> float:
    """How far two float32 results may lie apart and still be the same."""
    return CPU_ROUNDING if device.type == "cpu" else ACCELERATOR_ROUNDING


def same_logits(found: Tensor, expected: Tensor) -> bool:
    tolerance = 10 * rounding(expected.device)  # a small logit is a difference of large terms
    return found.shape == expected.shape and torch.allclose(found, expected, rtol=tolerance, atol=tolerance)


@contextmanager
def refusing(model: PreTrainedModel) -> Iterator[None]:
    """Turns a failure on the probe into a refusal of the model."""
    try:
        yield
    except Exception as error:  # each family fails in a way of its own
        raise ValueError(
            f"{type(model).__name__} cannot be used as a detector. A trial on a short text failed "
            f"({type(error).__name__}: {error}). Check that the tokenizer is the model's own, or use another model."
        ) from error


class Probe:
    """Token rows to try a model on: `short` and `other`, of one length, and `long`.

    Args:
        tokenizer: the model's.
        max_length: where the tokenizer cuts text in use.
    """

    def __init__(self, tokenizer: PreTrainedTokenizerBase, max_length: int) -> None:
        rows = Rows.from_texts(TEXTS, tokenizer, max(max_length, LEAST_TOKENS)).tokens
        self.long = rows[1]
        self.short, self.other = (np.delete(row, slice(4, -2), axis=1) for row in rows)  # special tokens stay

    @torch.no_grad()
    def own_logits(self, model: PreTrainedModel) -> Tensor:
        """(1, C): the model's answer to `short` alone, called as a user would call it."""
        inputs = {name: torch.from_numpy(ids).to(model.device) for name, ids in pad([self.short], 0).items()}
        with torch.autocast(model.device.type, enabled=False):
            return model(**inputs, attention_mask=torch.ones_like(inputs["input_ids"]), return_dict=True).logits

    def least_length(self, run: Run) -> int:
        """The fewest tokens from which on `run` works. Funnel, for one, fails on rows that are too short to halve."""
        for length in range(self.short.shape[1], 1, -1):
            try:
                run([self.short[:, 1 - length :]])
            except FAILURES:
                return length
        return 1

    def agrees(self, run: Run, partner: np.ndarray, expected: Features, tolerance: float) -> bool:
        """Whether `run` works on `short` in a batch with `partner`, and gives it the `expected` features."""
        try:
            found = run([self.short, partner])[:1]
        except FAILURES:
            return False
        pairs = (found.sentence, expected.sentence), (found.mean, expected.mean)
        return all(((ours - right).norm(dim=-1) <= tolerance * right.norm(dim=-1)).all() for ours, right in pairs)
