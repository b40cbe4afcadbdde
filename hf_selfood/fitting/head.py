"""Fitting a classifier's last layer from its own inputs."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..modeling.head import Head
from ..stats.moments import Moments

SHRINKAGE = 0.5  # of the covariance that whitens the inputs, half way to none
INPUT_NORM = 10.0  # the whitened inputs' mean length, which sets how hard the unit penalty on the weights bites
ITERATIONS = 30  # of the optimiser, which bounds the work: whitened inputs need few


@torch.no_grad()
def fit_head(
    sentences: Tensor, labels: Tensor, start: Head, has_bias: bool, class_weight: Tensor | None = None
) -> Head:
    """A logistic regression, whitened within classes and drawn towards `start`.

    Args:
        sentences: (N, H) inputs of the layer.
        labels: (N,).
        start: a layer with one output for each label. Zeros fit a new one.
        has_bias: whether the model's layer has one. If not, the weights carry it.
        class_weight: (C,), of each label's rows.
    """
    inputs, moments = sentences.double(), Moments()
    moments.update(inputs[:, None], labels, len(start.bias))
    mean, whitening = inputs.mean(0), moments.whitening(SHRINKAGE)[0]
    whitening *= INPUT_NORM / ((inputs - mean) @ whitening).norm(dim=1).mean().clamp_min(1e-3)
    points, logits = F.pad((inputs - mean) @ whitening, (0, 1), value=1).float(), start(sentences).float()
    solution = points.new_zeros(len(start.bias), points.shape[1], requires_grad=True)
    optimiser = torch.optim.LBFGS([solution], max_iter=ITERATIONS, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimiser.zero_grad()
        loss = F.cross_entropy(logits + points @ solution.T, labels, class_weight)
        loss = loss + solution[:, :-1].square().sum() / len(labels)
        loss.backward()
        return loss.detach()

    optimiser.step(objective)
    weight = solution[:, :-1].double() @ whitening.T
    bias = solution[:, -1] - weight @ mean
    if not has_bias:
        # Carry the bias on the direction along which the inputs are closest to the constant 1.
        second = inputs.T @ inputs / len(inputs)
        weight += bias.outer(torch.linalg.pinv(second, rtol=1e-10, hermitian=True) @ mean)
        bias.zero_()
    return Head(start.weight + weight.float(), start.bias + bias.float())
