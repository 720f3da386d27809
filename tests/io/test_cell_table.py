from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

from cellcomb.errors import CellcombError
from cellcomb.io.cell_table import read_cell_table, with_cell_table
from cellcomb.io.columns import numbered
from tests.io.imported_files import CELLS, TABLE, damaged, labels, opened, write

TYPES = ["B cell", "T; CD4+, naive", "<script>", 'the "odd" one'] * 5
LABELS = pd.DataFrame({"cell": CELLS, "type": TYPES, "score": np.arange(20) + 0.5})[::-1]


def saved(table=LABELS, **options):
    return table.to_csv(**{"index": False, "lineterminator": "\n"} | options)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return opened(write(tmp_path_factory.mktemp("data") / "counts.csv", TABLE.to_csv()))


FORMS = {
    "plain": saved(),
    "European": "\ufeff" + saved(sep=";", decimal=",").replace("\n", "\r\n"),
    "titles": "Labels\nExported by,Jane,today\n\n" + saved(),
    "R": saved(LABELS.set_index("cell"), sep="\t", index=True, index_label=False),
    "row numbers and names last": saved(LABELS[["score", "type", "cell"]], index=True),
    "no suffix": saved().replace("-1,", ","),
    "R's dots": saved().replace("-1,", ".1,"),
    "lower case": saved(LABELS.assign(cell=LABELS.cell.str.lower())),
    "repeated rows": saved(pd.concat([LABELS, LABELS[:3]])),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_way_to_save_labels_joins_the_same(dataset, tmp_path, form):
    joined = with_cell_table(dataset, write(tmp_path / "labels.csv", FORMS[form]))
    assert labels(joined, "type") == TYPES
    np.testing.assert_array_equal(joined.columns["score"].read(), np.arange(20) + 0.5)
    assert joined.notes == ("labels.csv: 20 of 20 cells have a row.",)
    assert (joined.identity, joined.fingerprint) == (dataset.identity, dataset.fingerprint)


def test_a_table_without_a_header_keeps_its_first_row(dataset, tmp_path):
    assert labels(with_cell_table(dataset, write(tmp_path / "a.csv", saved(header=False))), "column 2") == TYPES


def test_what_does_not_match_is_missing_and_reported(dataset, tmp_path):
    other_sample = CELLS[2].replace("-1", "-2")
    joined = with_cell_table(
        dataset, write(tmp_path / "a.csv", f"cell,c\n{CELLS[0]},7\n{CELLS[1]},NA\n{other_sample},3\n")
    )
    assert labels(joined, "c") == ["7"] + [None] * 19
    assert "2 of 20" in joined.notes[0]
    assert f"match no cell: {other_sample}" in joined.notes[0]


def test_labels_that_are_equal_as_numbers_stay_apart(dataset, tmp_path):
    joined = with_cell_table(dataset, write(tmp_path / "a.csv", saved(LABELS.assign(type=["1.10", "1.1"] * 10))))
    assert labels(joined, "type") == ["1.1", "1.10"] * 10


def test_repeated_names_join_only_by_position(dataset, tmp_path):
    twins = replace(dataset, cell_names=lambda: np.array(["a", "a", "b"], object))
    assert labels(with_cell_table(twins, write(tmp_path / "a.csv", "cell,c\na,x\na,y\nb,z\n")), "c") == ["x", "y", "z"]
    assert labels(with_cell_table(twins, write(tmp_path / "a.csv", "cell,c\nb,z\na,y\n")), "c") == [None, None, "z"]


def test_positions_are_never_off_by_one_or_taken_from_the_labels(dataset, tmp_path):
    unnamed = replace(dataset, cell_names=lambda: numbered(3))
    assert labels(with_cell_table(unnamed, write(tmp_path / "a.csv", "c,cell\n1,2\n2,0\n0,1\n")), "c") == [
        "2",
        "0",
        "1",
    ]
    with pytest.raises(CellcombError, match="count from 1"):
        with_cell_table(unnamed, write(tmp_path / "a.csv", "cell,c\n1,x\n2,y\n3,z\n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cell,c\nx,1\n", "No row names"),
        (f"cell,c\n{CELLS[0]},1\n{CELLS[0]},2\n", "several rows that differ"),
        (f'cell,c\n{CELLS[0]},1\n{CELLS[1]},"T\n{CELLS[2]},B\n', "quotes"),
        ("\n".join(CELLS), "one column"),
        ("cell,c\n", "no rows"),
    ],
    ids=range(5),
)
def test_a_faulty_table_is_refused_with_its_name_and_cause(dataset, tmp_path, text, message):
    with pytest.raises(CellcombError, match=f"a.csv: .*{message}"):
        with_cell_table(dataset, write(tmp_path / "a.csv", text))


def test_exported_labels_read_back_as_they_were(tmp_path):
    table = read_cell_table(write(tmp_path / "a.csv", "cell,cluster\n'=a,1\nb,\nb,'-2\n'c,\nNA,\n"))
    assert list(table.index) == ["=a", "b", "b", "'c", "NA"]
    assert list(table["cluster"]) == ["1", "", "-2", "", ""]


@settings(max_examples=100)
@given(damaged(saved().encode()))
def test_a_damaged_table_is_refused_or_gives_a_value_for_each_cell(dataset, tmp_path_factory, content):
    with suppress(CellcombError):
        joined = with_cell_table(dataset, write(tmp_path_factory.mktemp("t") / "a.csv", content))
        for column in joined.columns.values():
            assert len(column.read().codes if column.is_labels else column.read()) == 20


def test_labels_that_look_the_same_are_one_and_other_letter_case_is_reported(dataset, tmp_path):
    typed = ["na\u00efve T", "nai\u0308ve\u00a0T", "NK", "nk"] * 5
    joined = with_cell_table(dataset, write(tmp_path / "a.csv", saved(LABELS.assign(type=typed))))
    assert joined.columns["type"].read().names == ("na\u00efve T", "NK", "nk")
    assert "letter case are kept apart: NK, nk" in joined.notes[-1]
