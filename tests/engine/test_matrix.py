import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from cellcomb.matrix import source, transpose
from cellcomb.matrix.source import InMemory, as_dense, map_blocks
from cellcomb.matrix.stored import Stored, pack, write_stored
from cellcomb.matrix.transpose import write_transposed
from cellcomb.matrix.views import select_columns, select_rows
from tests.given import context

shapes = st.tuples(st.integers(1, 70), st.integers(1, 40))


@pytest.fixture(autouse=True, scope="module")
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "VALUES_PER_BLOCK", 1)
        patch.setattr(transpose, "VALUES_PER_STRIP", 100)
        yield


def random_values(seed, shape):
    random = np.random.default_rng(seed)
    scale = random.choice([1, 300, 70_000, -0.37])
    return (random.poisson(0.6, shape) * scale).astype(np.float32)


def matrix_of(values, is_sparse):
    return InMemory(sparse.csr_array(values) if is_sparse else values)


@given(st.integers(0, 999), shapes, st.booleans())
def test_views_equal_indexing(seed, shape, is_sparse):
    values, random = random_values(seed, shape), np.random.default_rng(seed)
    rows = np.flatnonzero(random.random(shape[0]) < 0.7)
    columns = random.permutation(shape[1])[: random.integers(1, shape[1] + 1)]
    view = select_rows(select_columns(matrix_of(values, is_sparse), columns), rows)
    expected, some = values[rows][:, columns], np.flatnonzero(random.random(len(rows)) < 0.3)
    np.testing.assert_array_equal(as_dense(view.read(0, len(rows))), expected)
    np.testing.assert_array_equal(as_dense(view.take(some)), expected[some])


@given(st.integers(0, 999), shapes, st.booleans())
def test_stored_and_transposed_values_are_exact(tmp_path_factory, seed, shape, is_sparse):
    values = random_values(seed, shape)
    matrix, plain, turned = matrix_of(values, is_sparse), tmp_path_factory.mktemp("a"), tmp_path_factory.mktemp("b")
    write_stored(plain, shape, map_blocks(pack, matrix, context(), "Storing"))
    write_transposed(matrix, np.count_nonzero(values) if is_sparse else values.size, turned, context(), "Turning")
    for stored, expected in ((Stored(plain), values), (Stored(turned), values.T)):
        start = seed % len(expected)
        np.testing.assert_array_equal(as_dense(stored.read(start, len(expected))), expected[start:])
        sizes = np.count_nonzero(expected, axis=1) if is_sparse else expected.shape[1]
        np.testing.assert_array_equal(stored.stored_by_row(), sizes)


def test_repeats_are_added_and_the_input_is_untouched():
    values = sparse.csr_array((np.array([1, 2, 4], np.float32), [2, 0, 2], [0, 3]), shape=(1, 3))
    assert as_dense(InMemory(values).read(0, 1)).tolist() == [[2, 0, 5]]
    assert values.indices.tolist() == [2, 0, 2]
