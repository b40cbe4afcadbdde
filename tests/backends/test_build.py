import logging
from dataclasses import dataclass, replace

import numpy as np
import onnx
import pytest
import torch

from hf_selfood import OODDetector
from hf_selfood.backends.onnx import build
from hf_selfood.backends.onnx.backend import OnnxBackend
from hf_selfood.backends.torch import TorchBackend
from hf_selfood.hub.manifest import FAST_GRAPH, Manifest
from hf_selfood.modeling.encoder import Encoder
from hf_selfood.modeling.head import Head, output_layer
from hf_selfood.scorers import SCORERS, Energy, Scorer
from tests import tiny
from tests.modeling import families

TEXTS = [*tiny.texts(tiny.rows(30, 2, words=(1, 20))), *tiny.strange(5), "soup " * 400, ("soup rice", "cash")]


@pytest.fixture(autouse=True)
def graphs_for_tiny_models(monkeypatch):
    monkeypatch.setattr(build, "LEAST_PARAMETERS", 0)
    monkeypatch.setattr(build, "LEAST_BANK_ROWS", 100)


def fitted(encoder, scorer, checked=False):
    rows = TorchBackend(encoder, scorer).tokenise(tiny.texts(tiny.rows(150)))
    scorer.fit(encoder.features(rows), torch.arange(150) % 3, Head.of(output_layer(encoder.model)))
    backend = TorchBackend(encoder, scorer)
    return replace(backend, check_rows=backend.tokenise(tiny.texts(tiny.rows(90, 1)))) if checked else backend


def through_a_folder(backend, folder):
    backend.save(folder, {})
    return OnnxBackend.load(folder, "saved", Manifest("", {}, [], backend.max_length, "float32", 0.05, False, {}))


def assert_same(fast, backend, texts=TEXTS):
    found, expected = fast.run(fast.tokenise(texts)), backend.run(backend.tokenise(texts))
    for name, column in vars(expected).items():
        np.testing.assert_allclose(getattr(found, name), column, rtol=2e-3, atol=2e-3, err_msg=name, strict=True)


@pytest.mark.parametrize("family", [*tiny.ARCHITECTURES, "deberta", "qwen3", "convbert"])
def test_with_no_rows_to_check_each_family_gets_a_float32_graph_that_scores_as_torch(tmp_path, family):
    backend = fitted(Encoder(*families.pair(family), 100), Energy())
    fast = through_a_folder(backend, tmp_path)
    assert fast.runner.metadata["encoder"] == "float32"
    assert_same(fast, backend, [*TEXTS, ""])
    assert (b"MultiHeadAttention" in fast.runner.graph) == (family in ("bert", "roberta", "distilbert"))


@pytest.mark.parametrize("family", ["t5", "fnet", "funnel"])
def test_a_family_that_does_not_trace_is_saved_with_one_line_of_warning(tmp_path, family, caplog, capfd):
    fitted(Encoder(*families.pair(family), 100), Energy()).save(tmp_path, {})
    assert (tmp_path / "model.safetensors").exists() and not (tmp_path / FAST_GRAPH).exists()
    assert "no fast graph" in caplog.text and capfd.readouterr().out == ""


@pytest.mark.parametrize("name", [name for name, kind in SCORERS.items() if kind.exportable])
def test_each_scorer_scores_as_in_torch(tmp_path, name):
    backend = fitted(Encoder(tiny.model(), tiny.tokenizer(), 100), SCORERS[name]())
    assert_same(through_a_folder(backend, tmp_path), backend, [*TEXTS, *["soup"] * 300])


def test_a_second_encoder_is_quantised_also_where_training_froze_the_first(tmp_path, monkeypatch):
    monkeypatch.setattr(build, "agrees", lambda *_: True)
    encoder = Encoder(tiny.model(), tiny.tokenizer(), 100, untuned=tiny.model().base_model)
    fitted(encoder, Energy(), checked=True).save(tmp_path, {})
    kinds = [node.op_type for node in onnx.load(tmp_path / FAST_GRAPH).graph.node]
    assert kinds.count("MatMulIntegerToFloat") == 24


