"""The last linear layer of a classifier."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .plain import unwrapped
from .precision import host_device


class Head(NamedTuple):
    weight: Tensor
    bias: Tensor

    @classmethod
    def of(cls, layer: nn.Linear) -> "Head":
        """A copy of the layer's weights, on the device where features live."""
        bias = layer.weight.new_zeros(layer.out_features) if layer.bias is None else layer.bias
        host = host_device(layer.weight.device)
        return cls(*(tensor.detach().to(host, torch.float32, copy=True) for tensor in (layer.weight, bias)))

    def __call__(self, sentence: Tensor) -> Tensor:
        """Float64 logits: those of a pure IDIL model differ only in their last digits."""
        return F.linear(sentence.double(), self.weight.double(), self.bias.double())


def output_layer(model: nn.Module) -> nn.Linear:
    """The layer that makes the logits. Under PEFT that is the trainable copy, which is registered last."""
    plain = unwrapped(model)
    encoder = set(plain.base_model.modules()) if plain.base_model is not plain else set()
    layers = [
        layer
        for layer in plain.modules()
        if isinstance(layer, nn.Linear) and layer.out_features == plain.config.num_labels and layer not in encoder
    ]
    if not layers:
        raise ValueError(
            f"{type(plain).__name__} has no linear layer with {plain.config.num_labels} outputs. "
            "Load the model with AutoModelForSequenceClassification."
        )
    return layers[-1]
