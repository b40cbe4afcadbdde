"""The graph that is saved with a detector, in the lowest precision that keeps its verdicts."""

import copy
import json
import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import safetensors
from onnx import TensorProto, helper

from ...data.examples import Text
from ...decision.verdicts import Scored
from ...hub.manifest import UNTUNED, WEIGHTS
from ...hub.model_files import FAST_TOKENIZER
from ...text.tokens import PlainTokenizer, TokenizerSettings
from ..torch import TorchBackend
from .agreement import agrees, trial_rows
from .backend import OUTPUTS, read_tables, table_input
from .graph import Graph
from .parts import Parts
from .quantise import Product, products, quantised
from .runner import Runner
from .trace import FEATURES

logger = logging.getLogger(__name__)

LEAST_PARAMETERS = 1_000_000
"""A smaller model gains nothing from a graph."""
MOST_PARAMETERS = 500_000_000
"""An ONNX file holds 2 GB."""
LEAST_BANK_ROWS = 2048
"""A smaller bank costs little in float32."""


def _tokenizer_settings(backend: TorchBackend, folder: Path) -> TokenizerSettings:
    """Those with which the saved tokenizer.json alone makes the back end's own tokens."""
    tokenizer = backend.encoder.tokenizer
    text = f" Où est-il ?  My card's #12, 卡 {' '.join(tokenizer.all_special_tokens[:4])}\n"
    texts: list[Text] = [text, (text, "Soup"), "", text + "a b " * backend.max_length]
    expected = backend.tokenise(texts).tokens
    settings = TokenizerSettings(
        tokenizer.truncation_side, len(expected[0]) == 2, tokenizer.pad_token_id, tokenizer.unk_token_id
    )
    found = PlainTokenizer(folder / FAST_TOKENIZER, backend.max_length, settings).rows(texts).tokens
    if not all(map(np.array_equal, found, expected)):
        raise ValueError(f"{FAST_TOKENIZER} alone makes other tokens than {type(tokenizer).__name__}")
    return settings


def _borrowing_tables(graph: Graph, folder: Path) -> Graph:
    """The graph with its embedding tables, which are most of a small model, fed from the saved weights."""
    names: dict[int, str] = {}
    for module, file in (("model", WEIGHTS), ("untuned", UNTUNED)):
        if (folder / file).is_file():
            with safetensors.safe_open(folder / file, "np") as saved:
                weights = [weight for weight in saved.keys() if f"{module}.{weight}" in graph.constants]  # noqa: SIM118
            names |= {id(graph.constants[f"{module}.{weight}"]): table_input(file, weight) for weight in weights}
    nodes, inputs = [], {}
    for node in graph.nodes:
        table = graph.constants.get(node.input[0]) if node.op_type == "Gather" else None
        if table is not None and (name := names.get(id(table))):
            inputs[name] = helper.make_tensor_value_info(name, TensorProto.FLOAT, table.shape)
            node = copy.deepcopy(node)
            node.input[0] = name
        nodes.append(node)
    return replace(graph, nodes=nodes, inputs=[*graph.inputs, *inputs.values()])


def _bank_products(scorer: Graph) -> list[Product]:
    return [product for product in products(scorer) if product.matrix.shape[1] >= LEAST_BANK_ROWS]


def _new_graph(backend: TorchBackend, folder: Path) -> bytes:
    settings, parts = _tokenizer_settings(backend, folder), Parts(backend)
    scorer = parts.scorer_graph()
    exact = _borrowing_tables(parts.encoder_graph(), folder).then(scorer)

    def content(graph: Graph, precision: str, bank_precision: str) -> bytes:
        metadata = {"tokenizer": json.dumps(settings._asdict()), "encoder": precision, "bank": bank_precision}
        return replace(graph, metadata=metadata).to_bytes()

    rows = trial_rows(backend.check_rows, backend.encoder.tokenizer.all_special_ids)
    if rows is not None and (layers := parts.layer_products):
        reference = replace(backend, sharded=False).run(rows)
        samples = parts.input_samples(rows.tokens[: len(rows) // 2])  # the other half shows what lies beyond them
        tables = read_tables(folder, (value.name for value in exact.inputs))
        steady = [product for product in layers if not product.narrows]
        trials = [("int8", layers, bank)] if (bank := _bank_products(scorer)) else []
        for precision, chosen, bank in [*trials, ("int8", layers, []), ("mixed", steady, [])]:
            graph = content(quantised(exact, chosen + bank, samples), precision, "int8" if bank else "float32")
            found = Scored(*Runner(graph, tables).run(rows.tokens, OUTPUTS, settings.pad_token))
            if agrees(found, reference, rows.labels):
                return graph
    return content(exact, "float32", "float32")


def _with_new_scorer(backend: TorchBackend, earlier_graph: bytes) -> bytes:
    earlier, scorer = Graph.of(onnx.load_from_string(earlier_graph), {}), Parts(backend).scorer_graph()
    if earlier.metadata["bank"] == "int8":
        scorer = quantised(scorer, _bank_products(scorer), {})
    return earlier.up_to(FEATURES).then(scorer).to_bytes()


def _attempt(backend: TorchBackend, build: Callable[[], bytes]) -> bytes | None:
    if not backend.scorer.exportable:
        return None
    try:
        return build()
    except Exception as error:  # the exporter and the runtime have many kinds, and no save may fail for want of speed
        reason = str(error).strip().partition("\n")[0]
        logger.warning("This detector has no fast graph, so torch will serve it on a CPU too: %s", reason)
        return None


def updated_graph(backend: TorchBackend) -> bytes | None:
    """The encoder of the back end's `earlier_graph` under its present last layer and scorer, if that can be had."""
    earlier = backend.earlier_graph
    return None if earlier is None else _attempt(backend, partial(_with_new_scorer, backend, earlier))


def fast_graph(backend: TorchBackend, folder: Path) -> bytes | None:
    """The graph for a back end whose other files are saved in `folder`, or None if torch is to serve it."""
    if backend.earlier_graph is not None:
        return updated_graph(backend)
    encoder = backend.encoder
    size = sum(model.num_parameters() for model in filter(None, [encoder.model, encoder.untuned]))
    if not (LEAST_PARAMETERS <= size <= MOST_PARAMETERS and encoder.tokenizer.is_fast):
        return None
    return _attempt(backend, partial(_new_graph, backend, folder))
