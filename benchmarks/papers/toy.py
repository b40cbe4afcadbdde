"""Figure 3(c): logistic regression on Gaussian blobs, from one start, under each loss."""

from typing import Any

import torch
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA

from hf_selfood.losses import LOSSES
from hf_selfood.stats.metrics import separation

EPOCHS, RATE = 300, 0.01


def run_cell() -> dict[str, Any]:
    """Five blobs of 1,000 points, the last of them OOD. The paper gives no batch size, so a step takes 256."""
    points, labels = map(torch.from_numpy, make_blobs(5000, 3, centers=5, cluster_std=2.0, random_state=0))
    inside, known, paths, found = points[labels < 4].float(), labels[labels < 4], [], {}
    for name in ("cross_entropy", "idil_released"):
        torch.manual_seed(0)
        layer, loss = torch.nn.Linear(3, 4), LOSSES[name]()
        optimiser = torch.optim.SGD(layer.parameters(), RATE)
        for _ in range(EPOCHS):
            paths.append(layer.weight.detach().flatten().clone())
            for rows in torch.randperm(len(known)).split(256):
                optimiser.zero_grad()
                loss(layer(inside[rows]), known[rows]).backward()
                optimiser.step()
        scores = 1 - layer(points.float()).detach().double().softmax(1).amax(1)
        found[name] = separation(scores[labels < 4].numpy(), scores[labels == 4].numpy())
    projected = PCA(3).fit_transform(torch.stack(paths).double().numpy()).round(4).reshape(2, EPOCHS, 3)[:, ::3]
    return {"paths": dict(zip(found, projected.tolist(), strict=True)), "metrics": found}
