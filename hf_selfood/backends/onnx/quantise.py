"""Int8 matrix products in an ONNX graph.

onnxruntime's own dynamic quantisation takes one scale from the whole batch, so that a text's score would depend on its
neighbours. Here each token has its own.
"""

from typing import Any

import numpy as np

from ...extras import require

# Processors without VNNI add pairs of products in 16 bits, which 8-bit weights could overflow.
WEIGHT_RANGE, INPUT_RANGE = 63, 127


def quantise(model: Any, count: int) -> None:
    """Rewrite, in place, the first `count` products with a constant matrix."""
    onnx, graph = require("onnx", "onnx"), model.graph
    matrices = {tensor.name: tensor for tensor in graph.initializer if len(tensor.dims) == 2}
    nodes: list[Any] = []
    made: set[str] = set()

    def constant(name: str, value: Any) -> str:
        if name not in made:
            made.add(name)
            graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def add(kind: str, inputs: list[str], output: str, **attributes: Any) -> str:
        if output not in made:  # query, key and value share their input
            made.add(output)
            nodes.append(onnx.helper.make_node(kind, inputs, [output], **attributes))
        return output

    step, zero = constant("int8.step", np.float32(1 / INPUT_RANGE)), constant("int8.zero", np.uint8(128))
    last, least = constant("int8.axis", [-1]), constant("int8.least", np.float32(1e-12))
    for node in graph.node:
        if not count or node.op_type not in ("MatMul", "Gemm") or node.input[1] not in matrices:
            nodes.append(node)
            continue
        count -= 1
        (x, name, *bias), result = node.input, node.output[0]
        weight = onnx.numpy_helper.to_array(matrices[name])
        weight = weight.T if any(item.name == "transB" and item.i for item in node.attribute) else weight
        scale = np.abs(weight).max(0).clip(1e-12) / WEIGHT_RANGE
        columns = constant(f"{name}.int8", np.round(weight / scale).astype(np.int8)), constant(f"{name}.scale", scale)
        peak = add("ReduceMax", [add("Abs", [x], f"{x}.abs"), last], f"{x}.max")
        peak = add("Max", [peak, least], f"{x}.peak")
        rows = add("QuantizeLinear", [add("Div", [x, peak], f"{x}.unit"), step, zero], f"{x}.int8")
        inputs = [rows, columns[0], step, columns[1], zero]
        product = add("MatMulIntegerToFloat", inputs, f"{result}.unit", domain="com.microsoft")
        scaled = add("Mul", [product, peak], f"{result}.scaled" if bias else result)
        if bias:
            add("Add", [scaled, *bias], result)
    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    for field, items in ((graph.node, nodes), (graph.initializer, kept)):
        del field[:]
        field.extend(items)
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
