"""The one forward path: token rows in, features out."""

import copy
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from accelerate.utils import gather_object
from torch import Tensor, nn

from ..backends.tokens import Rows
from .features import Features, hidden_states, mean_pool
from .head import Head, output_layer
from .precision import has_fast_bf16

# Tokens in a batch, and the padding that is worth accepting to save one more call of the model.
CPU_BUDGET, ACCELERATOR_BUDGET = (1536, 48), (32768, 4096)


def length_batches(lengths: np.ndarray, max_tokens: int, max_padding: int) -> Iterator[np.ndarray]:
    """Indices of rows of nearly equal length, longest first."""
    order = np.argsort(-lengths, kind="stable")
    start = 0
    while start < len(order):
        width = max(lengths[order[start]], 1)
        candidates = order[start : start + max(max_tokens // width, 1)]
        size = max(int((np.cumsum(width - lengths[candidates]) <= max_padding).sum()), 1)
        yield candidates[:size]
        start += size


class Encoder:
    """A sequence classifier with its tokenizer, run in batches of equal length.

    Attributes:
        precision: of the forward pass. Hardware with no bfloat16 instructions runs float32 whatever it says.
        score_head: makes `Features.logits` in place of the model's own last layer, where the two differ.
        sharded: share the batches among the ranks of torch.distributed. Every rank must then make the same calls.
    """

    def __init__(self, model: Any, tokenizer: Any, max_length: int, precision: str = "float32") -> None:
        self.model, self.tokenizer, self.max_length, self.precision = model.eval(), tokenizer, max_length, precision
        self.score_head: Head | None = None
        self.sharded = False
        self._prepare()

    def _prepare(self) -> None:
        self.device: torch.device = self.model.device
        self._lock = threading.Lock()  # the hook in `forward` would see other threads' batches
        self._layer = output_layer(self.model)
        self._runner = self.model
        self._bf16 = self.precision == "bfloat16" and has_fast_bf16(self.device)
        if self._bf16:
            # Cast the large matrices once. The rest, and the head, stay shared with the float32 model.
            shared = {id(self._layer): self._layer} | {id(weight): weight for weight in self.model.parameters()}
            for layer in self.model.base_model.modules():
                if isinstance(layer, nn.Linear):
                    shared |= {id(w): nn.Parameter(w.detach().bfloat16(), False) for w in layer.parameters()}
            self._runner = copy.deepcopy(self.model, shared)

    def move(self, device: Any) -> None:
        if self.model.to(device).device != self.device:
            self.score_head = self.score_head and Head(*(tensor.to(device) for tensor in self.score_head))
            self._prepare()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._prepare()

    def forward(self, inputs: dict[str, Tensor]) -> Features:
        """Features of one right-padded batch."""
        captured: list[Tensor] = []
        hook = self._layer.register_forward_pre_hook(lambda _, arguments: captured.append(arguments[0]))
        try:
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self._bf16):
                outputs = self._runner(**inputs, output_hidden_states=True, return_dict=True)
        finally:
            hook.remove()
        states, sentence, logits = hidden_states(outputs), captured[-1].float(), outputs.logits
        mask = inputs.get("attention_mask")
        token: tuple[Any, Any] = (slice(None), 0)
        if sentence.ndim == 3:  # a decoder scores every token, and keeps the last
            token = (slice(None), -1) if mask is None else (torch.arange(mask.shape[0]), mask.sum(1) - 1)
            sentence = sentence[token]
        if self._bf16:
            logits = self._layer(sentence)
        confidence, closest = logits.double().softmax(1).max(1)
        return Features(
            logits=logits if self.score_head is None else self.score_head(sentence),
            closest=closest,
            confidence=confidence,
            sentence=sentence,
            mean=mean_pool(states, mask),
            first=torch.stack([layer[token].float() for layer in states], 1),
        )

    def pad(self, tokens: list[np.ndarray]) -> dict[str, Tensor]:
        """Model inputs, with no mask where no row needs one."""
        lengths = np.array([row.shape[1] for row in tokens]).clip(1)
        padded = np.zeros((max(len(row) for row in tokens), len(tokens), lengths.max()), dtype=np.int64)
        padded[0] = self.tokenizer.pad_token_id
        for index, row in enumerate(tokens):
            padded[: len(row), index, : row.shape[1]] = row
        inputs = dict(zip(("input_ids", "token_type_ids"), padded, strict=False))
        if lengths.min() < lengths.max():
            inputs["attention_mask"] = (np.arange(lengths.max()) < lengths[:, None]).astype(np.int64)
        return {name: torch.from_numpy(value).to(self.device, non_blocking=True) for name, value in inputs.items()}

    @torch.no_grad()
    def features(self, rows: Rows) -> Features:
        """Features of one chunk of rows, in their order."""
        batches = list(length_batches(rows.lengths, *(CPU_BUDGET if self.device.type == "cpu" else ACCELERATOR_BUDGET)))
        rank, ranks = (torch.distributed.get_rank(), torch.distributed.get_world_size()) if self.sharded else (0, 1)
        with self._lock:
            parts = [self.forward(self.pad([rows.tokens[row] for row in batch])) for batch in batches[rank::ranks]]
        if ranks > 1:
            parts = [part.to(self.device) for part in gather_object([part.to("cpu") for part in parts])]
            batches = [batch for other in range(ranks) for batch in batches[other::ranks]]
        if len(rows) == 1:
            return parts[0]
        return Features.concatenate(parts)[torch.from_numpy(np.concatenate(batches).argsort()).to(self.device)]
