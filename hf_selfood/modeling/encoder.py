"""The one forward path: token rows in, features out."""

import copy
import threading
from collections.abc import Iterator

import numpy as np
import torch
from accelerate.utils import gather_object
from torch import Tensor, nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..text.tokens import CPU_BUDGET, Rows, length_batches, pad
from .features import Features, hidden_states, mean_pool
from .head import Head, output_layer
from .plain import plain_copy
from .precision import Device, has_fast_bf16, host_device, parse_device
from .self_check import BF16_ROUNDING, Probe, refusing, rounding, same_logits

ACCELERATOR_BUDGET = (32768, 4096)


def _with_bf16_matrices(model: PreTrainedModel, *kept: nn.Module) -> PreTrainedModel:
    """A copy whose large matrices are cast once. The rest, and the `kept` modules, stay shared with `model`."""
    shared: dict[int, object] = {id(part): part for part in (*kept, *model.parameters())}
    for layer in model.base_model.modules():
        if isinstance(layer, nn.Linear):
            shared |= {id(weight): nn.Parameter(weight.detach().bfloat16(), False) for weight in layer.parameters()}
    return copy.deepcopy(model, shared)


class Encoder:
    """A sequence classifier with its tokenizer, run in batches of like length. It owns the models that it is given.

    A few tiny forward passes at the start show whether the model bears padding and bfloat16. One whose own logits
    cannot be had at all is refused.

    Args:
        model: a float32 classifier.
        tokenizer: its tokenizer.
        max_length: where text is cut, in tokens.
        precision: of the forward pass. Hardware with no bfloat16 instructions runs float32 whatever it says.
            If the model fails in bfloat16, the attribute becomes "float32".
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
        self._text_config = model.config.get_text_config()
        if self._text_config.pad_token_id is None:  # a decoder takes no batch without one
            self._text_config.pad_token_id = tokenizer.pad_token_id
        self._least_length, self._averages_tokens = 1, False
        self._use_bf16(False)
        probe = Probe(tokenizer, max_length)
        expected = self._checked_features(probe)
        self.pads_safely = probe.agrees(self._run, probe.long, expected, rounding(self.device))
        """Whether padding leaves a row's features as they are. If not, only rows of one length share a batch."""
        if not self.pads_safely:  # it mixes neighbouring tokens, so it may need a few
            self._least_length = probe.least_length(self._run)
        if precision == "bfloat16" and has_fast_bf16(self.device):
            self._use_bf16(True)
            if not probe.agrees(self._run, probe.long if self.pads_safely else probe.other, expected, BF16_ROUNDING):
                self.precision = "float32"
                self._use_bf16(False)

    def _use_bf16(self, enabled: bool) -> None:
        self._bf16 = enabled
        self._runner = _with_bf16_matrices(self.model, self._layer) if enabled else self.model
        body = self.untuned
        if body is not None:
            body = _with_bf16_matrices(body) if enabled else body
            body = body.get_encoder() if body.config.is_encoder_decoder else body
        self._untuned_runner = body

    @torch.no_grad()
    def _checked_features(self, probe: Probe) -> Features:
        """Those of the probe's short row in a batch with no padding, which must give the model's own logits."""
        with refusing(self.model):
            own = probe.own_logits(self.model)
            for averages_tokens in (False, True):  # the two ways to pool a head that scores every token
                self._averages_tokens = averages_tokens
                features = self._run([probe.short, probe.other])[:1]
                if same_logits(Head.of(self._layer)(features.sentence).float().to(self.device), own):
                    return features
            raise ValueError("its logits depend on the batch, on chance, or on more than its last linear layer")

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        # A model that has given its hidden states carries hooks of transformers' that do not pickle.
        model, untuned = plain_copy(self.model), None
        if self.untuned is not None:
            untuned = plain_copy(self.model).base_model
            untuned.load_state_dict(self.untuned.state_dict())
        return type(self), (model, self.tokenizer, self.max_length, self.precision, self.score_head, untuned)

    def to(self, device: Device) -> "Encoder":
        """A copy on another device, or this one if it is there already."""
        device = parse_device(device)
        if device == self.device:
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
            sentence = captured[-1].float()
            if self._untuned_runner is not None:
                outputs = self._untuned_runner(**inputs, output_hidden_states=True, return_dict=True)
        states, mask = hidden_states(outputs), inputs.get("attention_mask")
        token: tuple[Tensor | slice, Tensor | int] = (slice(None), 0)
        if sentence.ndim == 3 and self._averages_tokens:
            sentence = mean_pool([sentence], mask)[:, 0]
        elif sentence.ndim == 3:  # a decoder scores every token, and keeps the last that is not its padding token
            ids = inputs["input_ids"]
            real = (ids != self._text_config.pad_token_id) * (1 if mask is None else mask)
            last = (torch.arange(ids.shape[1], device=ids.device) * real).argmax(1)
            token = (torch.arange(ids.shape[0], device=ids.device), last)
            sentence = sentence[token]
        with torch.autocast(self.device.type, enabled=False):
            logits, sentence = self._layer(sentence).to(self.host), sentence.to(self.host)
        return Features(
            logits=logits if self.score_head is None else self.score_head(sentence),
            probabilities=logits.double().softmax(1),
            sentence=sentence,
            mean=mean_pool(states, mask).to(self.host),
            first=torch.stack([layer[token].float() for layer in states], 1).to(self.host),
        )

    def pad(self, tokens: list[np.ndarray]) -> dict[str, Tensor]:
        """Model inputs, with no mask where no row needs one."""
        filler = np.zeros((1, max(self._least_length, *(row.shape[1] for row in tokens))), np.int32)
        inputs = pad([*tokens, filler], self.tokenizer.pad_token_id)  # the filler only sets the width
        return {name: torch.from_numpy(ids[:-1]).to(self.device, non_blocking=True) for name, ids in inputs.items()}

    @torch.no_grad()
    def _run(self, tokens: list[np.ndarray]) -> Features:
        return self.forward(self.pad(tokens))

    def batches(self, rows: Rows) -> Iterator[np.ndarray]:
        """Indices of rows that may share a batch."""
        max_tokens, max_padding = CPU_BUDGET if self.device.type == "cpu" else ACCELERATOR_BUDGET
        lengths, end_tokens = rows.lengths, np.zeros(len(rows))
        if self.model.config.is_encoder_decoder:  # their heads want as many end tokens in each row of a batch
            end_tokens = np.array([(row[0] == self._text_config.eos_token_id).sum() for row in rows.tokens])
        for count in np.unique(end_tokens):
            group = np.flatnonzero(end_tokens == count)
            for batch in length_batches(lengths[group], max_tokens, max_padding if self.pads_safely else 0):
                yield group[batch]

    @torch.no_grad()
    def features(self, rows: Rows, sharded: bool = False) -> Features:
        """Features of one chunk of rows, in their order.

        Args:
            rows: at least one.
            sharded: share the batches among the ranks of torch.distributed, which must all make the same call.
        """
        batches = list(self.batches(rows))
        sharded = sharded and torch.distributed.is_available() and torch.distributed.is_initialized()
        rank, ranks = (torch.distributed.get_rank(), torch.distributed.get_world_size()) if sharded else (0, 1)
        with self._lock:
            parts = [self._run([rows.tokens[row] for row in batch]) for batch in batches[rank::ranks]]
        if ranks > 1:
            parts = [part.to(self.host) for part in gather_object([part.to("cpu") for part in parts])]
            batches = [batch for other in range(ranks) for batch in batches[other::ranks]]
        if len(rows) == 1:
            return parts[0]
        return Features.concatenate(parts)[torch.from_numpy(np.concatenate(batches).argsort()).to(self.host)]
