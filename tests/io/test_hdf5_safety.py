"""Files that are damaged, too large, changed while open, or that point to other files."""

import json
import shutil

import h5py
import numpy as np
import psutil
import pytest
from scipy import sparse

from cellcomb.errors import CellcombError
from cellcomb.io.hdf5 import sparse as sparse_layout
from tests.given import context
from tests.io import hdf5_files as files
from tests.io.hdf5_files import GZIP, counts, opened, values_of, whole, write_arrays, write_cellranger, write_dense

pytestmark = pytest.mark.filterwarnings("ignore:.*zarr v[23]")  # anndata announces its next defaults.
COUNTS = counts()
WRITERS = {
    "cellranger": write_cellranger,
    "dense": lambda path, values: write_dense(path, values, chunks=(8, 50), **GZIP),
    "loom": lambda path, values: write_dense(path, values, False, chunks=(64, 32), **GZIP),
}


def write_zarr(path, values):
    files.annotated(sparse.csr_matrix(values)).write_zarr(path)
    return path


def write_zip(path, values):
    folder = write_zarr(path.with_name("unzipped"), values)
    shutil.move(shutil.make_archive(folder, "zip", folder), path)
    return path


def data_chunk(folder):
    return next(file for file in (folder / "X/data").rglob("0") if file.is_file())


def read_or_refused(path):
    """The matrix, or None where a message refuses it. Any other exception fails the test."""
    try:
        dataset = opened(path)
        if dataset is None:
            return None
        assert len(dataset.cell_names()) == dataset.cells
        return values_of(dataset)
    except CellcombError:
        return None


@pytest.mark.parametrize("writer", [*WRITERS.values(), write_zip])
def test_a_file_that_is_cut_short_is_refused_as_such(tmp_path, writer):
    content = writer(path := tmp_path / "cells", COUNTS).read_bytes()
    for length in np.random.default_rng(0).integers(200, len(content) - 30, 15):
        path.write_bytes(content[:length])
        with pytest.raises(CellcombError, match="cut short"):
            opened(path)


@pytest.mark.parametrize("layout", WRITERS)
def test_damage_to_a_compressed_chunk_is_refused_or_harmless(tmp_path, monkeypatch, layout):
    monkeypatch.setattr(sparse_layout, "SAMPLE_VALUES", 100)  # So that most damage is met in the pass.
    content, chunks = WRITERS[layout](path := tmp_path / "cells", COUNTS).read_bytes(), []
    with h5py.File(path) as file:
        for name in {"GRCh38/data", "GRCh38/indices", "X", "matrix"}:
            if name in file:
                file[name].id.chunk_iter(chunks.append)
    random, chunks = np.random.default_rng(0), sorted(chunks, key=lambda chunk: chunk.byte_offset)
    for number in random.integers(len(chunks), size=40):
        damaged = bytearray(content)
        damaged[chunks[number].byte_offset + random.integers(chunks[number].size)] ^= 1 << random.integers(8)
        path.write_bytes(damaged)
        values = read_or_refused(path)
        assert values is None or np.array_equal(values, COUNTS)


@pytest.mark.parametrize("writer", [*WRITERS.values(), write_zip])
def test_damage_anywhere_is_refused_or_harmless(tmp_path, writer):
    content, random = writer(path := tmp_path / "cells", COUNTS).read_bytes(), np.random.default_rng(0)
    for place in random.integers(len(content), size=60):
        path.write_bytes(content[:place] + random.bytes(8) + content[place + 8 :])
        values = read_or_refused(path)
        assert values is None or np.array_equal(values, COUNTS), place


def test_zeros_in_a_heap_of_strings_are_refused_and_never_walked_for_ever(tmp_path):
    content = files.write_h5ad(path := tmp_path / "a.h5ad", COUNTS).read_bytes()
    for place in content.index(b"GCOL") + np.array([16, 500, 2000]):
        path.write_bytes(content[:place] + bytes(512) + content[place + 512 :])
        with pytest.raises(CellcombError, match="blank"):
            opened(path)


@pytest.mark.parametrize("keep", [0, 0.5, None])
def test_a_zarr_chunk_that_is_cut_or_missing_is_refused(tmp_path, keep):
    chunk = data_chunk(write_zarr(tmp_path / "a.zarr", COUNTS))
    chunk.unlink() if keep is None else chunk.write_bytes(chunk.read_bytes()[: int(keep * chunk.stat().st_size)])
    with pytest.raises(CellcombError, match="damaged"):
        values_of(opened(tmp_path / "a.zarr"))


