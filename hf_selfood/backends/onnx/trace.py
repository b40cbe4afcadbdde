"""The encoder's and the scorer's own torch code, recorded as ONNX graphs."""

import copy
import io
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from ...compat import silence_onnx_exporter, use_plain_attention
from ...modeling.encoder import Encoder
from ...modeling.features import Features
from ...modeling.head import output_layer
from ...scorers import Scorer
from ..torch import scored_columns
from .graph import OPSET, Graph

FEATURES = ("sentence", "mean", "first")
"""What the encoder's graph hands to the scorer's."""
SCORED = ("scores", "floors", "probabilities", "views")

TRACED_TOKENS = 160  # on a text that fits the window of local attention, its mask would be left out

_EXPORTER = threading.Lock()  # it keeps its state in globals


class _Function(nn.Module):
    def __init__(self, function: Callable[..., Sequence[Tensor]], modules: Mapping[str, nn.Module]) -> None:
        super().__init__()
        self.function = function
        for name, module in modules.items():
            self.add_module(name, module)

    def forward(self, *inputs: Tensor) -> Sequence[Tensor]:
        silence_onnx_exporter()
        return self.function(*inputs)


def trace(
    part: str,
    function: Callable[..., Sequence[Tensor]],
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    modules: Mapping[str, nn.Module] | None = None,
) -> Graph:
    """The graph of `function`. It holds the branches that these inputs took, so it must be tried on others.

    Args:
        part: begins every name but those of the inputs and outputs, so that graphs can be joined.
        function: tensor code.
        inputs: its arguments by name, for a few texts. The texts may vary in number, and integer tensors in length.
        outputs: names for its results.
        modules: those that it calls. Their weights become constants named `<key>.<weight>`, and are not copied.
    """
    module, file = _Function(function, modules or {}).eval(), io.BytesIO()
    axes = {name: {0: "texts"} for name in (*inputs, *outputs)}
    axes |= {name: {0: "texts", 1: "tokens"} for name, value in inputs.items() if not value.is_floating_point()}
    with _EXPORTER, torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=axes,
            opset_version=OPSET,
            export_params=False,
            do_constant_folding=False,
            dynamo=False,  # torch.export takes six times as long, which is more than a small fit
        )
    model = onnx.load_from_string(file.getvalue())
    for node in model.graph.node:
        if node.op_type == "Split" and len(node.output) == 1:  # code that works in blocks takes a graph's batch whole
            node.CopyFrom(onnx.helper.make_node("Identity", node.input[:1], node.output))
    model = onnx.compose.add_prefix(model, f"{part}/", rename_inputs=False, rename_outputs=False, inplace=True)
    return Graph.of(model, {name: weight.numpy() for name, weight in module.state_dict().items()})


def _with_plain_attention(model: PreTrainedModel) -> PreTrainedModel:
    """A copy that shares the weights. Fused attention traces to guards that cost as much as the softmax."""
    model = copy.deepcopy(model, {id(weight): weight for weight in model.parameters()})
    use_plain_attention(model.config)
    return model


def traceable(encoder: Encoder) -> Encoder:
    """A float32 twin on the CPU."""
    encoder = encoder.to("cpu")
    model, untuned = _with_plain_attention(encoder.model), encoder.untuned and _with_plain_attention(encoder.untuned)
    return Encoder(model, encoder.tokenizer, encoder.max_length, "float32", encoder.score_head, untuned)


def probe_tokens(encoder: Encoder, lengths: Sequence[int]) -> list[np.ndarray]:
    """Made-up token rows of these lengths, or of the longest that is read."""
    tokenizer, random = encoder.tokenizer, np.random.default_rng(0)
    ordinary = np.setdiff1d(np.arange(tokenizer.vocab_size), tokenizer.all_special_ids)
    blank = tokenizer([""], return_attention_mask=False)
    rows = []
    for length in lengths:
        ids = random.choice(ordinary, min(length, encoder.max_length))
        if special := blank["input_ids"][0]:
            ids[-1] = special[-1]  # some heads read the end token
        rows.append(np.stack([ids, np.zeros_like(ids)][: 1 + ("token_type_ids" in blank)]))
    return rows


def encoder_graph(encoder: Encoder, padded: bool) -> Graph:
    """Tokens in, `FEATURES` out, for a `traceable` encoder. Only for `padded` batches is there an attention mask."""
    inputs = encoder.pad(probe_tokens(encoder, (TRACED_TOKENS, 2 if padded else TRACED_TOKENS)))

    def features(*tokens: Tensor) -> list[Tensor]:
        found = encoder.forward(dict(zip(inputs, tokens, strict=True)))
        return [getattr(found, name) for name in FEATURES]

    modules = {"model": encoder.model} | ({"untuned": encoder.untuned} if encoder.untuned else {})
    return trace("encoder", features, inputs, FEATURES, modules)


def scorer_graph(encoder: Encoder, scorer: Scorer, sample: Features) -> Graph:
    """`FEATURES` in, `SCORED` out: the classifier's last layer and the scorer."""
    layer = output_layer(encoder.model)

    def scored(sentence: Tensor, mean: Tensor, first: Tensor) -> list[Tensor]:
        logits = layer(sentence)
        scoring = logits if encoder.score_head is None else encoder.score_head(sentence)
        features = Features(scoring, logits.double().softmax(1), sentence, mean, first)
        scores, floors, probabilities, views, _ = scored_columns(features, scorer)
        return [scores.double(), floors.double(), probabilities, views]

    return trace("scorer", scored, {name: getattr(sample, name) for name in FEATURES}, SCORED, {"last_layer": layer})
