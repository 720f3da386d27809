import math
from itertools import permutations

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn import metrics

from cellcomb.analysis.agreement import ari, contingency, disagreement
from cellcomb.errors import CellcombError

REFERENCES = {
    "ARI": metrics.adjusted_rand_score,
    "AMI": metrics.adjusted_mutual_info_score,
    "NMI": metrics.v_measure_score,
    "Fowlkes-Mallows": metrics.fowlkes_mallows_score,
}
label_pairs = st.lists(st.tuples(st.integers(-1, 4), st.integers(-1, 4)), min_size=1, max_size=40).filter(
    lambda pairs: any(min(pair) >= 0 for pair in pairs)
)


def labelled_on_both_sides(pairs):
    return np.array([pair for pair in pairs if min(pair) >= 0]).T


@given(label_pairs)
@settings(max_examples=200)
@example([(0, 0)])
@example([(2, 1)] * 5)
@example([(0, 0), (1, 1)])
@example([(0, 3), (1, 2), (2, 1), (3, 0)])
@example([(0, 0), (0, 1), (0, 2), (0, 3)])
@example([(0, 0), (1, 0), (2, 1), (3, 1)])
@example([(0, 0), (0, 1), (1, 0), (1, 1)])
def test_scores_equal_scikit_learns(pairs):
    table = contingency(*np.array(pairs, np.int8).T)
    first, second = labelled_on_both_sides(pairs)
    assert (table.cells, table.left_out) == (len(first), len(pairs) - len(first))
    for name, reference in REFERENCES.items():
        assert table.scores()[name] == pytest.approx(reference(first, second), abs=1e-9), name


def test_scores_equal_scikit_learns_where_pair_counts_would_overflow():
    rng = np.random.default_rng(0)
    first = rng.geometric(0.4, 200_000).astype(np.int8)
    second = np.where(rng.random(len(first)) < 0.3, first, rng.integers(40, size=len(first))).astype(np.uint8)
    scores = contingency(first, second).scores()
    for name, reference in REFERENCES.items():
        assert scores[name] == pytest.approx(reference(first, second), abs=1e-9), name


@given(label_pairs)
def test_f1_scores_equal_a_search_of_every_matching(pairs):
    first, second = labelled_on_both_sides(pairs)
    codes, sizes = np.unique(first, return_counts=True)
    f1 = np.array([[metrics.f1_score(first == code, second == cluster) for cluster in range(5)] for code in codes])
    table = contingency(*np.array(pairs).T)
    found = table.populations()
    assert found.codes.tolist() == codes.tolist()
    assert found.f1 == pytest.approx(f1.max(axis=1))
    assert found.f1 == pytest.approx(f1[range(len(codes)), found.best_cluster])
    assert found.recall == pytest.approx(
        [np.mean(second[first == code] == best) for code, best in zip(codes, found.best_cluster, strict=True)]
    )
    assert found.f1 == pytest.approx(2 / (1 / found.precision + 1 / found.recall))
    assert table.ff1() == pytest.approx(np.average(f1.max(axis=1), weights=sizes))
    matchings = permutations(range(5), len(codes))
    assert table.hf1() == pytest.approx(max(f1[range(len(codes)), matched].mean() for matched in matchings))


@given(label_pairs)
def test_disagreement_is_the_fewest_cells_that_any_renaming_leaves(pairs):
    first, second = labelled_on_both_sides(pairs)
    fewest = min(np.count_nonzero(np.array(names)[second] != first) for names in permutations(range(5)))
    mask = disagreement(*np.array(pairs).T)
    assert mask.sum() == fewest
    assert not mask[np.array(pairs).min(axis=1) < 0].any()


def test_a_cluster_that_splits_passes_its_name_to_the_larger_part():
    before, after = np.array([0, 0, 0, 1, 1, 3]), np.array([2, 2, 0, 1, 1, -1])
    assert contingency(before, after).matching().tolist() == [-1, 1, 0]
    assert disagreement(before, after).tolist() == [False, False, True, False, False, False]


@pytest.mark.parametrize(("first", "second"), [([], []), ([-1, -1], [-1, -1]), ([0, -1], [-1, 0])])
def test_no_shared_cells_give_no_scores(first, second):
    first, second = np.array(first, int), np.array(second, int)
    table = contingency(first, second)
    assert table.left_out == len(first)
    assert all(math.isnan(score) for score in table.scores().values())
    assert not len(table.populations().codes)
    assert not disagreement(first, second).any()


def test_labelings_that_cannot_be_compared_are_refused():
    with pytest.raises(CellcombError, match="3 cells and the other 2"):
        ari(np.zeros(3, int), np.zeros(2, int))
    with pytest.raises(CellcombError, match="too fine"):
        ari(np.arange(100_000), np.arange(100_000))
