"""Nearest neighbours by comparing every pair."""

from dataclasses import dataclass

import numpy as np

from cellcomb.arrays import Array
from cellcomb.context import Context
from cellcomb.graph.kernels import LANES, nearest_rows
from cellcomb.graph.vectors import Vectors

WORK_PER_TASK = 2e9
"""In multiplications: some hundredths of a second."""


@dataclass(frozen=True)
class Neighbours:
    """One row for each query, nearest first."""

    rows: Array
    squared_distances: Array
    recall: float | None = None
    """After an approximate search, the share of the true neighbours that it found for a sample of the queries."""

    @classmethod
    def unfound(cls, queries: int, count: int) -> "Neighbours":
        return cls(np.zeros((queries, count), np.int32), np.full((queries, count), np.inf, np.float32))


def compare(vectors: Vectors, queries: Array, among: Array, count: int) -> Neighbours:
    """On the calling thread."""
    found = Neighbours.unfound(len(queries), count)
    for start in range(0, len(queries) if count else 0, LANES):
        part = slice(start, start + LANES)
        tile = vectors.tile(queries[part])
        nearest_rows(*vectors.arrays, among, tile, queries[part], found.rows[part], found.squared_distances[part])
    np.maximum(found.squared_distances, 0, out=found.squared_distances)
    return found


def queries_per_task(vectors: Vectors, candidates: int) -> int:
    return LANES * int(np.clip(WORK_PER_TASK / (LANES * candidates * vectors.values_per_row + 1), 1, 16))


def exact_search(
    vectors: Vectors, queries: Array, among: Array, count: int, context: Context, stage: str
) -> Neighbours:
    found, size = Neighbours.unfound(len(queries), count), queries_per_task(vectors, len(among))
    parts = [slice(start, start + size) for start in range(0, len(queries), size)]
    results = context.map(lambda part: compare(vectors, queries[part], among, count), parts, stage)
    for part, result in zip(parts, results, strict=True):
        found.rows[part], found.squared_distances[part] = result.rows, result.squared_distances
    return found
