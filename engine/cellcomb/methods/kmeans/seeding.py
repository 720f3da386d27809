"""Where centroids start."""

import math
from collections.abc import Callable

import numpy as np

from cellcomb.arrays import Array
from cellcomb.matrix.source import Block, as_dense
from cellcomb.methods.kmeans.kernels import squared_distances


def random_cells(block: Block, clusters: int, rng: np.random.Generator) -> Array:
    return as_dense(block[rng.choice(block.shape[0], clusters, replace=False)])


def greedy_plus_plus(block: Block, clusters: int, rng: np.random.Generator, alive: Callable[[], None]) -> Array:
    """Each new centroid is the best of a few cells drawn by squared distance (Arthur and Vassilvitskii 2007)."""
    chosen = [random_cells(block, 1, rng)[0]]
    closest = squared_distances(block, chosen[0][None])[0]
    for _ in range(1, clusters):
        alive()
        candidates = as_dense(block[draw_by_weight(closest, 2 + int(math.log(clusters)), rng)])
        outcomes = np.minimum(squared_distances(block, candidates), closest)
        best = outcomes.sum(axis=1).argmin()
        chosen.append(candidates[best])
        closest = outcomes[best]
    return np.stack(chosen)


def draw_by_weight(weights: Array, count: int, rng: np.random.Generator) -> Array:
    ends = weights.cumsum(dtype=np.float64)
    drawn: Array = np.minimum(ends.searchsorted(rng.random(count) * ends[-1], "right"), len(weights) - 1)
    return drawn
