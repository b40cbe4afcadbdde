"""The last linear layer of a classifier: finding it, and fitting it from features."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..stats.bank import BANK_SIZE, Bank
from ..stats.moments import Moments
from .plain import unwrapped
from .precision import host_device

SHRINKAGE, INPUT_NORM, PENALTY, ITERATIONS = 0.5, 10.0, 1.0, 30
START_SCALE = 16.0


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


@torch.no_grad()
def start_at_class_means(layer: nn.Linear, sentences: Tensor, labels: Tensor) -> None:
    """Point each output at its class mean. Unlike a fitted layer, this one is gentle enough to be trained on."""
    mean = sentences.mean(0)
    sums = torch.zeros_like(layer.weight, dtype=sentences.dtype).index_add(0, labels, sentences - mean)
    weight = F.normalize(sums, dim=1) * START_SCALE / sentences.norm(dim=1).mean().clamp_min(1e-6)
    if layer.bias is None:
        weight -= (weight @ mean).outer(mean) / mean.square().sum().clamp_min(1e-12)
    else:
        layer.bias.copy_(-weight @ mean)
    layer.weight.copy_(weight)


class HeadFitter:
    """Fits the last layer from its own inputs: a logistic regression on a bounded sample, whitened within classes."""

    def __init__(self, layer: nn.Linear) -> None:
        self.layer, self.bank = layer, Bank(BANK_SIZE)

    def update(self, sentence: Tensor, labels: Tensor) -> None:
        self.bank.add(sentence, labels)

    @torch.no_grad()
    def finish(self) -> None:
        inputs, labels, moments = self.bank.vectors.double(), self.bank.labels, Moments()
        moments.update(inputs[:, None], labels, self.layer.out_features)
        mean, whitening = inputs.mean(0), moments.whitening(SHRINKAGE)[0]
        whitening *= INPUT_NORM / ((inputs - mean) @ whitening).norm(dim=1).mean().clamp_min(1e-3)
        points = F.pad((inputs - mean) @ whitening, (0, 1), value=1).float()
        solution = points.new_zeros(self.layer.out_features, points.shape[1], requires_grad=True)
        optimiser = torch.optim.LBFGS([solution], max_iter=ITERATIONS, line_search_fn="strong_wolfe")

        def objective() -> Tensor:
            optimiser.zero_grad()
            loss = F.cross_entropy(points @ solution.T, labels) + PENALTY * solution[:, :-1].square().sum() / len(
                labels
            )
            loss.backward()
            return loss.detach()

        optimiser.step(objective)
        weight = solution[:, :-1].double() @ whitening.T
        bias = solution[:, -1] - weight @ mean
        if self.layer.bias is not None:
            self.layer.bias.copy_(bias)
        else:
            # Carry the bias on the direction along which the inputs are closest to the constant 1.
            second = inputs.T @ inputs / len(inputs)
            weight += bias.outer(torch.linalg.pinv(second, rtol=1e-10, hermitian=True) @ mean)
        self.layer.weight.copy_(weight)
