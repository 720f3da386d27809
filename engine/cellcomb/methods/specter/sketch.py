"""Selective sampling: a sketch with about as many cells from each cluster of each member, so rare types stay in."""

import math

import numpy as np

from cellcomb.arrays import Array
from cellcomb.context import Context
from cellcomb.progress import Stage

FEW_FREE_CELLS = 100


def sketch_size(cells: int, clusters: int) -> int:
    return min(math.ceil(clusters * math.sqrt(cells)), cells)


def selective_sample(votes: Array, size: int, rng: np.random.Generator, context: Context) -> Array:
    """Sorted cells. `votes` is members by cells."""
    members, cells = votes.shape
    if size >= cells:
        return np.arange(cells)
    labels, every_member = int(votes.max()) + 1, np.arange(members)
    free = np.stack([np.bincount(row, minlength=labels) for row in votes])
    taken, count = np.zeros(cells, bool), 0
    while count < size:
        context.report(Stage("Sketching cells", count, size))
        for member, cluster in np.argwhere(free).tolist():
            if count < size and free[member, cluster]:
                cell = _free_cell(votes[member], cluster, taken, int(free[member, cluster]), rng)
                taken[cell] = True
                free[every_member, votes[:, cell]] -= 1
                count += 1
    return np.flatnonzero(taken)


def _free_cell(labels: Array, cluster: int, taken: Array, free: int, rng: np.random.Generator) -> int:
    """By trial where that is quicker than a search, since lists of every cluster's cells would be large."""
    if free < FEW_FREE_CELLS:
        cells = np.flatnonzero(labels == cluster)
        return int(cells[~taken[cells]][rng.integers(free)])
    while True:
        tried = rng.integers(len(labels), size=2 * len(labels) // free)
        if len(hits := tried[(labels[tried] == cluster) & ~taken[tried]]):
            return int(hits[0])
