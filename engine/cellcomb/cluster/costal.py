"""CosTaL (Li et al. 2023): cosine neighbours, Tanimoto weights, and Leiden, with no PCA."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from cellcomb.arrays import Array
from cellcomb.cluster.graph_route import (
    LEFT_OUT,
    CellGraph,
    GraphParameters,
    account,
    copies_of,
    neighbours_setting,
    resolution_setting,
    search_note,
)
from cellcomb.cluster.method import Cells, Clustering, Method
from cellcomb.context import Context
from cellcomb.graph.communities import find_communities, find_communities_of_each, network_of
from cellcomb.graph.communities_child import axis_of
from cellcomb.graph.exact import Neighbours
from cellcomb.graph.groups import Members
from cellcomb.graph.neighbours import find_neighbours
from cellcomb.graph.network import Communities, Network
from cellcomb.graph.vectors import Vectors, find_distinct, unit_vectors
from cellcomb.graph.weights import Graph, join, memberships, tanimoto
from cellcomb.parameters import setting
from cellcomb.progress import Iteration, Stage

EXACT_WORK = 3e13
"""In multiplications: about ten minutes on two cores."""
RECALL = 0.93


class CostalParameters(GraphParameters):
    neighbours: int = neighbours_setting(10)
    resolution: float = resolution_setting(0.8)
    levels: int = setting(
        1, "Levels", "With 2, each cluster is clustered again, which finds rare populations.", main=True, ge=1, le=2
    )
    joining: Literal["connectivity", "mean", "umap"] = setting(
        "connectivity",
        "Joining of links",
        "How the link from one cell to another is combined with the link back: connectivity keeps a one-way link at "
        "full strength, mean halves it, and umap first rescales each cell's links to its own surroundings.",
    )


@dataclass(frozen=True)
class _Profiles:
    vectors: Vectors
    lengths: Array
    node_of_cell: Array


class _Graphs:
    """Makes the graph of any set of nodes. The profiles are read only if one is asked for."""

    def __init__(self, cells: Cells, parameters: CostalParameters, context: Context) -> None:
        self.cells, self.parameters, self.context = cells, parameters, context

    @cached_property
    def profiles(self) -> _Profiles:
        matrix = self.cells.profiles()
        distinct = find_distinct(matrix, self.context)
        kept = distinct.stored > 0  # A cell with no values has no cosine.
        node_of_cell = np.where(kept, np.cumsum(kept, dtype=np.int32) - 1, LEFT_OUT)[distinct.node_of_cell]
        vectors, lengths = unit_vectors(matrix, distinct.first_cells[kept], distinct.stored[kept], self.context)
        return _Profiles(vectors, lengths, node_of_cell)

    def whole(self) -> CellGraph:
        graph, found = self._among(np.arange(self.profiles.vectors.count), self.context)
        return CellGraph.of(graph, self.profiles.node_of_cell, found, self.parameters.neighbours)

    def within(self, clusters: list[Array]) -> tuple[list[Network], list[float]]:
        """A network for each cluster's nodes, and the recall of each search that was approximate."""
        networks, recalls, done = [], [], 0
        copies = copies_of(self.profiles.node_of_cell)
        for nodes in clusters:
            stage = Stage("Finding neighbours inside each cluster", done, len(copies))
            graph, found = self._among(nodes, self.context_at(stage))
            networks.append(network_of(graph, copies[nodes], self.parameters.neighbours))
            recalls += [] if found.recall is None else [found.recall]
            done += len(nodes)
        return networks, recalls

    def context_at(self, stage: Stage) -> Context:
        return replace(self.context, report=lambda _: self.context.report(stage))

    def _among(self, nodes: Array, context: Context) -> tuple[Graph, Neighbours]:
        vectors, parameters = self.profiles.vectors, self.parameters
        work = parameters.exact_work(EXACT_WORK * len(nodes) / max(vectors.count, 1))
        found = find_neighbours(vectors, parameters.neighbours, context, among=nodes, exact_work=work, recall=RECALL)
        neighbours = np.searchsorted(nodes, found.rows).astype(np.int32) if len(nodes) < vectors.count else found.rows
        weights = tanimoto(neighbours, found.squared_distances, self.profiles.lengths[nodes])
        if parameters.joining == "umap":
            weights = memberships(1 - weights, context) * (weights > 0)
        return join(neighbours, weights, "mean" if parameters.joining == "mean" else "union", context), found


def run(cells: Cells, parameters: CostalParameters, seed: int, context: Context) -> Clustering:
    settings = parameters.model_dump(include={"neighbours", "search", "joining"})
    graphs = _Graphs(cells, parameters, context)
    graph = cells.cached("tanimoto graph 1", settings, CellGraph, graphs.whole)
    if parameters.levels == 1:
        del graphs  # The profiles may take gigabytes, and Leiden has no use for them.
        return account(graph, find_communities(graph.network(), parameters.goal(seed), context))
    return _two_levels(graph, graphs, seed)


def _two_levels(graph: CellGraph, graphs: _Graphs, seed: int) -> Clustering:
    goal, context = graphs.parameters.goal(seed), graphs.context
    first = find_communities(graph.network(), goal, context)
    count = int(first.labels.max(initial=-1)) + 1
    members = Members.of(first.labels, count)
    clusters = [members[label] for label in range(count)]
    networks, recalls = graphs.within(clusters)
    parts = find_communities_of_each(networks, goal, context)
    labels, total = np.empty_like(first.labels), 0
    for nodes, part in zip(clusters, parts, strict=True):
        labels[nodes] = total + part.labels
        total += int(part.labels.max()) + 1
    modularity = graph.modularity(labels, goal.resolution)
    context.report(Iteration(axis_of(goal), first.iterations + 1, {"Modularity": modularity, "Clusters": total}))
    result = account(graph, Communities(labels, modularity, first.iterations, first.converged))
    notes = [f"Each of {count:,} clusters was clustered again."]
    notes += [search_note("At the second level the least complete search", min(recalls))] if recalls else []
    return replace(result, figures=result.figures | {"First-level clusters": count}, notes=(*result.notes, *notes))


METHOD = Method(
    name="costal",
    title="CosTaL",
    summary="Links cells whose profiles are alike in both shape and size, with no PCA, and finds the groups that are "
    "most densely linked. It chooses the number of clusters itself, and with two levels finds rare populations.",
    parameters=CostalParameters,
    run=run,
    granularity="resolution",
)
