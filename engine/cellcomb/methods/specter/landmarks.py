"""Each cell's nearest few of some reference points."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from cellcomb.arrays import Array, kernel, simd_kernel

DISTANCES_AT_ONCE = 1 << 17
FEWEST_ROWS_AT_ONCE = 64
GROUP = 16
WORD = 64
"""Rows are padded to a multiple of this, since the odd end of a vector loop takes as long as all the rest."""
NEVER_NEAREST = np.iinfo(np.int32).max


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


@kernel
def _select(cells: Array, products: Array, norms: Array, found: Array, distances: Array) -> None:
    """Finds a bound that just the nearest fall under. Counting is done in vector lanes, where a heap would branch."""
    bits = np.full((GROUP, -(-len(norms) // WORD) * WORD), NEVER_NEAREST, np.int32)
    rows, limits = bits.view(np.float32), np.empty((3, GROUP), np.int64)
    for first in range(0, len(cells), GROUP):
        group = slice(first, first + GROUP)
        _measure(cells[group], products[group], norms, rows)
        _bisect(bits[: len(cells[group])], found.shape[1], limits[0], limits[1], limits[2])
        _gather(bits, limits[0], limits[2], found[group], distances[group].view(np.int32))


@simd_kernel
def _measure(cells: Array, products: Array, norms: Array, rows: Array) -> None:
    for cell in range(len(cells)):
        own = np.float32(0)
        for feature in range(cells.shape[1]):
            own += cells[cell, feature] * cells[cell, feature]
        for landmark in range(len(norms)):
            rows[cell, landmark] = abs(own + norms[landmark] + products[cell, landmark])


@kernel
def _bisect(bits: Array, count: int, low: Array, high: Array, under_low: Array) -> None:
    """Leaves in `low` a bound for each cell with `count` values under it, or fewer if the rest tie at the bound.

    Floats that are not negative sort as their bits do, so bisecting the bits always ends. Cells take their steps in
    turn, so that the processor can overlap them.
    """
    waiting, left = np.empty(len(bits), np.uint32), len(bits)
    for cell in range(len(bits)):
        least, most = bits[cell, 0], bits[cell, 0]
        for place in range(bits.shape[1]):
            value = bits[cell, place]
            least, most = min(least, value), max(most, np.int32(0) if value == NEVER_NEAREST else value)
        low[cell], high[cell], under_low[cell], waiting[cell] = least, most + 2, 0, cell
    while left:
        turns, left = left, 0
        for turn in range(turns):
            own = waiting[turn]
            middle, under = np.int32((low[own] + high[own]) >> 1), np.int32(0)
            for place in range(bits.shape[1]):
                under = np.int32(under + (bits[own, place] < middle))
            fits = under <= count  # Products with it stand for branches that could not be predicted.
            low[own] += fits * (middle - low[own])
            high[own] = middle + fits * (high[own] - middle)
            under_low[own] += fits * (under - under_low[own])
            waiting[left] = own
            left += (under != count) & (high[own] - low[own] > 1)


@kernel
def _gather(bits: Array, bounds: Array, under: Array, found: Array, distances: Array) -> None:
    """Takes the values under each cell's bound, and as many at it as are still needed."""
    for cell in range(len(found)):
        bound, ties, taken = bounds[cell], found.shape[1] - under[cell], 0
        limit = np.int32(bound + (ties > 0))
        for word in range(bits.shape[1] // WORD):
            start, mask = np.uint64(word * WORD), np.uint64(0)
            for place in range(np.uint64(min(WORD, bits.shape[1]))):
                mask |= np.uint64(bits[cell, start + place] < limit) << place
            while mask:
                landmark = start + trailing_zeros(mask)
                mask &= mask - np.uint64(1)
                ties -= bits[cell, landmark] == bound
                if bits[cell, landmark] < bound or ties >= 0:
                    found[cell, taken], distances[cell, taken] = landmark, bits[cell, landmark]
                    taken += 1