def test_a_second_encoder_and_a_second_head_are_in_the_graph(tmp_path):
    untuned, head = tiny.model(seed=1).base_model, Head(torch.randn(3, 32), torch.randn(3))
    backend = fitted(Encoder(tiny.model(), tiny.tokenizer(), 100, "float32", head, untuned), Energy())
    fast = through_a_folder(backend, tmp_path)
    assert_same(fast, backend)
    assert {name.partition(":")[0] for name in fast.runner.tables} == {"model.safetensors", "ood_untuned.safetensors"}


def test_the_embeddings_are_stored_once_and_no_path_at_all(tmp_path):
    model = tiny.model()
    fitted(Encoder(model, tiny.tokenizer(), 100, untuned=tiny.model().base_model), Energy()).save(tmp_path, {})
    content = (tmp_path / FAST_GRAPH).read_bytes()
    assert model.get_input_embeddings().weight.detach().numpy().tobytes() not in content
    assert str(tiny.ROOT).encode() not in content and b".py" not in content
    assert model.config._attn_implementation == "sdpa"


@pytest.mark.parametrize(
    ("failures", "encoder", "bank", "int8_products"),
    [(0, "int8", "int8", 13), (1, "int8", "float32", 12), (2, "mixed", "float32", 10), (3, "float32", "float32", 0)],
)
def test_precision_rises_until_the_check_passes(tmp_path, monkeypatch, failures, encoder, bank, int8_products):
    answers = iter([False] * failures + [True])
    monkeypatch.setattr(build, "agrees", lambda *_: next(answers))
    fast = through_a_folder(fitted(Encoder(tiny.model(), tiny.tokenizer(), 100), SCORERS["knn"](), True), tmp_path)
    assert (fast.runner.metadata["encoder"], fast.runner.metadata["bank"]) == (encoder, bank)
    kinds = [node.op_type for node in onnx.load(tmp_path / FAST_GRAPH).graph.node]
    assert kinds.count("MatMulIntegerToFloat") == int8_products


@pytest.mark.parametrize("family", ["mpnet", "modernbert", "gpt2", "deberta"])
def test_int8_stays_close_to_torch_in_each_family(tmp_path, monkeypatch, family):
    monkeypatch.setattr(build, "agrees", lambda *_: True)
    backend = fitted(Encoder(*families.pair(family), 100), Energy(), checked=True)
    fast, rows = through_a_folder(backend, tmp_path), backend.tokenise(TEXTS)
    assert 1e-4 < np.abs(fast.run(rows).views - backend.run(rows).views).mean() < 1e-2


class LastDigits(Scorer):
    def score(self, features):
        return (features.sentence[:, 0].double() * 1000).float().sin().double()


def test_a_scorer_that_int8_would_scramble_stays_in_float32(tmp_path):
    fast = through_a_folder(fitted(Encoder(tiny.model(), tiny.tokenizer(), 100), LastDigits(), True), tmp_path)
    assert fast.runner.metadata["encoder"] == "float32"


@dataclass(eq=False)
class LeavesTorch(Scorer):
    def score(self, features):
        return torch.tensor(features.sentence.tolist()).double().sum(1) + 0 * features.sentence.sum()


def test_a_scorer_that_traces_wrongly_is_saved_with_no_graph(tmp_path, encoder_folder, monkeypatch, caplog):
    monkeypatch.setitem(SCORERS, "leaves_torch", LeavesTorch)
    detector = OODDetector.fit(encoder_folder, tiny.rows(90), tiny.rows(60, 1), scorer="leaves_torch", device="cpu")
    with caplog.at_level(logging.WARNING):
        detector.save_pretrained(tmp_path)
    assert "no fast graph" in caplog.text and not (tmp_path / FAST_GRAPH).exists()
    assert OODDetector.from_pretrained(tmp_path, device="cpu").predict(TEXTS) == detector.predict(TEXTS)


def test_a_tokenizer_that_needs_transformers_gets_no_graph(tmp_path, caplog):
    tokenizer = tiny.tokenizer()
    tokenizer.split_special_tokens = True
    fitted(Encoder(tiny.model(), tokenizer, 100), Energy()).save(tmp_path, {})
    assert "other tokens" in caplog.text and not (tmp_path / FAST_GRAPH).exists()


def test_text_is_cut_on_the_tokenizers_own_side(tmp_path):
    tokenizer = tiny.tokenizer()
    tokenizer.truncation_side = "left"
    backend = fitted(Encoder(tiny.model(), tokenizer, 8), Energy())
    assert_same(through_a_folder(backend, tmp_path), backend)
