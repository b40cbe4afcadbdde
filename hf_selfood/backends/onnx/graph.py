"""An ONNX graph in a form that is cheap to cut, join and rewrite."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import onnx
from onnx import NodeProto, ValueInfoProto, helper, numpy_helper

OPSET, IR_VERSION = 20, 9
CONTRIB = "com.microsoft"
"""The domain of onnxruntime's own operators."""


def names_read(nodes: Iterable[NodeProto]) -> Iterator[str]:
    """The values that the nodes read, also inside their branches and loops."""
    for node in nodes:
        yield from node.input
        for attribute in node.attribute:
            yield from names_read(attribute.g.node)


@dataclass(frozen=True)
class Graph:
    """Nodes in running order. The constants stay NumPy arrays, so that variants of a graph share them."""

    nodes: list[NodeProto]
    constants: dict[str, np.ndarray]
    inputs: list[ValueInfoProto]
    outputs: list[ValueInfoProto]
    metadata: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, model: onnx.ModelProto, known: Mapping[str, np.ndarray]) -> Self:
        """`model`, with its `known` inputs made constants, and the reshaping of constants done once for all."""
        graph, nodes = model.graph, []
        constants = {**known, **{tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}}
        for node in graph.node:
            if node.op_type == "Constant":
                constants[node.output[0]] = numpy_helper.to_array(node.attribute[0].t)
            elif node.op_type == "Identity" and node.input[0] in constants:  # the exporter keeps equal weights once
                constants[node.output[0]] = constants[node.input[0]]
            elif node.op_type == "Unsqueeze" and all(name in constants for name in node.input):
                constants[node.output[0]] = np.expand_dims(constants[node.input[0]], tuple(constants[node.input[1]]))
            elif node.op_type == "Transpose" and node.input[0] in constants and node.attribute:
                constants[node.output[0]] = constants[node.input[0]].transpose(list(node.attribute[0].ints))
            else:
                nodes.append(node)
        inputs = [value for value in graph.input if value.name not in constants]
        return cls(
            nodes, constants, inputs, list(graph.output), {item.key: item.value for item in model.metadata_props}
        )

    def then(self, other: "Graph") -> Self:
        """This graph feeding `other`, by the names of their outputs and inputs. It has the outputs of both."""
        given = {value.name for value in (*self.inputs, *self.outputs)}
        return replace(
            self,
            nodes=self.nodes + other.nodes,
            constants=self.constants | other.constants,
            inputs=self.inputs + [value for value in other.inputs if value.name not in given],
            outputs=self.outputs + other.outputs,
        )

    def up_to(self, outputs: Iterable[str]) -> Self:
        """The part that makes these of the outputs."""
        values = {value.name: value for value in self.outputs}
        kept = [values[name] for name in outputs]
        needed, nodes = {value.name for value in kept}, []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                nodes.append(node)
                needed.update(filter(None, names_read([node])))
        return replace(self, nodes=nodes[::-1], outputs=kept)

    def to_bytes(self) -> bytes:
        """The content of an ONNX file."""
        read = {*names_read(self.nodes), *(value.name for value in self.outputs)}
        domains = sorted({node.domain for node in self.nodes} - {""})
        model = helper.make_model(
            helper.make_graph(self.nodes, "detector", self.inputs, self.outputs),
            opset_imports=[helper.make_opsetid("", OPSET), *(helper.make_opsetid(name, 1) for name in domains)],
            ir_version=IR_VERSION,
        )
        model.graph.initializer.extend(
            numpy_helper.from_array(value, name) for name, value in self.constants.items() if name in read
        )
        helper.set_model_props(model, self.metadata)
        return model.SerializeToString()