def test_sparse_values_that_were_never_written_are_refused(tmp_path):
    with h5py.File(path := write_cellranger(tmp_path / "a.h5", COUNTS), "a") as file:
        length = len(file["GRCh38/data"])
        file["GRCh38/data"].resize((1000,))
        file["GRCh38/data"].resize((length,))
    with pytest.raises(CellcombError, match="missing"):
        opened(path)


@pytest.mark.parametrize("how", ["external link", "soft link to one", "external storage", "virtual dataset"])
def test_other_files_are_never_read(tmp_path, how):
    other, path = write_arrays(tmp_path / "other.h5", X=COUNTS), write_dense(tmp_path / "a.h5ad", COUNTS)
    COUNTS.tofile(tmp_path / "other.bin")
    with h5py.File(write_arrays(path, X=None), "a") as file:
        if how == "external link":
            file["X"] = h5py.ExternalLink(str(other), "X")
        elif how == "soft link to one":
            file["uns"], file["X"] = h5py.ExternalLink(str(other), "/"), h5py.SoftLink("/uns/X")
        elif how == "external storage":
            file.create_dataset("X", COUNTS.shape, np.int32, external=[(tmp_path / "other.bin", 0, COUNTS.nbytes)])
        else:
            layout = h5py.VirtualLayout(COUNTS.shape, np.int32)
            layout[:] = h5py.VirtualSource(str(other), "X", COUNTS.shape)
            file.create_virtual_dataset("X", layout)
    with pytest.raises(CellcombError, match="another file"):
        opened(path)


def test_a_soft_link_is_followed_unless_it_goes_in_a_circle(tmp_path):
    path = write_arrays(write_dense(tmp_path / "a.h5ad", COUNTS), **{"layers/same": h5py.SoftLink("/X")})
    assert np.array_equal(values_of(opened(path), "layers/same"), COUNTS)
    with pytest.raises(CellcombError, match="circle"):
        opened(write_arrays(path, X=h5py.SoftLink("/layers/same")))


def test_a_link_in_a_zarr_folder_is_refused(tmp_path):
    chunk = data_chunk(write_zarr(tmp_path / "a.zarr", COUNTS))
    try:
        chunk.symlink_to(chunk.rename(tmp_path / "outside"))
    except OSError:
        pytest.skip("this account may not make links")
    with pytest.raises(CellcombError, match="link"):
        opened(tmp_path / "a.zarr")


def test_a_pickle_codec_is_never_run(tmp_path):
    (tmp_path / "a.zarr/X").mkdir(parents=True)
    (tmp_path / "a.zarr/.zgroup").write_text('{"zarr_format": 2}')
    array = {"shape": [2, 2], "chunks": [2, 2], "dtype": "<f4", "filters": [{"id": "pickle"}], "zarr_format": 2}
    (tmp_path / "a.zarr/X/.zarray").write_text(json.dumps(array))
    with pytest.raises(CellcombError, match="pickle"):
        opened(tmp_path / "a.zarr")


@pytest.mark.parametrize("shape", [(10**12, 10), (10, 10**12)])
def test_a_small_file_that_claims_a_vast_matrix_is_refused(tmp_path, shape):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("m", shape, np.float32, chunks=(10, 10))
    with pytest.raises(CellcombError, match="the limit is"):
        opened(tmp_path / "a.h5")


def test_a_group_that_holds_itself_is_refused(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["again"] = file["/"]
    with pytest.raises(CellcombError, match="levels of groups"):
        opened(tmp_path / "a.h5")


@pytest.mark.parametrize("writer", [*WRITERS.values(), write_zip, write_zarr])
def test_no_file_is_held_and_a_replaced_one_is_noticed(tmp_path, writer):
    dataset = opened(path := writer(tmp_path / "cells", COUNTS))
    matrix = dataset.assay().open(context())
    assert np.array_equal(whole(matrix), COUNTS)
    assert not [file for file in psutil.Process().open_files() if file.path.startswith(str(tmp_path.resolve()))]
    path.rename(tmp_path / "old")
    writer(path, COUNTS[::-1])
    with pytest.raises(CellcombError, match="has changed"):
        dataset.cell_names()
    if writer is not WRITERS["loom"]:  # Its rewritten copy still holds the values that were opened.
        with pytest.raises(CellcombError, match="has changed"):
            whole(matrix)
    assert opened(path).fingerprint != dataset.fingerprint
    assert np.array_equal(values_of(opened(path)), COUNTS[::-1])


def test_a_file_needs_no_lock_and_nothing_is_written_beside_it(tmp_path):
    (folder := tmp_path / "data").mkdir()
    path = write_cellranger(folder / "a.h5", COUNTS)
    with h5py.File(path, "r+", locking=True):
        assert np.array_equal(values_of(opened(path)), COUNTS)
    assert list(folder.iterdir()) == [path]
