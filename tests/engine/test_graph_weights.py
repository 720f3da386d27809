import numpy as np
import pytest
from scipy.optimize import brentq

from cellcomb.graph.neighbours import find_neighbours
from cellcomb.graph.vectors import Vectors
from cellcomb.graph.weights import jaccard_graph, join, memberships, tanimoto
from tests.given import context

POINTS = np.random.default_rng(0).normal(size=(80, 6)).astype(np.float32)


def neighbours(points=POINTS, count=9):
    return find_neighbours(Vectors.of_points(points), count, context())


def as_matrix(rows, weights):
    matrix = np.zeros((len(rows), len(rows)))
    np.put_along_axis(matrix, rows, weights, axis=1)
    return matrix


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_memberships_solve_umaps_equation(scale):
    distances = np.sqrt(neighbours().squared_distances)
    for row, weights in zip(distances, memberships(distances * scale, context()), strict=True):
        sigma = brentq(lambda sigma, row=row: np.exp((row[0] - row) / sigma).sum() - np.log2(10), 1e-6, 100)
        np.testing.assert_allclose(weights, np.exp((row[0] - row) / sigma), atol=1e-4)


def test_tied_distances_have_full_membership():
    weights = memberships(np.array([[0, 0, 0, 0], [2, 2, 2, 2], [0, 1, 1, 5]]), context())
    np.testing.assert_allclose(weights, [[1, 1, 1, 1], [1, 1, 1, 1], [1, 1, 1, 0]], atol=1e-4)


def test_tanimoto_equals_its_definition_and_is_never_negative():
    lengths = np.linalg.norm(POINTS, axis=1)
    found = neighbours(POINTS / lengths[:, None], count=79)
    dots = POINTS @ POINTS.T
    expected = np.take_along_axis(dots / (lengths**2 + lengths[:, None] ** 2 - dots), found.rows, axis=1)
    np.testing.assert_allclose(tanimoto(found.rows, found.squared_distances, lengths), expected.clip(0), atol=1e-5)


@pytest.mark.parametrize(("how", "rule"), [("union", lambda a, b: a + b - a * b), ("mean", lambda a, b: (a + b) / 2)])
def test_directions_are_joined_by_their_rule(how, rule):
    rows = neighbours().rows
    weights = np.random.default_rng(1).uniform(-0.3, 1, rows.shape).clip(0).astype(np.float32)
    graph, directed = join(rows, weights, how, context()), as_matrix(rows, weights)
    np.testing.assert_allclose(graph.toarray(), rule(directed, directed.T), atol=1e-6)
    assert (graph != graph.T).nnz == 0
    assert graph.data.min() > 0


def test_jaccard_weights_equal_those_of_sets():
    found = neighbours()
    shared = np.array([[len(set(row) & set(found.rows[other])) or 0.5 for other in row] for row in found.rows])
    directed = as_matrix(found.rows, shared / (18 - shared))
    np.testing.assert_allclose(jaccard_graph(found, context()).toarray(), (directed + directed.T) / 2, atol=1e-6)
