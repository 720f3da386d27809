"""Exact hierarchical clustering on co-association, with no matrix of it.

Cells to which every member gave the same labels are one leaf, weighted by their number. A group's co-association
with each leaf follows from how many of its cells each member put in each cluster.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from cellcomb.arrays import Array, kernel
from cellcomb.context import Context
from cellcomb.progress import Stage

LEAF_VISITS_PER_CALL = 20_000_000
STAGE = "Linking cells"


@dataclass(frozen=True)
class Tree:
    leaf_of_cell: Array
    pairs: Array
    """A leaf from each of the two groups that a merge joins, closest merge first."""
    similarity: Array
    """The co-association at each merge."""

    @property
    def leaves(self) -> int:
        return len(self.pairs) + 1

    def cut(self, groups: int) -> Array:
        """A label for each cell. Cells of one leaf are never parted, so there are at most `leaves` groups."""
        first, second = self.pairs[: max(self.leaves - groups, 0)].T
        joins = sparse.csr_array((np.ones(len(first)), (first, second)), shape=(self.leaves, self.leaves))
        labels: Array = connected_components(joins, directed=False)[1][self.leaf_of_cell]
        return labels


def link(votes: Array, linkage: Literal["average", "single"], context: Context) -> Tree:
    """`votes` is members by cells: the label that each member gave each cell."""
    members = len(votes)
    rows = np.ascontiguousarray(votes.T, np.uint8).view(f"V{members}").ravel()
    _, first, leaf_of_cell, weights = np.unique(rows, return_index=True, return_inverse=True, return_counts=True)
    leaves, count = np.ascontiguousarray(votes[:, first], np.uint8), len(first)
    pairs, similarity = np.zeros((count - 1, 2), np.int64), np.zeros(count - 1)
    merge, state = (_merge_average, _chain(leaves, weights)) if linkage == "average" else (_merge_single, _span(leaves))
    step = max(1, LEAF_VISITS_PER_CALL // (count * (1 + members // 32)))
    for done in range(0, count - 1, step):
        context.report(Stage(STAGE, done, count - 1))
        merge(state, done, min(done + step, count - 1), pairs, similarity)
    order = np.argsort(-similarity, kind="stable")
    return Tree(leaf_of_cell, pairs[order], similarity[order] / members)


def _chain(leaves: Array, weights: Array) -> tuple[Array, ...]:
    """The state of `_merge_average`. A slot is one cluster of one member."""
    count, labels = leaves.shape[1], int(leaves.max()) + 1
    slots = leaves + labels * np.arange(len(leaves))[:, None]
    holders = (np.argsort(slots.ravel(), kind="stable") % count).astype(np.uint32)
    starts = np.concatenate([[0], np.bincount(slots.ravel()).cumsum()])
    group, next_leaf, chain = np.arange(count, dtype=np.uint32), np.full(count, -1), np.zeros(count + 1, np.int64)
    weights = weights.astype(float)
    return slots.T.astype(np.uint32, order="C"), holders, starts, weights, weights.copy(), group, next_leaf, chain


@kernel
def _merge_average(state: tuple[Array, ...], done: int, stop: int, pairs: Array, similarity: Array) -> None:
    """Follows nearest neighbours until two groups are each other's. `chain[0]` is the length of the chain."""
    slots, holders, starts, weights, sizes, group, next_leaf, chain = state
    tally, shared, by_group = np.zeros(len(starts) - 1), np.zeros(len(sizes)), np.zeros(len(sizes))
    while done < stop:
        if chain[0] == 0:
            chain[0], chain[1] = 1, group[0]
        top = chain[chain[0]]
        _share_with_leaves(top, slots, holders, starts, weights, next_leaf, tally, shared)
        for leaf in range(len(shared)):
            if shared[leaf]:
                by_group[group[leaf]] += shared[leaf] * weights[leaf]
                shared[leaf] = 0
        previous = chain[chain[0] - 1] if chain[0] > 1 else -1
        best, closeness = _closest(top, previous, by_group, sizes)
        if best == previous:
            pairs[done, 0], pairs[done, 1], similarity[done] = top, best, closeness / sizes[top]
            _join(top, best, sizes, group, next_leaf)
            chain[0] -= 2
            done += 1
        else:
            chain[0] += 1
            chain[chain[0]] = best


@kernel
def _share_with_leaves(
    own: int, slots: Array, holders: Array, starts: Array, weights: Array, next_leaf: Array, tally: Array, shared: Array
) -> None:
    """For each leaf, how often a member put it with a cell of the group `own`. These are exact integers."""
    leaf = own
    while leaf >= 0:
        for member in range(slots.shape[1]):
            tally[slots[leaf, member]] += weights[leaf]
        leaf = next_leaf[leaf]
    for slot in range(len(tally)):
        cells = tally[slot]
        if cells > 0:
            for entry in range(np.uint64(starts[slot]), np.uint64(starts[slot + 1])):
                shared[holders[entry]] += cells
            tally[slot] = 0


@kernel
def _closest(own: int, previous: int, by_group: Array, sizes: Array) -> tuple[int, float]:
    """The previous group wins a tie, or the chain could go round in a circle. Clears `by_group`."""
    best, shared, size = (
        previous,
        by_group[previous] if previous >= 0 else -1.0,
        sizes[previous] if previous >= 0 else 1.0,
    )
    for other in range(len(sizes)):
        if by_group[other] * size > shared * sizes[other] and other != own:
            best, shared, size = other, by_group[other], sizes[other]
        by_group[other] = 0
    return best, shared / size


@kernel
def _join(first: int, second: int, sizes: Array, group: Array, next_leaf: Array) -> None:
    kept, gone = (first, second) if sizes[first] >= sizes[second] else (second, first)
    leaf = gone
    while next_leaf[leaf] >= 0:
        group[leaf], leaf = kept, next_leaf[leaf]
    group[leaf], next_leaf[leaf], next_leaf[kept] = kept, next_leaf[kept], gone
    sizes[kept] += sizes[gone]
    sizes[gone] = 0


def _span(leaves: Array) -> tuple[Array, ...]:
    """The state of `_merge_single`."""
    count = leaves.shape[1]
    return leaves, np.zeros(count, np.int16), np.zeros(count, np.int64)


@kernel
def _merge_single(state: tuple[Array, ...], done: int, stop: int, pairs: Array, similarity: Array) -> None:
    """Prim's spanning tree. `closeness` is each leaf's best link to the tree so far, and -1 once it is in."""
    leaves, closeness, partner = state
    shared = np.empty(len(partner), np.int16)
    for step in range(done, stop):
        newest = pairs[step - 1, 1] if step else 0
        closeness[newest] = -1
        shared.fill(0)
        for member in range(len(leaves)):
            labels, own = leaves[member], leaves[member, newest]
            for leaf in range(len(shared)):
                shared[leaf] += labels[leaf] == own
        best = 0
        for leaf in range(len(shared)):
            if 0 <= closeness[leaf] < shared[leaf]:
                closeness[leaf], partner[leaf] = shared[leaf], newest
            best = leaf if closeness[leaf] > closeness[best] else best
        pairs[step, 0], pairs[step, 1], similarity[step] = partner[best], best, closeness[best]
