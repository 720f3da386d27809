"""Tells cells from genes by their names. The shape of a table is no evidence, and is never used."""

import re
from collections.abc import Sequence
from typing import Literal, TypeAlias

from cellcomb.errors import CellcombError
from cellcomb.io.imported.channels import looks_like_panel
from cellcomb.io.shared_features import listing

Rows: TypeAlias = Literal["cells", "features"]

MOST_SAMPLED = 4_000
FEWEST_SYMBOLS = 0.02
"""The families below hold about a fifth of the human genes."""

BARCODE = re.compile(r"[ACGT]{8}")
GENE_ID = re.compile(r"(?<![A-Za-z])(ENS[A-Z]*[GT]\d{6}|FBgn\d{7}|WBGene\d{8}|AT[1-5CM]G\d{5}|chr\w+[:_-]\d+[_-]\d+)")
CELL_HEADING = re.compile(r"(cell|event)s?([ _.]?(id|name|barcode|index)s?)?|barcodes?|obs_names|bc_wells", re.I)
GENE_HEADING = re.compile(r"(gene|feature|ensembl)s?([ _.]?(id|name|symbol)s?)?|symbols?|var_names|markers?", re.I)

_NUMBERED_CELL = re.compile(r"(^|[^a-z])(cell|barcode|event|spot)[ _.-]?\d|^(GSM|[SE]RR)\d{6}", re.IGNORECASE)
_NUMBERED_GENE = re.compile(r"(gene|feature|peak|marker|channel)[ _.-]?\d+", re.IGNORECASE)
_FAMILIES = (
    r"M?RP[LS]\d+[A-Z]?", r"MT[-.](ND|CO|ATP|CYB)\w*", r"SLC\d+A\d+", r"(ZNF|ZFP)\d+", r"TMEM\d+[A-Z]?", r"CCDC\d+",
    r"(LINC|LOC|GM)\d{3,}", r"C\w\w?ORF\d+", r"\w{8}RIK", r"OR\d+[A-Z]\d+|OLFR\d+", r"FAM\d+[A-Z]\d?", r"S100[AB]\d*",
    r"NDUF[ABSV]\d+", r"COX\d\w*", r"ATP\d[A-Z]\w*", r"E[IE]F\d\w*", r"PSM[A-E]\d+", r"COL\d+A\d", r"KRT\d+",
    r"(CCL|CCR|CXCL|CXCR)\d+", r"IL\d+R?[ABG]?", r"HLA[-.]\w+", r"HB[AB](\d|[-.]\w+)?", r"(SOX|PAX|GATA|KLF)\d+",
    r"CD\d{1,3}[A-Z]?", r"MS4A\d+", r"GZM[ABHKM]", "ACTB", "GAPDH", "B2M", "MALAT1", "TMSB4X",
    "FT[HL]1?", "LYZ2?", "NKG7", "GNLY", "PPBP", "CST3", "FCGR3A", "EPCAM", "PTPRC", "MKI67", "VIM", "XIST", "NEAT1",
)  # fmt: skip
_SYMBOL = re.compile("(?:[^_]+_+)?(?:" + "|".join(f"(?P<f{n}>{f})" for n, f in enumerate(_FAMILIES)) + ")", re.I)


def find_rows(row_names: Sequence[str], column_names: Sequence[str], corner: str) -> tuple[Rows, str]:
    """What the rows are, and why. `corner` is the heading of the row names."""
    in_rows, in_columns = _evidence(row_names), _evidence(column_names)
    reasons: dict[Rows, str] = {}
    if in_columns:
        reasons["cells" if in_columns == "features" else "features"] = f"its columns are named like {in_columns}"
    if in_rows:
        reasons[in_rows] = f"its rows are named like {in_rows}"
    if not reasons and (CELL_HEADING.fullmatch(corner) or GENE_HEADING.fullmatch(corner)):
        reasons["cells" if CELL_HEADING.fullmatch(corner) else "features"] = f"they are listed under {corner!r}"
    if len(reasons) != 1:
        raise CellcombError(
            f"The names do not tell whether the rows ({listing(row_names[:3]) or 'unnamed'}) or the columns "
            f"({listing(column_names[:3]) or 'unnamed'}) are the cells. Say what the rows are: "
            "--rows cells, or --rows features."
        )
    return reasons.popitem()


def _evidence(names: Sequence[str]) -> Rows | None:
    sample = [name[:200] for name in names[:: max(len(names) // MOST_SAMPLED, 1)]]
    if 2 * sum(bool(BARCODE.search(name) or _NUMBERED_CELL.search(name)) for name in sample) > len(sample):
        return "cells"
    if 2 * sum(bool(GENE_ID.search(name) or _NUMBERED_GENE.fullmatch(name)) for name in sample) > len(sample):
        return "features"
    # One family proves nothing: cells from Crohn's disease may well be CD1, CD2 and so on.
    families = [match.lastgroup for name in sample if (match := _SYMBOL.fullmatch(name))]
    if len(set(families)) > 1 and len(families) >= FEWEST_SYMBOLS * len(sample):
        return "features"
    return "features" if looks_like_panel(names) else None
