"""One member of the ensemble: spectral clustering through landmarks (Chen and Cai 2011).

A member is fitted on a bounded sample, and then labels every cell a block at a time, so it holds no array of all cells.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cellcomb.arrays import Array, kernel, simd_kernel
from cellcomb.methods.kmeans.descent import RunningMeans, batch_steps, descend
from cellcomb.methods.kmeans.kernels import nearest
from cellcomb.methods.kmeans.seeding import greedy_plus_plus, random_cells
from cellcomb.methods.specter.landmarks import Landmarks

FITTED_CELLS = 20_000
CELLS_PER_BLOCK = 4096
CELLS_PER_LANDMARK = 10
LARGE_DATA = 6000
LANDMARK_ITERATIONS, SPECTRAL_ITERATIONS = 5, 20
LEAST_EIGENVALUE = 1e-6
VECTOR = 16
"""Rows are padded to a multiple of this, which keeps the loops over them in vector lanes."""


@dataclass(frozen=True)
class Design:
    """What differs between members."""

    clusters: int
    landmarks: int
    neighbours: int
    gamma: float
    vectors: int

    @classmethod
    def drawn(cls, cells: int, clusters: int, gammas: tuple[float, float], rng: np.random.Generator) -> "Design":
        landmarks, neighbours = (
            (300, clusters - 3) if cells > LARGE_DATA else (min(20 * clusters, cells // 5), clusters)
        )
        return cls(
            clusters=clusters,
            landmarks=min(max(round(landmarks * rng.uniform(0.8, 1.2)), 3 * clusters), cells),
            neighbours=max(round(neighbours * rng.uniform(0.8, 1.3)), 5),
            gamma=float(np.exp(rng.uniform(*np.log(sorted(gammas))))),
            vectors=clusters + int(rng.integers(2)),
        )


def member_labels(points: Array, design: Design, rng: np.random.Generator, alive: Callable[[], None]) -> Array:
    """A uint8 label for each cell."""
    rows = rng.choice(len(points), min(len(points), FITTED_CELLS), replace=False)
    sample = points[rows]
    landmarks = _landmarks(sample[: CELLS_PER_LANDMARK * design.landmarks], design.landmarks, rng, alive)
    neighbours = min(design.neighbours, len(landmarks))
    found, distances = landmarks.nearest(sample, neighbours)
    sigma = max(design.gamma * float(distances.max(axis=1).mean(dtype=np.float64)), 1e-30)
    weights = _weights(distances, sigma)
    axes = _singular_axes(found, weights, len(landmarks), design.vectors)
    embedded = _embedded(found, weights, axes)
    start = greedy_plus_plus(embedded, design.clusters, rng, alive)
    centroids = _kmeans(embedded, start, SPECTRAL_ITERATIONS, rng, alive)
    labels = np.empty(len(points), np.uint8)
    if len(sample) == len(points):
        labels[rows] = nearest(embedded, centroids)[0]
        return labels
    for first in range(0, len(points), CELLS_PER_BLOCK):
        alive()
        block = slice(first, first + CELLS_PER_BLOCK)
        found, distances = landmarks.nearest(points[block], neighbours)
        labels[block] = nearest(_embedded(found, _weights(distances, sigma), axes), centroids)[0]
    return labels


def _landmarks(cells: Array, count: int, rng: np.random.Generator, alive: Callable[[], None]) -> Landmarks:
    centroids = _kmeans(cells, random_cells(cells, count, rng), LANDMARK_ITERATIONS, rng, alive)
    return Landmarks(np.stack(list({centroid.tobytes(): centroid for centroid in centroids}.values())))


def _kmeans(cells: Array, start: Array, iterations: int, rng: np.random.Generator, alive: Callable[[], None]) -> Array:
    steps = batch_steps(RunningMeans(start, len(cells)), cells, len(cells), rng)
    return descend(steps, iterations, 0, lambda step: alive())[0].centroids


def _weights(distances: Array, sigma: float) -> Array:
    """Relative to each cell's nearest landmark, so that those of an outlier do not all round to 0. Overwrites."""
    _to_exponents(distances, np.float32(1 / sigma))
    weights: Array = np.exp(distances, out=distances)
    return weights


