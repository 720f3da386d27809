"""The same cells in any layout give the same rows."""

import pickle

import deflate
import h5py
import hdf5plugin
import numpy as np
import pytest
from scipy import sparse

from cellcomb.errors import CellcombError
from cellcomb.io.hdf5 import dense, tree
from cellcomb.io.hdf5 import sparse as sparse_layout
from cellcomb.matrix import source, transpose
from cellcomb.matrix.source import as_dense
from tests.given import context
from tests.io import hdf5_files as files
from tests.io.hdf5_files import GZIP, counts, opened, values_of, whole, write_arrays, write_cellranger, write_dense

LAYOUTS = {
    "csr": lambda path, values: files.write_h5ad(path, sparse.csr_matrix(values)),
    "csc": lambda path, values: files.write_h5ad(path, sparse.csc_matrix(values)),
    "cellranger": write_cellranger,
    "cellranger, one chunk": lambda path, values: write_cellranger(path, values, chunk=1 << 15),
    "cellranger, lzf": lambda path, values: write_cellranger(path, values, indices=np.uint16, compression="lzf"),
    "contiguous": write_dense,
    "by cell": lambda path, values: write_dense(path, values, chunks=(1, 150), **GZIP),
    "by gene": lambda path, values: write_dense(path, values, chunks=(200, 1), **GZIP),
    "rectangles": lambda path, values: write_dense(path, values, chunks=(70, 16), **GZIP),
    "one chunk": lambda path, values: write_dense(path, values, chunks=values.shape, **GZIP),
    "one chunk, lzf": lambda path, values: write_dense(path, values, chunks=values.shape, compression="lzf"),
    "blosc": lambda path, values: write_dense(path, values, chunks=(4, 150), **hdf5plugin.Blosc()),
    "zstd": lambda path, values: write_dense(path, values, chunks=(64, 64), **hdf5plugin.Zstd()),
    "loom": lambda path, values: write_dense(path, values, False, chunks=(64, 64), compression="gzip"),
    "loom, contiguous": lambda path, values: write_dense(path, values, False),
    "loom, one chunk": lambda path, values: write_dense(path, values, False, chunks=values.shape[::-1], **GZIP),
}


@pytest.fixture
def small_limits(monkeypatch):
    """Makes a small file need many blocks, tiles and slabs, and be sampled."""
    monkeypatch.setattr(source, "VALUES_PER_BLOCK", 5000)
    monkeypatch.setattr(transpose, "VALUES_PER_STRIP", 3000)
    monkeypatch.setattr(tree, "HUGE_CHUNK_BYTES", 100_000)
    monkeypatch.setattr(tree, "SLAB_VALUES", 4000)
    monkeypatch.setattr(dense, "TILE_VALUES", 4000)
    monkeypatch.setattr(dense, "SAMPLE_COST", 8000)
    monkeypatch.setattr(sparse_layout, "SAMPLE_COST", 4000)
    monkeypatch.setattr(sparse_layout, "SAMPLE_VALUES", 2000)
    monkeypatch.setattr(sparse_layout, "SHORTEST_READ", 1)


