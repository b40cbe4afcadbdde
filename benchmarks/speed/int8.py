"""Int8 encoders with no scorer, as a bound on what a detector can reach."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from hf_selfood import OODDetector
from hf_selfood.backends.onnx.backend import OnnxBackend
from hf_selfood.backends.onnx.runner import Runner, thread_count

BATCH_SIZES = (8, 32)


def _runtimes_own(model: Any) -> Runner:
    """The plain classifier after ONNX Runtime's BERT fusions and its dynamic quantisation."""
    # Imported after `runner`, which turns the runtime's telemetry off.
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    ids, names = torch.ones(2, 8, dtype=torch.int64), ["input_ids", "attention_mask"]
    with tempfile.TemporaryDirectory() as folder:
        path, axes = Path(folder, "model.onnx"), {name: {0: "rows", 1: "tokens"} for name in names}
        how: dict[str, Any] = {"input_names": names, "output_names": ["logits"], "dynamic_axes": axes, "dynamo": False}
        torch.onnx.export(model, (ids, ids.tril(5)), path, **how)
        optimize_model(str(path)).save_model_to_file(str(path))
        quantize_dynamic(path, path, extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT})
        return Runner(path.read_bytes())


def _without_scorer(runner: Runner) -> Runner:
    graph = onnx.utils.Extractor(onnx.load_from_string(runner.graph)).extract_model(runner.inputs, ["probabilities"])
    return Runner(graph.SerializeToString(), runner.tables)


def encoders(detector: OODDetector, model: Any) -> dict[str, Callable[[list[str]], object]]:
    """Each takes texts. `model` is the detector's classifier in float32, and is only traced."""
    backend = detector.backend
    assert isinstance(backend, OnnxBackend)
    theirs, ours, pad = _runtimes_own(model), _without_scorer(backend.runner), backend.tokenizer.settings.pad_token

    def by_equal_length(runner: Runner, output: str, texts: list[str]) -> object:
        return runner.run(backend.tokenise(texts).tokens, [output], pad)

    def padded(size: int, texts: list[str]) -> object:
        rows = backend.tokenise(texts)
        batches = np.split(rows.lengths.argsort(), range(size, len(texts), size))
        return [
            theirs.run_batch([rows.tokens[row] for row in batch], ["logits"], pad, thread_count()) for batch in batches
        ]

    return {
        "int8 classifier alone, our graph": partial(by_equal_length, ours, "probabilities"),
        "int8 classifier alone, ONNX Runtime's": partial(by_equal_length, theirs, "logits"),
        **{f"int8 classifier alone, ONNX Runtime's, batch {size}": partial(padded, size) for size in BATCH_SIZES},
    }
