"""One ONNX graph with encoder, scorer and threshold."""

import copy
import json
import logging
import os
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...data.examples import read_examples
from ...data.options import DataOptions
from ...decision.calibration import Calibration
from ...detector import OODDetector
from ...extras import require
from ...modeling.encoder import Encoder
from ...scorers import scorer_name
from ...text.tokens import CPU_BUDGET, Rows, length_batches
from .quantise import quantise

GRAPH = "detector.onnx"
OUTPUTS = ("closest_label", "score", "ood_score", "is_ood")
CONSTANTS = ("thresholds", "blank_score")


class Graph(torch.nn.Module):
    """The detector's own forward path and scorer. The threshold is an input until it is known."""

    def __init__(self, detector: OODDetector, names: list[str]) -> None:
        super().__init__()
        self.model, self.scorer, self.names = detector.model, detector.scorer, names
        self.encoder = Encoder(detector.model, detector.tokenizer, detector.max_length)
        self.encoder.score_head = detector.backend.as_torch().encoder.score_head
        self.special_tokens = detector.tokenizer.num_special_tokens_to_add()

    def forward(self, tokens: list[Tensor], thresholds: Tensor, blank_score: Tensor) -> tuple[Tensor, ...]:
        inputs = dict(zip(self.names, tokens, strict=True))
        features = self.encoder.forward(inputs)
        blank = inputs["attention_mask"].sum(1) <= self.special_tokens
        scores = torch.where(blank, blank_score, self.scorer.score(features))
        return features.closest, features.confidence, scores, scores > thresholds[features.closest]


def _inputs(encoder: Encoder, tokens: list[np.ndarray]) -> dict[str, Tensor]:
    inputs = encoder.pad(tokens)
    return {"attention_mask": torch.ones_like(inputs["input_ids"])} | inputs


def _constants(calibration: Calibration) -> dict[str, np.ndarray]:
    return dict(zip(CONSTANTS, (calibration.thresholds(), np.array([calibration.blank_score])), strict=True))


def _trace(detector: OODDetector) -> Any:
    texts: list[Any] = ["a", "a a a a a", "a a"]
    inputs = _inputs(
        detector.backend.as_torch().encoder, Rows.from_texts(texts, detector.tokenizer, detector.max_length).tokens
    )
    shape = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            Graph(detector, list(inputs)).eval(),
            (list(inputs.values()), *map(torch.from_numpy, _constants(detector.calibration).values())),
            input_names=[*inputs, *CONSTANTS],
            output_names=OUTPUTS,
            dynamic_shapes=([shape] * len(inputs), None, None),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    return program.model_proto


def _recalibrate(graph: Any, detector: OODDetector, source: Any) -> Calibration:
    examples = read_examples(source, DataOptions(), "validation")
    texts = examples.where(label is not None for label in examples.labels).texts
    rows = Rows.from_texts(texts, detector.tokenizer, detector.max_length)
    rows = rows.select(~rows.blank)
    session = require("onnxruntime", "onnx").InferenceSession(graph.SerializeToString())
    old, scores, closest = detector.calibration, np.empty(len(rows)), np.empty(len(rows), np.int64)
    for batch in length_batches(rows.lengths, *CPU_BUDGET):
        feed = {
            name: value.numpy()
            for name, value in _inputs(detector.backend.as_torch().encoder, rows.select(batch).tokens).items()
        }
        closest[batch], scores[batch] = session.run(["closest_label", "ood_score"], feed | _constants(old))
    return Calibration(scores, closest, old.num_labels, old.rate, old.per_class)


def export_onnx(
    detector: OODDetector, folder: str | os.PathLike[str], int8: bool = False, calibration: Any = None
) -> Path:
    """Write `detector.onnx` and a `tokenizer.json` that cuts and pads for it, and return the graph's path.

    Args:
        int8: quantise the encoder. That moves the scores, so it needs `calibration`.
        calibration: labelled in-distribution rows that were not trained on, to set the threshold again.
    """
    onnx = require("onnx", "onnx")
    require("onnxscript", "onnx")
    if int8 and calibration is None:
        raise ValueError("Int8 moves the scores, so the threshold must be set again. Pass --calibration DATA.")
    if not detector.scorer.exportable:
        raise ValueError(
            f"The scorer {scorer_name(detector.scorer)!r} has no ONNX form. Fit with another, such as auto."
        )
    if detector.backend.as_torch().encoder.device.type != "cpu":
        detector = copy.deepcopy(detector).to("cpu")
    if int8 and detector.backend.as_torch().encoder.score_head is not None:
        raise ValueError("The scores of a pure IDIL model differ only in their last digits. Export it without int8.")
    graph = _trace(detector)
    if int8:
        # The layers' matrices come first in the graph. The head and the scorer, which are cheap, stay exact.
        stacks = [part for part in detector.model.base_model.modules() if isinstance(part, torch.nn.ModuleList)]
        quantise(graph, count=len({weight for stack in stacks for weight in stack.parameters() if weight.ndim == 2}))
    for node in graph.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of this machine
    calibrated = detector.calibration if calibration is None else _recalibrate(graph, detector, calibration)
    del graph.graph.input[-len(CONSTANTS) :]
    graph.graph.initializer.extend(
        onnx.numpy_helper.from_array(value, name) for name, value in _constants(calibrated).items()
    )
    onnx.helper.set_model_props(
        graph, {"labels": json.dumps(detector.labels), "false_reject_rate": str(calibrated.rate)}
    )

    tokenizer = copy.deepcopy(detector.tokenizer.backend_tokenizer)
    tokenizer.enable_truncation(detector.max_length, direction=detector.tokenizer.truncation_side)
    tokenizer.enable_padding(pad_id=detector.tokenizer.pad_token_id, pad_token=detector.tokenizer.pad_token)
    Path(folder).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".saving-") as staged:
        onnx.save(graph, Path(staged, GRAPH))
        Path(folder, GRAPH).unlink(missing_ok=True)  # so that no old graph stands beside the new tokenizer
        tokenizer.save(str(Path(folder, "tokenizer.json")))
        return Path(staged, GRAPH).replace(Path(folder, GRAPH))
