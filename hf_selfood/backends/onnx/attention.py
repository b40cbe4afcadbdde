"""Attention as one operator. For a single short text, starting an operator costs more than most of them compute."""

from dataclasses import replace

import numpy as np
from onnx import NodeProto, helper

from .graph import CONTRIB, Graph

BY_HEAD, BY_HEAD_TRANSPOSED = [0, 2, 1, 3], [0, 2, 3, 1]


def _fused(last: NodeProto, makers: dict[str, NodeProto], constants: dict[str, np.ndarray]) -> NodeProto:
    """The operator for the attention that ends in `last`. Raises `LookupError` if no such thing ends there."""

    def maker(name: str, kind: str, permutation: list[int] | None = None) -> NodeProto:
        node = makers[name]
        if node.op_type != kind or (permutation and list(node.attribute[0].ints) != permutation):
            raise LookupError(name)
        return node

    def split_into_heads(name: str, permutation: list[int]) -> NodeProto:
        return maker(maker(name, "Transpose", permutation).input[0], "Reshape")

    mixed = maker(maker(maker(last.output[0], "Reshape").input[0], "Transpose", BY_HEAD).input[0], "MatMul")
    scaled = maker(maker(mixed.input[0], "Softmax").input[0], "Mul")
    similarities = maker(scaled.input[0], "MatMul")
    query, value = (split_into_heads(name, BY_HEAD) for name in (similarities.input[0], mixed.input[1]))
    key = split_into_heads(similarities.input[1], BY_HEAD_TRANSPOSED)
    head_size = constants[maker(query.input[1], "Concat").input[-1]].item()
    width = constants[maker(query.input[0], "Add").input[0]].size  # of the query's bias
    return helper.make_node(
        "MultiHeadAttention",
        [node.input[0] for node in (query, key, value)],
        last.output,
        domain=CONTRIB,
        num_heads=width // head_size,
        scale=constants[scaled.input[1]].item(),
    )


def with_fused_attention(graph: Graph) -> Graph:
    """The graph with each attention of BERT's kind fused: those with no mask, position bias or rotation."""
    makers, nodes = {name: node for node in graph.nodes for name in node.output}, []
    for node in graph.nodes:
        try:
            nodes.append(_fused(node, makers, graph.constants))
        except LookupError:
            nodes.append(node)
    return replace(graph, nodes=nodes).up_to(value.name for value in graph.outputs)
