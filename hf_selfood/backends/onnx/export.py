"""One ONNX graph with encoder, scorer and threshold, for programs that do not have hf_selfood."""

import copy
import json
import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from ...data.examples import Source, read_examples
from ...data.options import DataOptions
from ...decision.calibration import Calibration
from ...hub.model_files import CONFIG, FAST_TOKENIZER
from ...outputs import replacing_files
from ...scorers import scorer_name
from ...text.tokens import Rows
from .graph import Graph
from .parts import Parts
from .quantise import quantised
from .runner import Runner
from .trace import trace

if TYPE_CHECKING:
    from ...detector import OODDetector

GRAPH = "detector.onnx"
OUTPUTS = ("closest_label", "score", "ood_score", "is_ood")


def _verdict_graph(calibration: Calibration, in_scope: np.ndarray, special_tokens: int) -> Graph:
    """`Calibration.thresholds` applied to a scorer's graph, with `OUTPUTS` out."""
    thresholds, allowed = torch.from_numpy(calibration.thresholds()), torch.from_numpy(in_scope).double()

    def verdict(scores: Tensor, probabilities: Tensor, attention_mask: Tensor) -> tuple[Tensor, ...]:
        offered = probabilities * allowed + (allowed - 1)
        closest, blank = offered.argmax(1), attention_mask.sum(1) <= special_tokens
        scores = torch.where(blank, torch.tensor(calibration.blank_score, dtype=torch.float64), scores)
        return closest, offered.amax(1), scores, scores > thresholds[closest]

    inputs = {
        "scores": torch.zeros(3).double(),
        "probabilities": torch.zeros(3, len(in_scope)).double(),
        "attention_mask": torch.ones(3, 7).long(),
    }
    return trace("verdict", verdict, inputs, OUTPUTS)


def _calibration_rows(detector: "OODDetector", source: Source, out_of_scope: Collection[str]) -> Rows:
    examples = read_examples(source, DataOptions().remembering(detector.info.get("columns", {})), "validation")
    texts = examples.where(label is not None and label not in out_of_scope for label in examples.labels).texts
    rows = detector.backend.tokenise(texts)
    if rows.blank.all():
        raise ValueError(f"{examples.name} has no labelled in-scope text to set the threshold with.")
    return rows.select(~rows.blank)


def _old_export(folder: Path, names: Collection[str]) -> Collection[str]:
    if (folder / CONFIG).exists():
        raise ValueError(f"{folder} holds a model, whose tokenizer the export would replace. Choose another folder.")
    return names if (folder / GRAPH).is_file() else ()


def export_onnx(
    detector: "OODDetector", folder: str | os.PathLike[str], int8: bool = False, calibration: Source | None = None
) -> Path:
    """Write `detector.onnx` and a `tokenizer.json` that cuts and pads for it, and return the graph's path.

    Args:
        detector: what to export. It is not changed.
        folder: where the two files go. An earlier export there is replaced.
        int8: quantise the encoder. That moves the scores, so it needs `calibration`.
        calibration: labelled in-distribution rows that were not trained on, to set the threshold again.
    """
    if int8 and calibration is None:
        raise ValueError("Int8 moves the scores, so the threshold must be set again. Pass --calibration DATA.")
    backend, folder = detector.backend.as_torch(), Path(folder).expanduser()
    if not backend.scorer.exportable:
        raise ValueError(
            f"The scorer {scorer_name(backend.scorer)!r} has no ONNX form. Fit with another, such as auto."
        )
    if int8 and backend.encoder.score_head is not None:
        raise ValueError("The scores of a pure IDIL model differ only in their last digits. Export it without int8.")
    out_of_scope = detector.info.get("ood_labels", [])
    in_scope = np.array([label not in out_of_scope for label in detector.labels])
    rows = None if calibration is None else _calibration_rows(detector, calibration, out_of_scope)

    parts, tokenizer = Parts(backend, padded=True), backend.encoder.tokenizer
    try:
        graph = parts.encoder_graph().then(parts.scorer_graph())
        plain_tokenizer = copy.deepcopy(tokenizer.backend_tokenizer)
    except Exception as error:  # the exporter and the runtime have many kinds
        reason = str(error).strip().partition("\n")[0]
        raise ValueError(f"This detector has no ONNX form: {reason}") from error
    calibrated = detector.bare_calibration
    if rows is not None:
        if int8:
            shuffled = rows.select(np.random.default_rng(0).permutation(len(rows)))
            graph = quantised(graph, parts.layer_products, parts.input_samples(shuffled.tokens))
        scores, probabilities = Runner(graph.to_bytes()).run(rows.tokens, ("scores", "probabilities"), parts.pad_token)
        closest = np.where(in_scope, probabilities, -1).argmax(1)
        calibrated = Calibration(scores, closest, calibrated.num_labels, calibrated.rate, calibrated.per_class)
    graph = graph.then(_verdict_graph(calibrated, in_scope, tokenizer.num_special_tokens_to_add())).up_to(OUTPUTS)
    metadata = {"labels": json.dumps(detector.labels), "false_reject_rate": str(calibrated.rate)}

    plain_tokenizer.enable_truncation(backend.max_length, direction=tokenizer.truncation_side)
    plain_tokenizer.enable_padding(pad_id=parts.pad_token, pad_token=tokenizer.pad_token)
    with replacing_files(folder, _old_export) as staged:
        (staged / GRAPH).write_bytes(replace(graph, metadata=metadata).to_bytes())
        plain_tokenizer.save(str(staged / FAST_TOKENIZER))
    return folder / GRAPH
