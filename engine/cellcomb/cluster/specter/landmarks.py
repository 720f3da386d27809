"""Each cell's nearest few of some reference points."""

import numpy as np

from cellcomb.arrays import Array, kernel, simd_kernel

DISTANCES_AT_ONCE = 1 << 17
FEWEST_ROWS_AT_ONCE = 64


class Landmarks:
    def __init__(self, points: Array) -> None:
        # Measuring from the landmarks' own centre keeps the digits of data that lie far from the origin.
        self.centre = points.mean(axis=0, dtype=np.float64).astype(np.float32)
        centred = points - self.centre
        self.norms = np.einsum("ij,ij->i", centred, centred)
        self.doubled = np.ascontiguousarray(-2 * centred.T)

    def __len__(self) -> int:
        return len(self.norms)

    def nearest(self, cells: Array, count: int) -> tuple[Array, Array]:
        """The rising positions and the squared distances of each cell's `count` nearest. The first wins a tie."""
        found, distances = np.empty((len(cells), count), np.uint32), np.empty((len(cells), count), np.float32)
        size = max(DISTANCES_AT_ONCE // len(self), FEWEST_ROWS_AT_ONCE)
        for start in range(0, len(cells), size):
            centred, rows = cells[start : start + size] - self.centre, slice(start, start + size)
            _select(centred, centred @ self.doubled, self.norms, found[rows], distances[rows])
        return found, distances


@simd_kernel
def _select(cells: Array, products: Array, norms: Array, found: Array, distances: Array) -> None:
    """Finds a bound that just the nearest fall under. Counting is done in vector lanes, where a heap would branch."""
    count, row = found.shape[1], np.empty(len(norms), np.float32)
    bits, chosen = row.view(np.int32), np.empty(len(norms) + 1, np.uint32)
    for cell in range(len(cells)):
        own = np.float32(0)
        for feature in range(cells.shape[1]):
            own += cells[cell, feature] * cells[cell, feature]
        for landmark in range(len(row)):
            row[landmark] = abs(own + norms[landmark] + products[cell, landmark])
        bound, under = _bound(bits, count)
        taken, ties = np.uint64(0), count - under
        if ties:
            for landmark in range(len(row)):
                chosen[taken] = landmark
                ties -= bits[landmark] == bound
                taken += np.uint64(bits[landmark] < bound or (bits[landmark] == bound and ties >= 0))
        else:
            for landmark in range(len(row)):
                chosen[taken] = landmark
                taken += np.uint64(bits[landmark] < bound)
        for place in range(count):
            found[cell, place], distances[cell, place] = chosen[place], row[chosen[place]]


@kernel
def _bound(bits: Array, count: int) -> tuple[int, int]:
    """A bound and how many values are under it: `count`, or fewer if the rest tie at the bound.

    Floats that are not negative sort as their bits do, so bisecting the bits always ends.
    """
    least, most = bits[0], bits[0]
    for place in range(len(bits)):
        least, most = min(least, bits[place]), max(most, bits[place])
    low, high, under_low = np.int64(least), np.int64(most) + 2, 0
    while high - low > 1 and under_low < count:
        middle, under = np.int32((low + high) >> 1), np.int32(0)
        for place in range(len(bits)):
            under = np.int32(under + (bits[place] < middle))
        fits = under <= count
        low, high, under_low = middle if fits else low, high if fits else middle, under if fits else under_low
    return np.int32(low), under_low  # type: ignore[return-value]
