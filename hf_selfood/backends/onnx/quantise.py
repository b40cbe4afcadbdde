"""Int8 matrix products in an ONNX graph.

onnxruntime's own dynamic quantisation takes one scale from the whole batch, so that a text's score would depend on its
neighbours. Here each token has its own.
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
TINY = 1e-12
# The uint8 that stands for zero, and the least peak. A GELU never falls below -0.17, so few values need be negative.
SIGNED, AFTER_GELU = (128, TINY), (32, 1.2)


class Product(NamedTuple):
    """`output = input @ matrix`, for a constant float32 matrix."""

    input: str
    matrix: np.ndarray
    output: str


def products(graph: Graph) -> list[Product]:
    """Those that could be quantised."""
    found = []
    for node in graph.nodes:
        matrix = graph.constants.get(node.input[1]) if node.op_type in ("MatMul", "Gemm") else None
        if matrix is not None and matrix.ndim == 2 and matrix.dtype == np.float32:
            settings = {item.name: helper.get_attribute_value(item) for item in node.attribute}
            if settings.get("alpha", 1) == settings.get("beta", 1) == 1 and not settings.get("transA"):
                found.append(Product(node.input[0], matrix.T if settings.get("transB") else matrix, node.output[0]))
    return found


def _smoothing(sizes: np.ndarray, matrices: list[np.ndarray]) -> np.ndarray:
    """What to divide each input channel by, and multiply its weights by, so that the two are equally uneven.

    A few channels of a transformer are far larger than the rest, and would take up the range (SmoothQuant).
    """
    weights = np.sqrt(np.mean([np.square(matrix).mean(1) for matrix in matrices], 0))
    return np.sqrt((sizes + sizes.mean() / 4 + TINY) / weights.clip(weights.mean() / 10 + TINY))


def quantised(graph: Graph, chosen: Collection[Product], input_sizes: Mapping[str, np.ndarray]) -> Graph:
    """The graph with the `chosen` products in int8. `input_sizes` holds the usual size of their channels, if known."""
    nodes: dict[str, NodeProto] = {}
    constants = dict(graph.constants)

    def constant(name: str, value: np.ndarray | np.generic) -> str:
        constants[name] = np.asarray(value)
        return name

    def add(kind: str, inputs: list[str], output: str, domain: str = "") -> str:
        nodes[output] = helper.make_node(kind, inputs, [output], domain=domain)
        return output

    def add_int8_input(x: str) -> None:
        values, (origin, least) = x, AFTER_GELU if x in gelus else SIGNED
        if x in gelus:  # the quicker form is off by less than a tenth of a step
            nodes[x] = helper.make_node("Gelu", nodes[x].input, [x], approximate="tanh")
        if x in smoothing:
            values = add("Mul", [x, constant(f"{x}.smoothing", 1 / smoothing[x])], f"{x}.smooth")
        magnitudes = values if x in gelus else add("Abs", [values], f"{x}.abs")
        largest = add("ReduceMax", [magnitudes, constant("int8.axis", np.array([-1], np.int64))], f"{x}.max")
        peak = add("Max", [largest, constant(f"{x}.least", np.float32(least))], f"{x}.peak")
        grid = constant(f"{x}.step", np.float32(1 / (255 - origin))), constant(f"{x}.zero", np.uint8(origin))
        add("QuantizeLinear", [add("Div", [values, peak], f"{x}.unit"), *grid], f"{x}.int8")

    gelus = {node.output[0] for node in graph.nodes if node.op_type == "Gelu"}
    readers = defaultdict(list)  # query, key and value share their input
    for product in chosen:
        readers[product.input].append(product.matrix)
    smoothing = {x: _smoothing(input_sizes[x], readers[x]) for x in readers if x in input_sizes and x not in gelus}
    matrices = {product.output: product.matrix for product in chosen}
    for node in graph.nodes:
        if (result := node.output[0]) not in matrices:
            nodes[result] = node
            continue
        x, _, *bias = node.input
        if f"{x}.int8" not in nodes:
            add_int8_input(x)
        matrix = matrices[result] * smoothing[x][:, None] if x in smoothing else matrices[result]
        scale = np.abs(matrix).max(0).clip(TINY) / WEIGHT_RANGE
        weights = constant(f"{result}.weights", np.round(matrix / scale).astype(np.int8))
        inputs = [f"{x}.int8", weights, f"{x}.step", constant(f"{result}.scale", scale), f"{x}.zero"]
        unit = add("MatMulIntegerToFloat", inputs, f"{result}.product", CONTRIB)
        scaled = add("Mul", [unit, f"{x}.peak"], f"{result}.scaled" if bias else result)
        if bias:
            add("Add", [scaled, *bias], result)
    return replace(graph, nodes=list(nodes.values()), constants=constants)
