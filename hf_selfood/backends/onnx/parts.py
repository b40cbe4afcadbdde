"""A detector's encoder and scorer as graphs that are known to compute what torch does."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from onnx import TensorProto, helper
from torch import nn

from ...modeling.features import Features
from ...scorers import Scorer
from ..torch import TorchBackend, scored_columns
from .attention import with_fused_attention
from .graph import Graph
from .quantise import Product, products
from .runner import Runner, start_session
from .trace import FEATURES, SCORED, encoder_graph, probe_tokens, scorer_graph, traceable

ROUNDING = 1e-3
SAMPLE_TOKENS = 768


def _require_same(names: Sequence[str], found: Sequence[np.ndarray], expected: Sequence[torch.Tensor]) -> None:
    for name, ours, right in zip(names, found, (tensor.numpy() for tensor in expected), strict=True):
        if ours.shape != right.shape or not np.abs(ours - right).max() <= ROUNDING * (np.abs(right).max() + ROUNDING):
            raise ValueError(f"the graph's {name!r} differs from torch's")


class Parts:
    """Traces on demand. A trace follows one path through the code, so each graph is then tried on other shapes.

    Args:
        backend: the detector. It is not changed.
        padded: whether the encoder's graph takes an attention mask, and so batches of unequal length.
    """

    def __init__(self, backend: TorchBackend, padded: bool = False) -> None:
        self.encoder, self.padded = traceable(backend.encoder), padded
        self.scorer: Scorer = backend.scorer.to(self.encoder.host)
        self.pad_token: int = self.encoder.tokenizer.pad_token_id

    @torch.no_grad()
    def _features(self, tokens: list[np.ndarray]) -> Features:
        return self.encoder.forward(self.encoder.pad(tokens))

    @torch.no_grad()
    def scorer_graph(self) -> Graph:
        """`FEATURES` in, `SCORED` out."""
        features = self._features(probe_tokens(self.encoder, [7] * 8))
        graph = scorer_graph(self.encoder, self.scorer, features[:3])
        session = start_session(graph.to_bytes())
        for others in (features[3:], features[7:]):
            found = session.run(SCORED, {value.name: getattr(others, value.name).numpy() for value in graph.inputs})
            _require_same(SCORED, found, scored_columns(others, self.scorer)[: len(SCORED)])
        return graph

    @cached_property
    def _traced(self) -> Graph:
        if self.encoder.model.config.is_encoder_decoder:
            raise ValueError("the head of an encoder-decoder model mixes up the texts of a traced batch")
        return with_fused_attention(encoder_graph(self.encoder, self.padded))

    @cached_property
    def layer_products(self) -> list[Product]:
        """Those with a weight of the encoder's layers. The head is cheap, so it is never quantised."""
        bodies = [self.encoder.model.base_model, *filter(None, [self.encoder.untuned])]
        stacks = [part for body in bodies for part in body.modules() if isinstance(part, nn.ModuleList)]
        addresses = {weight.data_ptr() for stack in stacks for weight in stack.parameters()}
        return [product for product in products(self._traced) if product.matrix.ctypes.data in addresses]

    @cached_property
    def _steady_inputs(self) -> list[str]:
        return sorted({product.input for product in self.layer_products if not product.narrows})

    @cached_property
    def _runner(self) -> Runner:
        """Of the float32 encoder, with `_steady_inputs` as further outputs."""
        taps = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in self._steady_inputs]
        return Runner(replace(self._traced, outputs=self._traced.outputs + taps).to_bytes())

    def encoder_graph(self) -> Graph:
        """Tokens in, `FEATURES` out, in float32."""
        shortest = max(self.encoder.tokenizer.num_special_tokens_to_add(), 1)
        for lengths in ([shortest], [12, 12, 5 if self.padded else 12], [self.encoder.max_length]):
            tokens = probe_tokens(self.encoder, lengths)
            expected = self._features(tokens)
            found = self._runner.run_batch(tokens, FEATURES, self.pad_token)
            _require_same(FEATURES, found, [getattr(expected, name) for name in FEATURES])
        return self._traced

    def input_samples(self, tokens: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        """(tokens, channels) of each input that may have a fixed scale, on the first of these rows."""
        affordable = (np.cumsum([row.shape[1] for row in tokens]) <= SAMPLE_TOKENS).sum()
        found = [self._runner.run_batch([row], self._steady_inputs, self.pad_token) for row in tokens[: affordable + 1]]
        return {
            name: np.concatenate([values.reshape(-1, values.shape[-1]) for values in column])
            for name, column in zip(self._steady_inputs, zip(*found, strict=True), strict=False)
        }
