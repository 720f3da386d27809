import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.manifold import trustworthiness

from benchmarks.points import simulated_points
from benchmarks.umap_purity import purity
from cellcomb.analysis.umap import UmapParameters, choose_sample, embed, warm_up
from cellcomb.analysis.umap_child import LAYING_OUT
from cellcomb.graph.vectors import Vectors
from tests.given import context


def test_a_sampled_map_keeps_types_apart_and_is_the_same_on_any_threads():
    types, events = np.repeat([0, 1, 2], [3000, 1970, 30]), []
    points = (np.random.default_rng(0).normal(size=(5000, 10)) + 10 * np.eye(10)[types]).astype(np.float32)
    parameters = UmapParameters(umap_sample=1500)
    layout = embed(points, parameters, 1, context(1, events.append))
    np.testing.assert_array_equal(layout.coordinates, embed(points, parameters, 1, context(2)).coordinates)
    assert (layout.fitted_cells, layout.coordinates.dtype) == (1500, np.float32)
    assert np.bincount(types, purity(layout.coordinates, types)) / np.bincount(types) == pytest.approx(1, abs=0.01)
    assert any(event.name == LAYING_OUT and event.total and event.done == event.total for event in events)


def test_a_full_map_keeps_neighbours_and_gives_identical_cells_one_place():
    points = simulated_points(1100, dimensions=10)[0]
    repeated = np.vstack([points, np.repeat(points[:1], 200, axis=0)])
    layout = embed(repeated, UmapParameters(umap_sample=1000, umap_full=True), 0, context())
    assert layout.fitted_cells == 1300
    assert (layout.coordinates[1100:] == layout.coordinates[0]).all()
    assert trustworthiness(points, layout.coordinates[:1100]) > 0.9


def test_fewer_cells_than_neighbours_get_a_place_each():
    coordinates = embed(np.arange(5, dtype=np.float32)[:, None], UmapParameters(), 0, context()).coordinates
    assert np.isfinite(coordinates).all()
    assert pdist(coordinates).min() > 0


@pytest.mark.parametrize("points", [np.ones((1, 3)), np.zeros((40, 3)), np.eye(3), np.array([[0], [3], [3], [4]])])
def test_too_few_distinct_cells_for_a_graph_keep_their_distances(points):
    coordinates = embed(points.astype(np.float32), UmapParameters(), 0, context()).coordinates
    assert coordinates.shape == (len(points), 2)
    np.testing.assert_allclose(pdist(coordinates), pdist(points), atol=1e-5)


def test_the_sample_keeps_a_rare_type_that_a_uniform_one_would_lose():
    points = np.random.default_rng(0).normal(size=(40000, 20))
    points[:20] += 2
    chosen = choose_sample(Vectors.of_points(points), 4000, 0, context())
    assert chosen.sum() == 4000
    assert chosen[:20].sum() >= 8


def test_warming_up_runs_the_layout():
    events = []
    warm_up(context(report=events.append))
    assert any(event.name == LAYING_OUT and event.total for event in events)
