"""What community detection takes and returns. The child imports this, so it needs NumPy alone."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from cellcomb.arrays import Array

Optimiser: TypeAlias = Literal[
    "leiden", "louvain", "leidenalg-modularity", "leidenalg-cpm", "leidenalg-rber", "leidenalg-surprise"
]


@dataclass(frozen=True)
class Network:
    """A symmetric graph as CSR arrays, with positive weights and no diagonal."""

    starts: Array
    neighbours: Array
    weights: Array
    strengths: Array
    """The weight at each node. A node that stands for several cells includes the edges among them, from both ends."""

    @property
    def nodes(self) -> int:
        return len(self.strengths)

    @property
    def edges(self) -> int:
        return len(self.weights) // 2

    def owners(self) -> Array:
        """The node whose row holds each entry."""
        return np.repeat(np.arange(self.nodes, dtype=np.int32), np.diff(self.starts))

    def modularity(self, labels: Array, resolution: float) -> float:
        total = self.strengths.sum()
        if not total:
            return 0.0
        cut = self.weights[np.repeat(labels, np.diff(self.starts)) != labels[self.neighbours]].sum(dtype=np.float64)
        return float(1 - cut / total - resolution * np.square(np.bincount(labels, self.strengths) / total).sum())


@dataclass(frozen=True)
class Goal:
    optimiser: Optimiser
    resolution: float
    iterations: int
    seed: int


@dataclass(frozen=True)
class Communities:
    labels: Array
    """For each node, from 0 with no gaps."""
    modularity: float
    iterations: int
    converged: bool
