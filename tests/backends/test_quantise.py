import numpy as np
import pytest
import torch

from hf_selfood.backends.onnx.quantise import products, quantised
from hf_selfood.backends.onnx.runner import start_session
from hf_selfood.backends.onnx.trace import trace


def int8_result(function, rows, sample=None):
    graph = trace("part", lambda x: [function(x)], {"x": rows}, ["y"])
    graph = quantised(graph, products(graph), {} if sample is None else {"x": sample.numpy()})
    assert "MatMulIntegerToFloat" in {node.op_type for node in graph.nodes}
    return start_session(graph.to_bytes()).run(None, {"x": rows.numpy()})[0]


def error(function, rows, sample=None):
    exact = function(rows).numpy()
    return np.linalg.norm(int8_result(function, rows, sample) - exact) / np.linalg.norm(exact)


def test_the_largest_sums_are_exact_also_where_pairs_are_added_in_16_bits():
    matrix, rows = torch.ones(64, 16), torch.tensor([[1.0], [-1.0], [0.0]]).repeat(1, 64)
    np.testing.assert_allclose(int8_result(lambda x: x @ matrix, rows), rows @ matrix, rtol=1e-6)


def test_a_layer_after_gelu_keeps_its_bias_and_its_negative_inputs():
    torch.manual_seed(0)
    weight, bias = torch.randn(16, 64), torch.randn(16)
    rows = torch.cat([torch.randn(20, 64), -torch.rand(20, 64)])
    assert error(lambda x: torch.nn.functional.linear(torch.nn.functional.gelu(x), weight, bias), rows) < 0.02


def test_a_sample_keeps_one_huge_channel_from_taking_the_range():
    torch.manual_seed(0)
    sizes = torch.tensor([100.0] + [1.0] * 63)
    matrix, rows = torch.randn(64, 16) / sizes[:, None], torch.randn(40, 64) * sizes
    assert error(lambda x: x @ matrix, rows, torch.randn(500, 64) * sizes) < 0.06 < error(lambda x: x @ matrix, rows)


@pytest.mark.parametrize("sample", [None, torch.linspace(-4, 4, 64 * 8).reshape(8, 64)])
def test_a_linear_layer_on_tokens_keeps_its_bias(sample):
    torch.manual_seed(0)
    weight, bias = torch.randn(16, 64), 20 * torch.randn(16)
    assert error(lambda x: torch.nn.functional.linear(x, weight, bias), torch.randn(3, 5, 64), sample) < 0.02
