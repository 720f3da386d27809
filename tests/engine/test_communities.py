from typing import get_args

import igraph
import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score

from benchmarks.points import simulated_points
from cellcomb.graph import communities_child
from cellcomb.graph.communities import network_of
from cellcomb.graph.communities_child import partition
from cellcomb.graph.neighbours import find_neighbours
from cellcomb.graph.network import Goal, Optimiser
from cellcomb.graph.shrink import shrink
from cellcomb.graph.vectors import Vectors
from cellcomb.graph.weights import umap_graph
from cellcomb.progress import ignore
from tests.given import context


def graph_of(points):
    return umap_graph(find_neighbours(Vectors.of_points(points), 14, context()), context())


def network(graph):
    return network_of(graph, np.ones(graph.shape[0]), 14)


@pytest.fixture(scope="module", params=[2, 50], ids=["plane", "components"])
def graph(request):
    return graph_of(simulated_points(4000, dimensions=request.param)[0])


@pytest.mark.parametrize("resolution", [0.3, 1, 4])
def test_modularity_equals_igraphs(graph, resolution):
    found = partition(network(graph), Goal("leiden", resolution, 2, 0), ignore)
    reference = igraph.Graph.Weighted_Adjacency(sparse.csr_matrix(graph), mode="upper")
    assert found.modularity == pytest.approx(reference.modularity(found.labels, "weight", resolution), abs=1e-6)


def test_shrinking_sums_edges_and_keeps_modularity(graph):
    fine = network(graph)
    coarse, labels, parts = shrink(fine, np.arange(fine.nodes), 1, np.random.default_rng(0))
    merge = sparse.csr_array((np.ones(fine.nodes), (parts, np.arange(fine.nodes))))
    expected = (merge @ graph @ merge.T).toarray()
    np.fill_diagonal(expected, 0)
    summed = sparse.csr_array((coarse.weights, coarse.neighbours, coarse.starts), shape=expected.shape)
    np.testing.assert_allclose(summed.toarray(), expected, rtol=1e-5)
    assert coarse.nodes < fine.nodes / 2
    assert coarse.modularity(labels, 1) == pytest.approx(fine.modularity(labels[parts], 1), abs=1e-6)


def test_shrinking_loses_no_modularity_and_leaves_clusters_connected(graph, monkeypatch):
    goals = [Goal("leiden", 1, 10, seed) for seed in range(3)]
    direct = [partition(network(graph), goal, ignore).modularity for goal in goals]
    monkeypatch.setattr(communities_child, "MOST_DIRECT_EDGES", 0)
    monkeypatch.setattr(communities_child, "SHRUNK_EDGES", 1000)
    shrunk = [partition(network(graph), goal, ignore) for goal in goals]
    assert np.mean([found.modularity for found in shrunk]) > np.mean(direct) - 0.001
    labels = shrunk[0].labels
    assert all(connected_components(graph[labels == label][:, labels == label])[0] == 1 for label in set(labels))
    np.testing.assert_array_equal(partition(network(graph), goals[0], ignore).labels, labels)


@pytest.mark.parametrize("optimiser", get_args(Optimiser))
def test_every_optimiser_finds_separate_groups_and_repeats(optimiser):
    types = np.arange(96) % 6
    points = np.random.default_rng(0).normal(size=(96, 20)) + 20 * np.eye(20)[types]
    goal = Goal(optimiser, 0.01 if optimiser == "leidenalg-cpm" else 0.5, 10, 7)
    first, second = (partition(network(graph_of(points)), goal, ignore) for _ in range(2))
    assert adjusted_rand_score(types, first.labels) == 1
    np.testing.assert_array_equal(first.labels, second.labels)
