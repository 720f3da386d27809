"""Distances to centroids and sums by cluster, for dense and sparse blocks alike."""

from dataclasses import replace

import numpy as np

from cellcomb.arrays import Array, kernel, simd_kernel
from cellcomb.context import Context
from cellcomb.matrix.source import Block
from cellcomb.progress import Stage, ignore

LANES = 128
"""Cells that are measured side by side. With one cell in each vector lane, few features are as quick as many."""
FEATURES_AT_ONCE = 64
LONG_ROW = 256
PRODUCTS_PER_TASK = 1 << 25
STAGE = "Moving centroids"


def nearest(block: Block, centroids: Array, context: Context | None = None) -> tuple[Array, Array]:
    """Each row's nearest centroid (the first, in a tie) and its squared distance. With a context, on its threads."""
    rows = block.shape[0]
    labels, distances = np.empty(rows, np.int32), np.empty(rows, np.float32)
    size = max(LANES, PRODUCTS_PER_TASK * rows // max(block.size * len(centroids), 1)) if context else max(rows, 1)

    def measure(start: int) -> None:
        part = slice(start, start + size)
        if isinstance(block, np.ndarray):
            _dense_nearest(block[part], centroids, labels[part], distances[part])
        else:
            indptr = block.indptr[start : start + size + 1]
            _sparse_nearest(block.data, block.indices, indptr, columns, norms, labels[part], distances[part])

    columns, norms = (centroids, centroids) if isinstance(block, np.ndarray) else _by_feature(centroids)
    if context and size < rows:
        for _ in replace(context, report=ignore).map(measure, range(0, rows, size), STAGE):
            context.report(Stage(STAGE))  # With no total, or a progress bar would fill at every iteration.
    else:
        measure(0)
    return labels, distances


def squared_distances(block: Block, centroids: Array) -> Array:
    """Centroids by rows."""
    distances = np.empty((len(centroids), block.shape[0]), np.float32)
    if isinstance(block, np.ndarray):
        _dense_distances(block, centroids, distances)
    else:
        _sparse_distances(block.data, block.indices, block.indptr, *_by_feature(centroids), distances)
    return distances


def move_rows(block: Block, old: Array, new: Array, sums: Array, counts: Array) -> None:
    """Take each row out of the sums of its old cluster, unless that is -1, and add it to those of its new one."""
    if isinstance(block, np.ndarray):
        _dense_move(block, old, new, sums, counts)
    else:
        _sparse_move(block.data, block.indices, block.indptr, old, new, sums, counts)


def _by_feature(centroids: Array) -> tuple[Array, Array]:
    """Groups by features by four centroids, whose sums fit in registers; and squared norms."""
    groups = np.pad(centroids, ((0, -len(centroids) % 4), (0, 0))).reshape(-1, 4, centroids.shape[1])
    norms = np.square(centroids, dtype=np.float64).sum(axis=1)
    return np.ascontiguousarray(groups.transpose(0, 2, 1), np.float64), norms


@simd_kernel
def _measure_long_rows(values: Array, centroids: Array, out: Array) -> None:
    for row in range(len(values)):
        for centroid in range(len(centroids)):
            total = np.float32(0)
            for feature in range(values.shape[1]):
                difference = values[row, feature] - centroids[centroid, feature]
                total += difference * difference
            out[centroid, row] = total


@simd_kernel
def _measure_lanes(values: Array, centroids: Array, tile: Array, out: Array) -> None:
    """Sums squared differences, since |x|² - 2xc + |c|² loses every digit on data far from the origin."""
    lanes, width = values.shape
    if width >= LONG_ROW:
        _measure_long_rows(values, centroids, out)
        return
    for centroid in range(len(centroids)):
        for lane in range(lanes):
            out[centroid, lane] = 0
    for first in range(0, width, FEATURES_AT_ONCE):
        features = min(FEATURES_AT_ONCE, width - first)
        for lane in range(lanes):
            row = values[lane, first:]
            for feature in range(features):
                tile[feature, lane] = row[feature]
        for centroid in range(len(centroids)):
            centre, total = centroids[centroid, first:], out[centroid]
            for group in range(features // 4):
                at = 4 * group
                w, x, y, z = centre[at], centre[at + 1], centre[at + 2], centre[at + 3]
                for lane in range(lanes):
                    a, b = tile[at, lane] - w, tile[at + 1, lane] - x
                    c, d = tile[at + 2, lane] - y, tile[at + 3, lane] - z
                    total[lane] += a * a + b * b + c * c + d * d
            for feature in range(features - features % 4, features):
                w = centre[feature]
                for lane in range(lanes):
                    a = tile[feature, lane] - w
                    total[lane] += a * a


@kernel
def _dense_nearest(values: Array, centroids: Array, labels: Array, distances: Array) -> None:
    tile, out = np.empty((FEATURES_AT_ONCE, LANES), np.float32), np.empty((len(centroids), LANES), np.float32)
    for start in range(0, len(values), LANES):
        _measure_lanes(values[start : start + LANES], centroids, tile, out)
        chosen, least = labels[start : start + LANES], distances[start : start + LANES]
        for lane in range(len(least)):
            chosen[lane], least[lane] = 0, out[0, lane]
        for centroid in range(1, len(centroids)):
            for lane in range(len(least)):
                chosen[lane] = centroid if out[centroid, lane] < least[lane] else chosen[lane]
                least[lane] = min(least[lane], out[centroid, lane])


@kernel
def _dense_distances(values: Array, centroids: Array, distances: Array) -> None:
    tile, out = np.empty((FEATURES_AT_ONCE, LANES), np.float32), np.empty((len(centroids), LANES), np.float32)
    for start in range(0, len(values), LANES):
        _measure_lanes(values[start : start + LANES], centroids, tile, out)
        for centroid in range(len(centroids)):
            target = distances[centroid, start : start + LANES]
            for lane in range(len(target)):
                target[lane] = out[centroid, lane]


@kernel
def _measure_sparse_row(data: Array, indices: Array, columns: Array, norms: Array, out: Array) -> None:
    own = 0.0
    for entry in range(len(data)):
        own += np.float64(data[entry]) ** 2
    for group in range(len(columns)):
        a = b = c = d = 0.0
        for entry in range(len(data)):
            value, feature = np.float64(data[entry]), np.uint32(indices[entry])
            a, b = a + value * columns[group, feature, 0], b + value * columns[group, feature, 1]
            c, d = c + value * columns[group, feature, 2], d + value * columns[group, feature, 3]
        for centroid in range(4 * group, min(4 * group + 4, len(out))):
            distance = own + norms[centroid] - 2 * (a, b, c, d)[centroid % 4]
            out[centroid] = 0 if distance < 1e-12 * own else distance  # Rounding is all that is left of an equal row.


@kernel
def _sparse_nearest(
    data: Array, indices: Array, indptr: Array, columns: Array, norms: Array, labels: Array, distances: Array
) -> None:
    out = np.empty(len(norms))
    for row in range(len(labels)):
        first, stop, best = indptr[row], indptr[row + 1], 0
        _measure_sparse_row(data[first:stop], indices[first:stop], columns, norms, out)
        for centroid in range(len(out)):
            best = centroid if out[centroid] < out[best] else best
        labels[row], distances[row] = best, out[best]


@kernel
def _sparse_distances(
    data: Array, indices: Array, indptr: Array, columns: Array, norms: Array, distances: Array
) -> None:
    out = np.empty(len(norms))
    for row in range(len(indptr) - 1):
        first, stop = indptr[row], indptr[row + 1]
        _measure_sparse_row(data[first:stop], indices[first:stop], columns, norms, out)
        for centroid in range(len(out)):
            distances[centroid, row] = out[centroid]


@kernel
def _dense_move(values: Array, old: Array, new: Array, sums: Array, counts: Array) -> None:
    for row in range(len(values)):
        if old[row] != new[row]:
            for label, sign in ((old[row], -1), (new[row], 1)):
                if label >= 0:
                    counts[label] += sign
                    for feature in range(values.shape[1]):
                        sums[label, feature] += sign * np.float64(values[row, feature])


@kernel
def _sparse_move(
    data: Array, indices: Array, indptr: Array, old: Array, new: Array, sums: Array, counts: Array
) -> None:
    for row in range(len(old)):
        if old[row] != new[row]:
            for label, sign in ((old[row], -1), (new[row], 1)):
                if label >= 0:
                    counts[label] += sign
                    for entry in range(indptr[row], indptr[row + 1]):
                        sums[label, indices[entry]] += sign * np.float64(data[entry])