def _singular_axes(found: Array, weights: Array, landmarks: int, vectors: int) -> Array:
    """The matrix that takes a cell's weights to its place on the top left singular vectors."""
    gram = np.zeros((landmarks, landmarks))
    _add_gram(found, weights, gram)
    gram += np.tril(gram, -1).T
    scale = 1 / np.sqrt(gram.sum(axis=0) + 1e-9)  # Rows of Z sum to 1, so these are the sums of its columns.
    values, axes = np.linalg.eigh(gram * scale * scale[:, None])
    top = np.flatnonzero(values > LEAST_EIGENVALUE)[::-1][:vectors]
    return np.ascontiguousarray(axes[:, top] * scale[:, None] / np.sqrt(values[top]), np.float32)


def _embedded(found: Array, weights: Array, axes: Array) -> Array:
    embedded = np.zeros((len(found), -(-axes.shape[1] // VECTOR) * VECTOR), np.float32)
    _add_products(found, weights, np.pad(axes, ((0, 0), (0, embedded.shape[1] - axes.shape[1]))), embedded)
    _to_unit_length(embedded)
    return np.ascontiguousarray(embedded[:, : axes.shape[1]])


@simd_kernel
def _to_exponents(distances: Array, inverse_sigma: np.float32) -> None:
    for cell in range(len(distances)):
        row, least = distances[cell], distances[cell, 0]
        for place in range(len(row)):
            least = min(least, row[place])
        for place in range(len(row)):
            # Subnormal weights would count for nothing, and slow the arithmetic down.
            row[place] = max((least - row[place]) * inverse_sigma, np.float32(-40))


@kernel
def _add_gram(found: Array, weights: Array, gram: Array) -> None:
    """One triangle of ZᵀZ, where Z is the weights with each row scaled to sum to 1. `found` rises along each row."""
    for cell in range(len(found)):
        total = 0.0
        for place in range(found.shape[1]):
            total += weights[cell, place]
        for first in range(found.shape[1]):
            weight, row = weights[cell, first] / total**2, gram[found[cell, first]]
            for second in range(first + 1):
                row[found[cell, second]] += weight * weights[cell, second]


@simd_kernel
def _add_products(found: Array, weights: Array, axes: Array, embedded: Array) -> None:
    """Four landmarks at a time, since the rows are short and entering a loop costs as much as running it."""
    count = found.shape[1]
    for cell in range(len(found)):
        for at in range(0, count - 3, 4):
            a, b, c, d = found[cell, at], found[cell, at + 1], found[cell, at + 2], found[cell, at + 3]
            w, x, y, z = weights[cell, at], weights[cell, at + 1], weights[cell, at + 2], weights[cell, at + 3]
            for axis in range(axes.shape[1]):
                embedded[cell, axis] += w * axes[a, axis] + x * axes[b, axis] + y * axes[c, axis] + z * axes[d, axis]
        for at in range(count - count % 4, count):
            a, w = found[cell, at], weights[cell, at]
            for axis in range(axes.shape[1]):
                embedded[cell, axis] += w * axes[a, axis]


@simd_kernel
def _to_unit_length(rows: Array) -> None:
    """As Ng, Jordan and Weiss do: a few outliers lie far out on a singular vector, and would each take a cluster.

    A part of a disconnected graph that no vector covers has only rounding error, and stays at the origin.
    """
    for row in range(len(rows)):
        total = np.float32(0)
        for column in range(rows.shape[1]):
            total += rows[row, column] * rows[row, column]
        scale = np.float32(1) / max(np.sqrt(total), np.float32(1e-6))
        for column in range(rows.shape[1]):
            rows[row, column] *= scale
