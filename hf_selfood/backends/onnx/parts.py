"""A detector's encoder and scorer as graphs that are known to compute what torch does."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from onnx import TensorProto, helper
from torch import nn

from ...modeling.features import Features
from ...scorers import Scorer
from ..torch import TorchBackend, scored_columns
from .graph import Graph
from .quantise import Product, products
from .runner import Runner, start_session
from .trace import FEATURES, SCORED, encoder_graph, probe_tokens, scorer_graph, traceable

ROUNDING = 1e-3
SIZING_ROWS, SIZING_TOKENS = 32, 1024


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
        return encoder_graph(self.encoder, self.padded)

    @cached_property
    def layer_products(self) -> list[Product]:
        """Those with a weight of the encoder's layers. The head is cheap, so it is never quantised."""
        bodies = [self.encoder.model.base_model, *filter(None, [self.encoder.untuned])]
        stacks = [part for body in bodies for part in body.modules() if isinstance(part, nn.ModuleList)]
        addresses = {weight.data_ptr() for stack in stacks for weight in stack.parameters()}
        return [product for product in products(self._traced) if product.matrix.ctypes.data in addresses]

    @cached_property
    def _runner(self) -> Runner:
        """Of the float32 encoder, with the inputs of `layer_products` as further outputs."""
        names = sorted({product.input for product in self.layer_products})
        taps = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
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

    def input_sizes(self, tokens: Sequence[np.ndarray]) -> Mapping[str, np.ndarray]:
        """For each input of `layer_products`, the root mean square of each channel on the first of these rows."""
        names = sorted({product.input for product in self.layer_products})
        squares, seen = dict.fromkeys(names, np.float32(0)), 0
        for row in tokens[:SIZING_ROWS]:
            for name, values in zip(names, self._runner.run_batch([row], names, self.pad_token), strict=True):
                squares[name] += np.square(values).reshape(-1, values.shape[-1]).sum(0)
            if (seen := seen + row.shape[1]) >= SIZING_TOKENS:
                break
        return {name: np.sqrt(total / max(seen, 1)) for name, total in squares.items()}
