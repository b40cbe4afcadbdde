"""Int8 matrix products in an ONNX graph.

onnxruntime's own dynamic quantisation takes one scale from the whole batch, so that a text's score would depend on its
neighbours. Here an input's scale is either fixed beforehand, or taken from each token alone.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from onnx import NodeProto, helper

from .graph import CONTRIB, Graph

# Processors without VNNI add pairs of products in 16 bits. With 7-bit weights that cannot overflow (2 * 255 * 63), so
# every processor finds the same sums.
WEIGHT_RANGE = 63
HEADROOM = 1.15  # of a fixed scale, over the largest value in the sample
TINY = 1e-12
# The uint8 that stands for zero, and the least peak. A GELU never falls below -0.17, so few values need be negative.
SIGNED, AFTER_GELU = (128, TINY), (32, 1.2)


class Product(NamedTuple):
    """`output = input @ matrix + bias`, for a constant float32 matrix."""

    input: str
    matrix: np.ndarray
    bias: np.ndarray
    output: str

    @property
    def narrows(self) -> bool:
        """Whether it is like the last of a feed-forward block, whose input is far larger at some tokens than others."""
        return self.matrix.shape[0] > self.matrix.shape[1]


def products(graph: Graph) -> list[Product]:
    """Those that could be quantised."""
    found: dict[str, Product] = {}
    for node in graph.nodes:
        constants = [graph.constants[name] for name in node.input if name in graph.constants]
        if node.op_type in ("MatMul", "Gemm") and len(constants) == len(node.input) - 1:
            settings = {item.name: helper.get_attribute_value(item) for item in node.attribute}
            plain = settings.get("alpha", 1) == settings.get("beta", 1) == 1 and not settings.get("transA")
            matrix = constants[0].T if settings.get("transB") else constants[0]
            if plain and node.input[1] in graph.constants and matrix.ndim == 2 and matrix.dtype == np.float32:
                bias = sum(constants[1:], np.zeros(matrix.shape[1], np.float32)).reshape(-1)
                found[node.output[0]] = Product(node.input[0], matrix, bias, node.output[0])
        elif node.op_type == "Add" and node.input[1] in found and node.input[0] in graph.constants:
            product = found[node.input[1]]
            if constants[0].shape == product.bias.shape:  # a linear layer traces to these two nodes
                del found[product.output]
                found[node.output[0]] = product._replace(bias=product.bias + constants[0], output=node.output[0])
    return list(found.values())


def _rounded(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Int8 weights, and the step of each column."""
    steps = np.abs(matrix).max(0).clip(TINY) / WEIGHT_RANGE
    return np.round(matrix / steps).astype(np.int8), steps


def _smoothing(sample: np.ndarray, readers: list[Product]) -> np.ndarray:
    """What to divide each input channel by, and multiply its weights by, so that the two are equally uneven.

    A few channels of a transformer are far larger than the rest, and would take up the range (SmoothQuant).
    """
    peaks = np.abs(sample).max(0)
    weights = np.sqrt(np.mean([np.square(product.matrix).mean(1) for product in readers], 0))
    return np.sqrt(peaks.clip(np.median(peaks) + TINY) / weights.clip(weights.mean() / 10 + TINY))


class _Rewrite:
    """A graph's nodes by their first output, in running order, and its constants."""

    def __init__(self, graph: Graph) -> None:
        self.nodes: dict[str, NodeProto] = {}
        self.constants = dict(graph.constants)

    def constant(self, name: str, value: np.ndarray | np.generic) -> str:
        self.constants[name] = np.asarray(value)
        return name

    def add(self, kind: str, inputs: list[str], output: str, domain: str = "") -> str:
        self.nodes[output] = helper.make_node(kind, inputs, [output], domain=domain)
        return output

    def round_input(self, x: str, values: str, step: float, zero: int) -> None:
        grid = self.constant(f"{x}.step", np.float32(step)), self.constant(f"{x}.zero", np.uint8(zero))
        self.add("QuantizeLinear", [values, *grid], f"{x}.int8")

    def multiply(self, x: str, weights: np.ndarray, steps: np.ndarray, output: str, *bias: str) -> str:
        matrix = self.constant(f"{output}.weights", weights), self.constant(f"{output}.steps", steps)
        inputs = [f"{x}.int8", matrix[0], f"{x}.step", matrix[1], f"{x}.zero", *(("", *bias) if bias else ())]
        return self.add("MatMulIntegerToFloat", inputs, output, CONTRIB)

    def with_fixed_scale(self, x: str, readers: list[Product], sample: np.ndarray) -> None:
        smoothing, mean = _smoothing(sample, readers), sample.mean(0)
        smooth = sample / smoothing * HEADROOM
        low, high = float(smooth.min(initial=0)), float(smooth.max(initial=TINY))
        values = self.add("Mul", [x, self.constant(f"{x}.smoothing", 1 / smoothing)], f"{x}.smooth")
        self.round_input(x, values, (high - low) / 255, round(-low / (high - low) * 255))
        for _, matrix, bias, output in readers:
            weights, steps = _rounded(matrix * smoothing[:, None])
            rounding = mean @ matrix - (mean / smoothing) @ weights * steps  # what it takes from the usual input
            self.multiply(x, weights, steps, output, self.constant(f"{output}.bias", bias + rounding))

    def with_scale_for_each_token(self, x: str, readers: list[Product]) -> None:
        if x in self.nodes and self.nodes[x].op_type == "Gelu":
            # The quicker form is off by less than a tenth of a step.
            self.nodes[x] = helper.make_node("Gelu", self.nodes[x].input, [x], approximate="tanh")
            magnitudes, (zero, least) = x, AFTER_GELU
        else:
            magnitudes, (zero, least) = self.add("Abs", [x], f"{x}.abs"), SIGNED
        largest = self.add("ReduceMax", [magnitudes, self.constant("int8.axis", np.array([-1]))], f"{x}.max")
        peak = self.add("Max", [largest, self.constant(f"{x}.least", np.float32(least))], f"{x}.peak")
        self.round_input(x, self.add("Div", [x, peak], f"{x}.unit"), 1 / (255 - zero), zero)
        for _, matrix, bias, output in readers:
            unit = self.multiply(x, *_rounded(matrix), f"{output}.product")
            scaled = self.add("Mul", [unit, peak], f"{output}.scaled" if bias.any() else output)
            if bias.any():
                self.add("Add", [scaled, self.constant(f"{output}.bias", bias)], output)


def quantised(graph: Graph, chosen: Collection[Product], samples: Mapping[str, np.ndarray]) -> Graph:
    """The graph with the `chosen` products in int8.

    Args:
        graph: in float32.
        chosen: some of its `products`.
        samples: (tokens, channels) of real values, for the inputs that are to have a fixed scale, which is quicker.
    """
    rewrite, inputs = _Rewrite(graph), {product.output: product.input for product in chosen}
    readers = defaultdict(list)  # query, key and value share their input
    for product in chosen:
        readers[product.input].append(product)
    for node in graph.nodes:
        if (x := inputs.get(node.output[0])) is None:
            rewrite.nodes[node.output[0]] = node
        elif x in readers and x in samples:
            rewrite.with_fixed_scale(x, readers.pop(x), samples[x])
        elif x in readers:
            rewrite.with_scale_for_each_token(x, readers.pop(x))
    rewritten = replace(graph, nodes=list(rewrite.nodes.values()), constants=rewrite.constants)
    return rewritten.up_to(value.name for value in graph.outputs)
