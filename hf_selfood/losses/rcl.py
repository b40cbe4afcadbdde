import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .base import Loss, Step

STAGES = ("find_confusions", "confused_pairs", "all_classes", "cross_entropy")


def supervised_contrastive(vectors: Tensor, labels: Tensor, temperature: float) -> Tensor:
    """Minus the mean log-probability of picking a row of the same label (Khosla et al. 2020)."""
    unit = F.normalize(vectors, dim=1)
    itself = torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    log_probabilities = (unit @ unit.T / temperature).masked_fill(itself, -1e4).log_softmax(1)
    positives = (labels[:, None] == labels) & ~itself
    return -((log_probabilities * positives).sum(1) / positives.sum(1).clamp_min(1)).mean()


class ReassignedContrastive(Loss):
    """Reassigned contrastive learning (Wu et al. 2022), as four stages of one run.

    1. Cross-entropy, while counting which class each class is most confused with.
    2. A supervised contrastive loss on batches of confused pairs, with an adversarial second view of each row.
    3. The same loss on batches of all classes.
    4. Cross-entropy.

    Stage 2 composes its batches an epoch at a time, so give the run five epochs or a multiple.

    Args:
        ends: the shares of training at which stages 1, 2 and 3 end.
        radius: the length of the adversarial step on a row's token embeddings.
    """

    needs_vectors = True
    scorer = "energy"
    per_class_thresholds = True
    confusion: Tensor

    def __init__(
        self,
        temperature: float = 0.1,
        radius: float = 1.0,
        ends: tuple[float, float, float] = (0.2, 0.4, 0.6),
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(label_smoothing)
        self.temperature, self.radius, self.ends = temperature, radius, ends

    def stage(self, progress: float) -> str:
        return STAGES[sum(progress >= end for end in self.ends)]

    def prepare(self, num_rows: int, num_labels: int, width: int) -> None:
        self.register_buffer("confusion", torch.zeros(num_labels, num_labels))

    def order(
        self, labels: np.ndarray, batch_size: int, progress: float, rng: np.random.Generator
    ) -> np.ndarray | None:
        if self.stage(progress) != "confused_pairs":
            return None
        rival = self.confusion.clone().fill_diagonal_(-1).argmax(1).tolist()
        members = [np.flatnonzero(labels == label) for label in range(len(rival))]
        batches = []
        for label in rng.choice(labels, -(-len(labels) // batch_size)):
            others = members[rival[label]] if len(members[rival[label]]) else members[label]
            for pool, size in ((members[label], batch_size - batch_size // 2), (others, batch_size // 2)):
                batches.append(rng.choice(pool, size, replace=len(pool) < size))
        return np.concatenate(batches)[: len(labels)]

    def forward(self, logits: Tensor, labels: Tensor, step: Step | None = None) -> Tensor:
        if step is None or step.vectors is None or step.adversarial is None:
            return self.cross_entropy(logits, labels)
        stage, vectors = self.stage(step.progress), step.vectors
        if stage == "find_confusions":
            self.confusion.index_add_(0, labels, logits.detach().softmax(1))
        if stage in ("find_confusions", "cross_entropy"):
            return self.cross_entropy(logits, labels)

        def contrast(first: Tensor, second: Tensor) -> Tensor:
            return supervised_contrastive(torch.cat([first, second]), labels.repeat(2), self.temperature)

        second_view = step.adversarial(lambda moved: contrast(vectors.detach(), moved), self.radius)
        return contrast(vectors, second_view) + 0 * logits.sum()  # DDP wants a gradient for every parameter
