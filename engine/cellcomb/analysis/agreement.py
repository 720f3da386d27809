"""How far two labelings of the same cells agree. Everything follows from one contingency table.

Labels are integer codes, with -1 for a cell that has none. Scores equal scikit-learn's. Where no cell is labelled on
both sides there is nothing to score, and every score is NaN.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from cellcomb.arrays import Array
from cellcomb.errors import CellcombError

MOST_TABLE_ENTRIES = 25_000_000
TAIL_DEVIATIONS = 12
"""Overlaps further than this from their expectation are too unlikely to count in float64."""


@dataclass(frozen=True)
class Populations:
    """For each reference code that has cells, the cluster with the best F1."""

    codes: Array
    sizes: Array
    best_cluster: Array
    f1: Array
    precision: Array
    recall: Array


@dataclass(frozen=True)
class Contingency:
    counts: Array
    """`counts[i, j]` cells have code i in the first labeling, the reference, and code j in the second."""
    left_out: int
    """Cells that lack a label on either side."""

    @property
    def cells(self) -> int:
        return int(self.counts.sum())

    def scores(self) -> dict[str, float]:
        return {
            "ARI": self.ari(),
            "AMI": self.ami(),
            "NMI": self.nmi(),
            "Fowlkes-Mallows": self.fowlkes_mallows(),
            "FF1": self.ff1(),
            "HF1": self.hf1(),
        }

    def ari(self) -> float:
        both, first, second = self._pairs()
        if first == second == both:
            return 1.0 if self.cells else math.nan
        every = math.comb(self.cells, 2)
        return 2 * (both * every - first * second) / ((first + second) * every - 2 * first * second)

    def fowlkes_mallows(self) -> float:
        both, first, second = self._pairs()
        return both / math.sqrt(first * second) if both else 0.0 if self.cells else math.nan

    def nmi(self) -> float:
        """Normalised by the mean of the two entropies, which makes it the V-measure."""
        return self._information_above_chance(adjust=False)

    def ami(self) -> float:
        return self._information_above_chance(adjust=True)

    def ff1(self) -> float:
        """Each reference population's best F1, weighed by its size."""
        found = self.populations()
        return float(np.average(found.f1, weights=found.sizes)) if self.cells else math.nan

    def hf1(self) -> float:
        """The plain mean F1 of populations matched to clusters one to one. One without a match scores 0."""
        f1 = self._f1()[self.counts.any(axis=1)]
        return float(f1[_best_pairs(f1)].sum() / len(f1)) if self.cells else math.nan

    def populations(self) -> Populations:
        codes, f1 = np.flatnonzero(self.counts.any(axis=1)), self._f1()
        best = f1[codes].argmax(axis=1) if len(codes) else codes
        sizes, shared = self.counts.sum(axis=1)[codes], self.counts[codes, best]
        return Populations(codes, sizes, best, f1[codes, best], shared / self.counts.sum(axis=0)[best], shared / sizes)

    def matching(self) -> Array:
        """For each code of the second labeling, its partner in the first, or -1.

        Partners are one to one, share at least one cell, and together share as many cells as possible.
        """
        rows, columns = _best_pairs(self.counts)
        partners = np.full(self.counts.shape[1], -1, np.int32)
        partners[columns] = np.where(self.counts[rows, columns] > 0, rows, -1)
        return partners

    def _pairs(self) -> tuple[int, int, int]:
        """Pairs of cells that are together in both labelings, in the first, and in the second."""
        groups = (self.counts, self.counts.sum(axis=1), self.counts.sum(axis=0))
        both, first, second = (int((sizes * (sizes - 1)).sum()) // 2 for sizes in groups)
        return both, first, second

    def _f1(self) -> Array:
        f1: Array = 2 * self.counts / np.maximum(self.counts.sum(axis=1)[:, None] + self.counts.sum(axis=0), 1)
        return f1

    def _information_above_chance(self, adjust: bool) -> float:
        both, first, second = self._pairs()
        if first == second == both:
            return 1.0 if self.cells else math.nan
        rows, columns = self.counts.sum(axis=1), self.counts.sum(axis=0)
        if min(np.count_nonzero(rows), np.count_nonzero(columns)) == 1:
            return 0.0
        entropies = _entropy(rows) + _entropy(columns)
        chance = _expected_information(rows[rows > 0], columns[columns > 0]) if adjust else 0.0
        return (max(entropies - _entropy(self.counts), 0.0) - chance) / (entropies / 2 - chance)


def _best_pairs(gains: Array) -> tuple[Array, Array]:
    from scipy.optimize import linear_sum_assignment  # Here, since it is slow to load and a plain run needs none.

    rows, columns = linear_sum_assignment(gains, maximize=True)
    return rows, columns


def contingency(first: Array, second: Array) -> Contingency:
    if len(first) != len(second):
        raise CellcombError(f"One labeling has {len(first):,} cells and the other {len(second):,}. Use the same cells.")
    # Missing labels are counted in a row and a column of their own, which is quicker than masking them.
    rows, columns = int(first.max(initial=0)) + 2, int(second.max(initial=0)) + 2
    if rows * columns > MOST_TABLE_ENTRIES:
        raise CellcombError(
            f"Labelings with {rows - 1:,} and {columns - 1:,} groups are too fine to compare. "
            "Choose columns that name groups of cells, not single cells."
        )
    keys = np.multiply(first, columns, dtype=np.intp)
    keys += second
    keys += columns + 1
    counts = np.bincount(keys, minlength=rows * columns).reshape(rows, columns)[1:, 1:]
    return Contingency(counts, len(first) - int(counts.sum()))


def ari(first: Array, second: Array) -> float:
    return contingency(first, second).ari()


def disagreement(first: Array, second: Array) -> Array:
    """The mask of cells whose two labels are not partners in the matching. Cells that lack a label are not in it."""
    partners = contingency(first, second).matching()
    mask: Array = (first >= 0) & (second >= 0) & (partners[second] != first)
    return mask


def _entropy(counts: Array) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log(shares)).sum())


def _expected_information(rows: Array, columns: Array) -> float:
    """The mutual information of random labelings with these group sizes (Vinh, Epps and Bailey 2010)."""
    cells, total = int(rows.sum()), 0.0
    log_factorial = gammaln(np.arange(1, cells + 2))
    sizes, repeats = np.unique(columns, return_counts=True)
    for a, weight in zip(*np.unique(rows, return_counts=True), strict=True):
        mean = a * sizes / cells
        reach = TAIL_DEVIATIONS * (np.sqrt(mean) + 2)
        lowest = np.maximum(np.maximum(a + sizes - cells, 1), (mean - reach).astype(int))
        lengths = np.minimum(np.minimum(a, sizes), (mean + reach).astype(int)) - lowest + 1
        b = np.repeat(sizes, lengths)
        shared = np.arange(len(b)) + np.repeat(lowest - lengths.cumsum() + lengths, lengths)
        ways = sum(log_factorial[n] for n in (a, b, cells - a, cells - b))
        orders = sum(log_factorial[n] for n in (cells, shared, a - shared, b - shared, cells - a - b + shared))
        information = shared / cells * np.log(cells * shared / (a * b))
        total += weight * (np.repeat(repeats, lengths) * information * np.exp(ways - orders)).sum()
    return float(total)
