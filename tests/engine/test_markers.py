import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import roc_auc_score

from cellcomb.analysis.markers import FeatureIndex, find_markers
from cellcomb.matrix.source import InMemory
from tests.given import context


def markers_of(values, labels, is_sparse=True):
    names = np.arange(values.shape[1]).astype(str)
    matrix = InMemory(sparse.csr_array(values.T) if is_sparse else values.T)
    sizes = np.full(values.shape[1], 1 << 21)  # Two features at a time.
    index = FeatureIndex(matrix, names, names, sizes, lambda stored, cells: stored, False, np.arange(len(names)))
    return find_markers(index, labels, context())


@given(st.integers(0, 999), st.booleans(), st.booleans())
def test_statistics_equal_brute_force_with_ties_zeros_and_negatives(seed, signed, is_sparse):
    random = np.random.default_rng(seed)
    values = (random.integers(-3 * signed, 4, (60, 5)) * (random.random((60, 5)) < 0.6) * 0.3).astype(np.float32)
    labels = random.permutation(np.arange(60) % 4 - 1).astype(np.int32)
    markers, kept = markers_of(values, labels, is_sparse), labels >= 0
    for cluster in range(3):
        inside, outside = values[labels == cluster], values[kept & (labels != cluster)]
        expected = [roc_auc_score(labels[kept] == cluster, column) for column in values[kept].T]
        np.testing.assert_allclose(markers.auc[cluster], expected, atol=1e-6)
        np.testing.assert_allclose(markers.mean[cluster], inside.mean(axis=0), atol=1e-6)
        np.testing.assert_allclose(markers.share[cluster], (inside > 0).mean(axis=0), atol=1e-6)
        np.testing.assert_allclose(markers.share_elsewhere()[cluster], (outside > 0).mean(axis=0), atol=1e-6)


def test_a_lone_cluster_has_no_markers():
    markers = markers_of(np.arange(12, dtype=np.float32).reshape(4, 3), np.zeros(4, np.int32))
    assert markers.top(5) == []
    assert not markers.log2_fold_change.any()