@pytest.mark.parametrize("kind", ["counts", "log"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_rows_and_kind(tmp_path, small_limits, layout, kind):
    values = counts(200) if kind == "counts" else files.logged(counts(200))
    values[[0, 77, 199]] = 0
    path = LAYOUTS[layout](tmp_path / "cells", values)
    before, assay = path.read_bytes(), opened(path).assay()
    matrix, rows = pickle.loads(pickle.dumps(assay.open(context()))), np.array([0, 1, 5, 76, 77, 78, 150, 199])
    assert (assay.kind, assay.shape, matrix.shape) == (kind, values.shape, values.shape)
    assert np.array_equal(whole(matrix), values)
    assert np.array_equal(as_dense(matrix.take(rows)), values[rows])
    assert matrix.take(rows[:0]).shape == matrix.read(9, 9).shape == (0, 150)
    for block in matrix.read(3, 90), matrix.take(rows):
        assert block.dtype == np.float32
        assert block.indices.dtype == np.int32 if sparse.issparse(block) else block.flags.c_contiguous
    assert path.read_bytes() == before


@pytest.mark.parametrize(("layout", "copies"), [("csr", 0), ("by cell", 0), ("csc", 1), ("by gene", 1), ("loom", 1)])
def test_only_awkward_layouts_are_rewritten_and_only_once(tmp_path, small_limits, layout, copies):
    path = LAYOUTS[layout](tmp_path / "cells", counts(200))
    datasets = [opened(path), opened(path)]
    assert not list(tmp_path.glob("scratch/*"))
    for dataset in datasets:
        dataset.assay().open(context())
    assert len(list(tmp_path.glob("scratch/*"))) == copies


def test_unsorted_indices_are_kept_and_repeats_are_added_in_every_pass(tmp_path, small_limits):
    random = np.random.default_rng(0)
    lines = [random.choice(150, 20, replace=row % 50 == 49) for row in range(200)]
    lines[3], lines[4] = np.array([9, 5, 5, 1] * 5), np.repeat(np.arange(10), 2)
    stored = sparse.csr_array((np.ones(4000, np.int32), np.concatenate(lines), np.arange(201) * 20), (200, 150))
    matrix = opened(write_cellranger(tmp_path / "a.h5", stored)).assay().open(context())
    for _ in range(2):
        assert np.array_equal(whole(matrix), stored.toarray())
        assert matrix.read(0, 200).nnz == np.count_nonzero(stored.toarray())


def test_scattered_rows_inflate_only_their_chunks_and_each_once(tmp_path, small_limits, monkeypatch):
    values = np.ones((30, 100), np.int32)
    matrix = opened(write_cellranger(tmp_path / "a.h5", values, chunk=500)).assay().open(context())
    inflate, calls = deflate.zlib_decompress, []
    monkeypatch.setattr(deflate, "zlib_decompress", lambda *arguments: calls.append(1) or inflate(*arguments))
    assert matrix.take(np.array([0, 2, 4, 26, 29])).sum() == 500
    assert len(calls) == 4  # The first and last chunks, of the data and of the indices.


def write_billions(path, indptr_type):
    """2.2 billion ones. All chunks are alike and compress well, so the file is small."""
    cells, genes, chunk = 537_000, 1 << 12, 1 << 22
    with h5py.File(path, "w") as file:
        group = file.create_group("mm10")
        lists = {"data": np.ones(chunk, np.uint8), "indices": np.resize(np.arange(genes, dtype=np.uint16), chunk)}
        for name, values in lists.items():
            stored = group.create_dataset(name, (cells * genes,), values.dtype, chunks=(chunk,), compression="gzip")
            compressed = bytes(deflate.zlib_compress(values.tobytes()))
            for start in range(0, cells * genes, chunk):
                stored.id.write_direct_chunk((start,), compressed)
        group["indptr"], group["shape"] = (np.arange(cells + 1) * genes).astype(indptr_type), [genes, cells]
    return path


def test_rows_beyond_two_billion_values_are_read(tmp_path):
    assay = opened(write_billions(tmp_path / "a.h5", np.int64)).assay()
    assert assay.stored_values > 1 << 31
    matrix = assay.open(context())
    for start in (1 << 19) - 2, matrix.shape[0] - 4:
        assert (as_dense(matrix.read(start, start + 4)) == 1).all()


def test_a_wrapped_indptr_is_refused_with_its_cause(tmp_path):
    with pytest.raises(CellcombError, match="wrapped"):
        opened(write_billions(tmp_path / "a.h5", np.int32))


@pytest.mark.parametrize(("place", "change", "cause"), [(5, -900, "falls"), (-1, -1, "runs from"), (0, 1, "runs from")])
def test_a_wrong_indptr_is_refused(tmp_path, place, change, cause):
    indptr = sparse.csr_array(counts()).indptr.copy()
    indptr[place] += change
    path = write_arrays(write_cellranger(tmp_path / "a.h5", counts()), **{"GRCh38/indptr": indptr})
    with pytest.raises(CellcombError, match=cause):
        opened(path)


@pytest.mark.parametrize("index", [150, -1, 1 << 32])
def test_an_index_out_of_range_is_refused_in_the_middle_of_a_pass(tmp_path, small_limits, monkeypatch, index):
    monkeypatch.setattr(sparse_layout, "SAMPLE_COST", 0)  # Only the start, the middle and the end are sampled.
    path = write_cellranger(tmp_path / "a.h5", counts(200))
    with h5py.File(path, "a") as file:
        file["GRCh38/indices"][2000] = index
    dataset = opened(path)
    with pytest.raises(CellcombError, match="out of range"):
        values_of(dataset)


def test_the_cells_among_empty_droplets_are_sampled(tmp_path, small_limits):
    values = sparse.vstack([sparse.csr_array((40_000, 150)), counts(200), sparse.csr_array((9000, 150))], "csr")
    assert opened(write_cellranger(tmp_path / "a.h5", values)).assay().kind == "counts"


@pytest.mark.parametrize("layout", ["csr", "csc", "by cell", "by gene", "loom"])
def test_values_are_sampled_to_the_end_of_the_file(tmp_path, small_limits, layout):
    values = (counts(200) > 0).astype(np.float32)
    values[150:] = files.logged(counts(50))
    assay = opened(LAYOUTS[layout](tmp_path / "cells", values)).assay()
    assert "whole numbers and none" not in assay.kind_reason


@pytest.mark.parametrize("layout", ["csr", "csc", "by gene", "one chunk"])
def test_values_that_are_not_finite_are_passed_through(tmp_path, small_limits, layout):
    values = counts(200).astype(np.float32)
    values[[1, 2, 3], [4, 5, 6]] = np.nan, np.inf, -np.inf
    dataset = opened(LAYOUTS[layout](tmp_path / "cells", values))
    assert dataset.assay().kind == "counts"
    assert np.array_equal(values_of(dataset), values, equal_nan=True)
