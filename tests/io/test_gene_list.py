import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellcomb.io.dataset import Features
from cellcomb.io.gene_list import match_genes

NAMES = ["CD3E", "MS4A1", "MARCHF1", "MTARC1", "SEPTIN2", "TBCE", "TBCE", "dl", "Dl", "CD8 B PE", "CD8", "Ly-6A,E"]
GENES = Features(np.array([f"ENSG{n:011d}" for n in range(len(NAMES))], object), np.array(NAMES, object))


@pytest.mark.parametrize(
    "text",
    [
        "MS4A1\nCD3E",
        "\ufeffms4a1 \r\n\r\ncd3e\r\nMS4A1",
        "MS4A1\rCD3E",
        "MS4A1, CD3E,",
        "MS4A1;CD3E",
        "MS4A1\tCD3E",
        "MS4A1\u00a0 CD3E",
        "['MS4A1', 'CD3E']",
        'c("MS4A1", "CD3E")',
        "- MS4A1\n- CD3E",
        "ensg00000000001.12\nENSG00000000000",
    ],
)
def test_every_way_to_write_a_list_gives_the_same_genes_in_order(text):
    match = match_genes(text, GENES)
    assert (match.positions, match.unmatched, match.note) == ((1, 0), (), "")


@pytest.mark.parametrize("date", ["1-Mar", "01-mar", "Mar-01", "1 March", "2024-03-01"])
def test_dates_get_suggestions_and_are_never_guessed(date):
    match = match_genes(f"{date}\n2-Sep\nCD3E", GENES)
    assert match.positions == (0,)
    assert match.suggestions == {date: ("MARCHF1", "MTARC1"), "2-Sep": ("SEPTIN2",)}
    assert "2-Sep (did you mean SEPTIN2?)" in match.note


def test_a_repeated_symbol_gives_every_position_and_exact_case_wins():
    assert match_genes("tbce Dl", GENES).positions == (5, 6, 8)


def test_names_may_hold_spaces_and_commas():
    assert match_genes("cd8 b pe CD8\nLy-6A,E", GENES).positions == (9, 10, 11)


def test_near_misses_are_only_suggested():
    match = match_genes("CD8 beta\nMS4A11\n<script>", GENES)
    assert (match.positions, match.unmatched) == ((), ("CD8 beta", "MS4A11", "<script>"))
    assert match.suggestions == {"CD8 beta": ("CD8",), "MS4A11": ("MS4A1",)}


@given(st.text())
def test_other_text_never_hides_a_gene(text):
    assert 1 in match_genes(text + "\nMS4A1", GENES).positions
