"""The direct reader gives the bits that h5py gives."""

import tempfile
from pathlib import Path

import deflate
import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cellcomb.errors import Cancelled
from cellcomb.io.hdf5 import direct, tree
from cellcomb.io.hdf5.direct import Chunked, Contiguous
from cellcomb.io.hdf5.guard import Watched
from cellcomb.io.hdf5.hdf5_tree import open_hdf5
from tests.given import context
from tests.io.hdf5_files import GZIP

TYPES = ["u1", "i1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


def leaf_of(path):
    with open_hdf5(Watched.now(path)) as root:
        return root.leaf("values")


def read(path, origin, shape, dtype):
    numbers, out = leaf_of(path).numbers(context()), np.empty(shape, dtype)
    numbers.fill(origin, out)
    return numbers, out


def random_bits(random, shape, dtype):
    return random.integers(256, size=(*shape[:-1], shape[-1] * np.dtype(dtype).itemsize), dtype=np.uint8).view(dtype)


@settings(max_examples=250)
@given(st.integers(0, 1 << 30), st.sampled_from(TYPES), st.sampled_from([None, {}, {"compression": "gzip"}, GZIP]))
def test_any_rectangle_of_a_known_layout_equals_h5py_bit_for_bit(seed, dtype, filters):
    random = np.random.default_rng(seed)
    shape = tuple(random.integers(1, 70, random.integers(1, 3)).tolist())
    chunks = tuple(int(random.choice([1, side, random.integers(1, side + 1)])) for side in shape)
    origin = tuple(int(random.integers(side)) * int(random.integers(2)) for side in shape)
    size = tuple(int(random.choice([n - at, random.integers(n - at + 1)])) for n, at in zip(shape, origin, strict=True))
    values = random_bits(random, shape, dtype)
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(direct, "BATCH_BYTES", int(random.choice([8, 200, 1 << 19])))
        with h5py.File(path := Path(folder, "a.h5"), "w", libver=random.choice(["earliest", "latest"])) as file:
            storage = {} if filters is None else {"chunks": chunks, "fillvalue": 7, **filters}
            stored, written = file.create_dataset("values", shape, dtype, **storage), random.integers(shape[0]) + 1
            stored[:written] = values[:written]
            expected = stored[tuple(slice(at, at + side) for at, side in zip(origin, size, strict=True))]
        patch.setattr(tree.Leaf, "fill", None)  # Falling back would hide a fault.
        numbers, same = read(path, origin, size, dtype)
        _, floats = read(path, origin, size, np.float32)
    assert isinstance(numbers, Contiguous if filters is None else Chunked)
    assert same.tobytes() == expected.tobytes()
    with np.errstate(all="ignore"):
        assert floats.tobytes() == expected.astype(np.float32).tobytes()


@pytest.mark.parametrize(
    ("opening", "storage"),
    [
        ({}, {"compression": "lzf"}),
        ({}, {"fletcher32": True, **GZIP}),
        ({}, {"scaleoffset": 0}),
        ({}, {"shuffle": True}),
        ({}, {"dtype": ">i4", **GZIP}),
        ({"userblock_size": 512}, GZIP),
        ({"userblock_size": 512}, {"chunks": None}),
        ({"libver": "latest"}, {"maxshape": (40, None), **GZIP}),
        ({"libver": "latest"}, {"maxshape": (None, None), **GZIP}),
    ],
)
def test_unusual_layouts_equal_h5py(tmp_path, opening, storage):
    values = np.arange(1200, dtype=np.int32).reshape(40, 30)
    with h5py.File(tmp_path / "a.h5", "w", **opening) as file:
        file.create_dataset("values", data=values, **({"chunks": (7, 4)} | storage))
    assert np.array_equal(read(tmp_path / "a.h5", (3, 2), (35, 27), np.float32)[1], values[3:38, 2:29])


def test_a_chunk_that_skipped_a_filter_equals_h5py(tmp_path):
    values = np.arange(100, dtype=np.int32)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        stored = file.create_dataset("values", data=values, chunks=(10,), **GZIP)
        stored.id.write_direct_chunk((30,), bytes(deflate.zlib_compress(values[30:40].tobytes())), filter_mask=1)
    assert np.array_equal(read(tmp_path / "a.h5", (0,), (100,), np.float32)[1], values)


@pytest.mark.parametrize("storage", [{}, {"compression": "gzip"}, {"compression": "lzf"}, GZIP])
@pytest.mark.parametrize("index", [(1 << 32) + 3, -(1 << 32) + 3, 1 << 31, 1 << 62])
def test_an_index_beyond_32_bits_never_wraps_into_range(tmp_path, storage, index):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("values", data=np.array([1, 2, index, 4]), **storage)
    assert read(tmp_path / "a.h5", (0,), (4,), np.int32)[1][2] < 0


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "f8"])
@pytest.mark.parametrize("filters", [{}, {"compression": "gzip"}, {"compression": "lzf"}, GZIP])
def test_streamed_slabs_tile_the_array(tmp_path, monkeypatch, dtype, filters):
    monkeypatch.setattr(tree, "SLAB_VALUES", 100)
    values = random_bits(np.random.default_rng(0), (53, 31), dtype)
    values[10:30] = 0
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("values", data=values, chunks=(40, 20), **filters)
    joined = np.ones_like(values)
    for (row, column), slab in leaf_of(tmp_path / "a.h5").slabs(tmp_path, context()):
        joined[row : row + len(slab), column : column + slab.shape[1]] = slab
    assert joined.tobytes() == values.tobytes()


def test_listing_chunks_can_be_cancelled(tmp_path):
    def cancel(event):
        raise Cancelled

    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("values", data=np.ones(50_001, np.uint8), chunks=(1,))
    with pytest.raises(Cancelled):
        leaf_of(tmp_path / "a.h5").numbers(context(report=cancel))
