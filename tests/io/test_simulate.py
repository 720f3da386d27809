import json

import anndata
import h5py
import numpy as np
import pytest
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from cellcomb.errors import Cancelled, CellcombError
from cellcomb.io.simulate import SimulationParameters, simulate
from cellcomb_assets import DEMO
from tests.given import context

PARAMETERS = SimulationParameters(cells=3000, genes=2000, genes_per_cell=400, types=5, samples=3)


def contents(path):
    with h5py.File(path) as file:
        return {name: dataset[:] for name, dataset in file["simulated"].items()}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("simulated") / "a.h5"
    simulate(path, PARAMETERS, context())
    return path


@pytest.fixture(scope="module")
def counts(path):
    stored = contents(path)
    return sparse.csr_array((stored["data"], stored["indices"], stored["indptr"]), shape=stored["shape"][::-1])


def test_the_layout_is_cell_rangers(path, counts):
    with h5py.File(path) as file:
        data, indices = file["simulated/data"], file["simulated/indices"]
        assert (data.dtype, indices.dtype, data.chunks, data.compression, data.shuffle) == (
            "i4",
            "i8",
            (80_000,),
            "gzip",
            True,
        )
        assert json.loads(file.attrs["simulated"])["cells"] == len(set(file["simulated/barcodes"][:])) == 3000
        assert list(file["simulated/sample"][::1000]) == [b"sample_1", b"sample_2", b"sample_3"]
    counts.check_format()
    assert not counts.has_sorted_indices
    assert np.count_nonzero(counts.toarray()) == counts.nnz


def test_counts_are_as_deep_as_asked_and_overdispersed(path, counts):
    assert counts.nnz / 3000 == pytest.approx(400, rel=0.1)
    cells = counts.toarray()[contents(path)["cell_type"] == b"type_1"]
    expected = np.outer(cells.sum(axis=1), cells.sum(axis=0) / cells.sum())
    common = expected.mean(axis=0) > 3
    assert np.median(((cells - expected)[:, common] ** 2 / expected[:, common]).mean(axis=0)) > 1.3
    assert 0.02 < cells[:, -13:].sum() / cells.sum() < 0.08


def test_types_can_be_told_apart_and_one_is_rare(path, counts):
    types = np.unique(contents(path)["cell_type"], return_inverse=True)[1]
    points = PCA(15, random_state=0).fit_transform(np.log1p(counts.toarray() / counts.sum(axis=1)[:, None] * 1e3))
    assert cross_val_score(KNeighborsClassifier(), points, types, cv=2).mean() > 0.95
    assert 0 < np.mean(types == 4) < 0.005


def test_the_seed_decides_the_data_and_the_threads_do_not(path, tmp_path):
    simulate(tmp_path / "a.h5", PARAMETERS, context(threads=1))
    np.testing.assert_equal(contents(tmp_path / "a.h5"), contents(path))
    simulate(tmp_path / "b.h5", PARAMETERS.model_copy(update={"seed": 1}), context())
    assert not np.array_equal(contents(tmp_path / "b.h5")["indptr"], contents(path)["indptr"])


@pytest.mark.parametrize("extreme", [{"cells": 1}, {"genes": 50, "types": 200}, {"genes": 65_536, "types": 1}], ids=str)
def test_the_extremes_of_the_parameters_work(tmp_path, extreme):
    simulate(tmp_path / "a.h5", SimulationParameters(**{"cells": 5} | extreme), context())
    stored = contents(tmp_path / "a.h5")
    assert stored["indptr"][-1] == len(stored["data"]) > 0
    assert stored["indices"].max() < stored["shape"][0]


def test_no_file_is_replaced_or_left_unfinished(path, tmp_path):
    def cancel(event):
        if event.done:
            raise Cancelled

    with pytest.raises(CellcombError, match="never replaced"):
        simulate(path, PARAMETERS, context())
    with pytest.raises(CellcombError, match="of disk"):
        simulate(tmp_path / "a.h5", SimulationParameters(cells=10**9, genes=65_536, genes_per_cell=19_000), context())
    with pytest.raises(Cancelled):
        simulate(tmp_path / "a.h5", PARAMETERS, context(report=cancel))
    assert not list(tmp_path.iterdir())


def test_the_demo_holds_counts_and_published_labels():
    demo = anndata.read_h5ad(DEMO)
    assert (demo.shape, demo.X.dtype.kind, demo.obs["published_label"].nunique()) == ((700, 765), "i", 10)
