"""Grouping rejected texts into candidate labels, and naming the groups.

Every setting is a count of rows or a ratio, so none depends on an encoder's scale of distances.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

CLUSTERED_ROWS = 3000  # time and memory grow with the square of this
FEWEST_MEMBERS = 4
COARSER = (1.5, 2, 3, 4)
CLEARLY_BETTER = 1.1  # a label split over two groups costs the owner less than two labels in one group


def find_groups(vectors: np.ndarray) -> list[np.ndarray]:
    """The rows of each group, the most typical first. Large, tight groups come first, and stray rows are in none.

    Args:
        vectors: (N, H) unit vectors, in random order. The first `CLUSTERED_ROWS` are clustered. Later ones, and
            those left over, go where most of their neighbours are: to a group, or to none.
    """
    if len(vectors) < 2 * FEWEST_MEMBERS:
        return []
    # scikit-learn takes a second to import, which scoring alone should not pay.
    from sklearn.neighbors import KNeighborsClassifier

    core = vectors[:CLUSTERED_ROWS]
    finest = max(round(math.sqrt(len(core)) / 5), FEWEST_MEMBERS)
    sizes = [size for factor in (1, *COARSER) if 2 * (size := round(finest * factor)) <= len(core)]
    nearest = np.argsort(-(core @ core.T), axis=1, kind="stable")[:, : sizes[-1]].copy()
    attempts = [_cluster(core, nearest[:, :size]) for size in sizes]
    assigned, fit = max(attempts[::-1], key=lambda found: found[1].sum())
    if fit.sum() <= CLEARLY_BETTER * attempts[0][1].sum():
        assigned, fit = attempts[0]
    fit = np.pad(fit.clip(0), (0, len(vectors) - len(core)))
    assigned = np.where(fit > 0, np.pad(assigned, (0, len(vectors) - len(core))), -1)
    if (strays := assigned < 0).any():
        voters = KNeighborsClassifier(2 * finest).fit(core, assigned[: len(core)])
        assigned[strays] = voters.predict(vectors[strays])
    order = np.argsort(-fit, kind="stable")
    groups = [order[assigned[order] == group] for group in np.unique(assigned[assigned >= 0])]
    return sorted((rows for rows in groups if len(rows) >= FEWEST_MEMBERS), key=lambda rows: -fit[rows].sum())


def _cluster(vectors: np.ndarray, nearest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group, or -1, and its silhouette. No group is smaller than a neighbourhood."""
    from sklearn.cluster import HDBSCAN
    from sklearn.metrics import silhouette_samples
    from sklearn.preprocessing import normalize

    # In hundreds of dimensions HDBSCAN finds few dense regions. Averaging with the neighbours makes them.
    smoothed = normalize(sum(vectors[column].astype(np.float64) for column in nearest.T))
    assigned = HDBSCAN(nearest.shape[1], min_samples=3, algorithm="brute", copy=False).fit_predict(smoothed)
    fit, grouped = np.zeros(len(vectors)), assigned >= 0
    if assigned.max() > 0:
        fit[grouped] = silhouette_samples(vectors[grouped], assigned[grouped], metric="cosine")
    return assigned, fit


def typical_words(texts: Sequence[str], groups: Sequence[np.ndarray], count: int) -> list[list[str]]:
    """For each group, the `count` words that many of its texts use and few others do."""
    words = [set(re.findall(r"[^\W\d_]{3,20}", text.casefold())) for text in texts]
    overall = Counter(word for found in words for word in found)
    rarity = {word: math.log((len(texts) + FEWEST_MEMBERS) / users) for word, users in overall.items()}
    uses = (Counter(word for row in rows for word in words[row]) for rows in groups)
    return [sorted(used, key=lambda word: (-(used[word] ** 1.5) * rarity[word], word))[:count] for used in uses]
