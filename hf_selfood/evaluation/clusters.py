"""Grouping texts, and naming the groups."""

import math
import re
from collections import Counter
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

MAX_CLUSTERS, ROUNDS, RESTARTS, WORDS = 20, 20, 5, 4


def cluster(vectors: Tensor) -> list[list[int]]:
    """Seeded spherical k-means. The tightest group comes first, and in each its most central row."""
    points = F.normalize(vectors.float().cpu(), dim=1)
    count = min(max(round(math.sqrt(len(points) / 4)), 1), MAX_CLUSTERS)
    generator = torch.Generator().manual_seed(0)

    def attempt() -> tuple[Tensor, Tensor]:
        centres = points[torch.randint(len(points), (1,), generator=generator)]
        while len(centres) < count:
            gaps = (1 - (points @ centres.T).amax(1)).clamp_min(1e-9)
            centres = torch.cat([centres, points[torch.multinomial(gaps**2, 1, generator=generator)]])
        for _ in range(ROUNDS):
            centres = F.normalize(torch.zeros_like(centres).index_add(0, (points @ centres.T).argmax(1), points), dim=1)
        return (points @ centres.T).max(1)

    similarity, assigned = max((attempt() for _ in range(RESTARTS)), key=lambda found: float(found[0].sum()))
    order = similarity.argsort(descending=True)
    groups = [order[assigned[order] == group] for group in assigned.unique()]
    groups.sort(key=lambda rows: -float(similarity[rows].sum()) / (len(rows) + 2))  # a group of one is not tight
    return [rows.tolist() for rows in groups]


def typical_words(texts: Sequence[str], groups: Sequence[Sequence[int]]) -> list[list[str]]:
    """For each group, the words that many of its texts use and few others do."""
    words = [dict.fromkeys(re.findall(r"[^\W\d_]{3,}", text.casefold())) for text in texts]
    overall = Counter(word for found in words for word in found)
    counts = (Counter(word for row in rows for word in words[row]) for rows in groups)
    return [
        [word for _, word in sorted((-(n**2) / overall[w], w) for w, n in count.items())[:WORDS]] for count in counts
    ]
