"""What the ensemble shows while it runs. `votes` is members by cells."""

from dataclasses import replace

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from cellcomb.analysis.agreement import ari
from cellcomb.arrays import Array
from cellcomb.context import Context
from cellcomb.methods.specter.sketch import selective_sample
from cellcomb.progress import Heatmap, Iteration, ignore

WATCHED_CELLS = 5000
HEATMAP_CELLS = 100
AGREEMENT = "Agreement (mean ARI)"


class Watcher:
    """Follows the members on a random sample of cells."""

    def __init__(self, cells: int, rng: np.random.Generator, context: Context) -> None:
        self.rng, self.context = rng, context
        self.watched = rng.choice(cells, min(cells, WATCHED_CELLS), replace=False)
        self.seen: list[Array] = []
        self.shown = self.watched[:0]
        self.scores: list[float] = []

    @property
    def agreement(self) -> float:
        """The mean ARI over pairs of members."""
        return float(np.mean(self.scores))

    def add(self, labels: Array) -> None:
        own = labels[self.watched]
        self.scores += [ari(own, other) for other in self.seen]
        self.seen.append(own)
        if len(self.seen) == 2:
            # The sketch needs every member. Until then a small one from the first two stands in, and stays put.
            quiet = replace(self.context, report=ignore)
            self.shown = selective_sample(np.stack(self.seen), HEATMAP_CELLS, self.rng, quiet)
        if len(self.seen) >= 2:
            self.context.report(Iteration("Members", len(self.seen), {AGREEMENT: self.agreement}))
            self.context.report(_heatmap(np.stack([seen[self.shown] for seen in self.seen]), None))

    def show_sketch(self, votes: Array, labels: Array) -> None:
        """Takes the votes and the consensus of the sketch's cells."""
        shown = self.rng.choice(len(labels), min(len(labels), HEATMAP_CELLS), replace=False)
        self.context.report(_heatmap(votes[:, shown], labels[shown]))


def _heatmap(votes: Array, labels: Array | None) -> Heatmap:
    together = (votes[:, :, None] == votes[:, None, :]).mean(axis=0, dtype=np.float32)
    order = hierarchy.leaves_list(hierarchy.linkage(squareform(1 - together, checks=False), "average"))
    if labels is not None:
        order = order[np.argsort(labels[order], kind="stable")]
    return Heatmap(f"Share of members that put two cells together (sample of {len(order)})", together[order][:, order])
