"""The one forward path: token rows in, features out."""

import copy
import threading

import numpy as np
import torch
from accelerate.utils import gather_object
from torch import Tensor, nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..text.tokens import CPU_BUDGET, Rows, length_batches, pad
from .features import Features, hidden_states, mean_pool
from .head import Head, output_layer
from .precision import Device, has_fast_bf16, host_device

ACCELERATOR_BUDGET = (32768, 4096)


def _with_bf16_matrices(model: PreTrainedModel, *kept: nn.Module) -> PreTrainedModel:
    """A copy whose large matrices are cast once. The rest, and the `kept` modules, stay shared with `model`."""
    shared: dict[int, object] = {id(part): part for part in (*kept, *model.parameters())}
    for layer in model.base_model.modules():
        if isinstance(layer, nn.Linear):
            shared |= {id(weight): nn.Parameter(weight.detach().bfloat16(), False) for weight in layer.parameters()}
    return copy.deepcopy(model, shared)


class Encoder:
    """A sequence classifier with its tokenizer, run in batches of equal length. It owns the models that it is given.

    Args:
        model: a float32 classifier.
        tokenizer: its tokenizer.
        max_length: where text is cut, in tokens.
        precision: of the forward pass. Hardware with no bfloat16 instructions runs float32 whatever it says.
        score_head: makes `Features.logits` in place of the model's own last layer, where the two differ.
        untuned: the model's body as it was before training. If given, the token means come from it, in a second pass.
    """

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        max_length: int,
        precision: str = "float32",
        score_head: Head | None = None,
        untuned: PreTrainedModel | None = None,
    ) -> None:
        self.model, self.tokenizer, self.max_length, self.precision = model.eval(), tokenizer, max_length, precision
        self.device: torch.device = model.device
        self.host = host_device(self.device)
        """Where features, and the float64 work on them, live."""
        self.score_head = score_head and Head(*(tensor.to(self.host) for tensor in score_head))
        self.untuned = None if untuned is None else untuned.to(self.device).eval()
        self._lock = threading.Lock()  # the hook in `forward` would see other threads' batches
        self._layer = output_layer(model)
        self._bf16 = precision == "bfloat16" and has_fast_bf16(self.device)
        self._runner = _with_bf16_matrices(model, self._layer) if self._bf16 else model
        self._untuned_runner = _with_bf16_matrices(untuned) if self._bf16 and untuned is not None else untuned

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.model, self.tokenizer, self.max_length, self.precision, self.score_head, self.untuned)

    def to(self, device: Device) -> "Encoder":
        """A copy on another device, or this one if it is there already."""
        if torch.empty(0, device=device).device == self.device:
            return self
        model, untuned = copy.deepcopy((self.model, self.untuned))
        return Encoder(model.to(device), self.tokenizer, self.max_length, self.precision, self.score_head, untuned)

    def forward(self, inputs: dict[str, Tensor]) -> Features:
        """Features of one right-padded batch, on the host."""
        captured: list[Tensor] = []
        with (
            self._layer.register_forward_pre_hook(lambda _, arguments: captured.append(arguments[0])),
            torch.autocast(self.device.type, torch.bfloat16, enabled=self._bf16),
        ):
            outputs = self._runner(**inputs, output_hidden_states=self.untuned is None, return_dict=True)
            sentence, logits = captured[-1].float(), outputs.logits
            if self._untuned_runner is not None:
                outputs = self._untuned_runner(**inputs, output_hidden_states=True, return_dict=True)
        states, mask = hidden_states(outputs), inputs.get("attention_mask")
        token: tuple[Tensor | slice, Tensor | int] = (slice(None), 0)
        if sentence.ndim == 3:  # a decoder scores every token, and keeps the last
            token = (slice(None), -1) if mask is None else (torch.arange(mask.shape[0]), mask.sum(1) - 1)
            sentence = sentence[token]
        if self._bf16:
            logits = self._layer(sentence)
        logits, sentence = logits.to(self.host), sentence.to(self.host)
        return Features(
            logits=logits if self.score_head is None else self.score_head(sentence),
            probabilities=logits.double().softmax(1),
            sentence=sentence,
            mean=mean_pool(states, mask).to(self.host),
            first=torch.stack([layer[token].float() for layer in states], 1).to(self.host),
        )

    def pad(self, tokens: list[np.ndarray]) -> dict[str, Tensor]:
        """Model inputs, with no mask where no row needs one."""
        inputs = pad(tokens, self.tokenizer.pad_token_id)
        return {name: torch.from_numpy(value).to(self.device, non_blocking=True) for name, value in inputs.items()}

    @torch.no_grad()
    def features(self, rows: Rows, sharded: bool = False) -> Features:
        """Features of one chunk of rows, in their order.

        Args:
            rows: at least one.
            sharded: share the batches among the ranks of torch.distributed, which must all make the same call.
        """
        batches = list(length_batches(rows.lengths, *(CPU_BUDGET if self.device.type == "cpu" else ACCELERATOR_BUDGET)))
        sharded = sharded and torch.distributed.is_available() and torch.distributed.is_initialized()
        rank, ranks = (torch.distributed.get_rank(), torch.distributed.get_world_size()) if sharded else (0, 1)
        with self._lock:
            parts = [self.forward(self.pad([rows.tokens[row] for row in batch])) for batch in batches[rank::ranks]]
        if ranks > 1:
            parts = [part.to(self.host) for part in gather_object([part.to("cpu") for part in parts])]
            batches = [batch for other in range(ranks) for batch in batches[other::ranks]]
        if len(rows) == 1:
            return parts[0]
        return Features.concatenate(parts)[torch.from_numpy(np.concatenate(batches).argsort()).to(self.host)]
