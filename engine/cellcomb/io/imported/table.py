"""A CSV or TSV table of cells and genes, in either orientation."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from cellcomb.arrays import Array
from cellcomb.context import Context
from cellcomb.io.columns import numbered
from cellcomb.io.dataset import Assay, Column, Dataset, Features, Modality, Scratch
from cellcomb.io.identity import digest
from cellcomb.io.imported.channels import channel_features, left_out, looks_like_panel
from cellcomb.io.imported.delimited import unique_names
from cellcomb.io.imported.members import Member
from cellcomb.io.imported.numbers import text_column
from cellcomb.io.imported.orientation import BARCODE, CELL_HEADING, GENE_HEADING, GENE_ID, find_rows
from cellcomb.io.imported.table_import import Contents, import_table
from cellcomb.io.options import OpenOptions
from cellcomb.io.shared_features import listing
from cellcomb.io.values import judge_values, sample_of
from cellcomb.matrix.source import Matrix
from cellcomb.matrix.stored import Stored
from cellcomb.matrix.transpose import write_transposed
from cellcomb.matrix.views import select_columns
from cellcomb.preprocess.kinds import EXPRESSION_KINDS

ASSAY = "table"
SAMPLED_NAMES = 200
_SYMBOL_HEADING = re.compile(r"symbol|(gene|feature).?(short.?)?names?$|^(gene|name)s?$", re.IGNORECASE)
_DATE = re.compile(r"\d{1,2}-(Mar|Sep|Oct|Dec)|(Mar|Sep|Oct|Dec)-\d\d", re.IGNORECASE)


def read_table(member: Member, options: OpenOptions, scratch: Scratch, context: Context) -> Dataset:
    key = digest("table 1", member.digests()[1], options.decimal)

    def imported(context: Context) -> Path:
        return scratch.folder(key, lambda to: import_table(member.locate(context), options.decimal, to, context))

    contents = Contents.load(imported(context))
    place = _names_column(contents)
    row_names, corner = ([], "") if place is None else (contents.text[place], contents.text_names[place])
    column_names = contents.names if any(contents.names) else []
    rows, why = (options.rows, "you said so") if options.rows else find_rows(row_names, column_names, corner)

    def open_cells(context: Context) -> Matrix:
        def turn(to: Path) -> None:
            write_transposed(Stored(imported(context)), contents.stored_values, to, context, "Sorting by cell")

        return Stored(imported(context) if rows == "cells" else scratch.folder(digest(key, "by cell"), turn))

    matrix, columns, notes = open_cells(context), {}, contents.notes
    if rows == "cells":
        cells, genes = _names(row_names, matrix.shape[0]), _names(column_names, matrix.shape[1])
        features, columns = Features(genes, genes), _cell_columns(contents, place)
    else:
        cells = _names(column_names, matrix.shape[0])
        features = _row_features(contents, _names(row_names, matrix.shape[1]), notes)
    if not row_names:
        notes.append("No column names the rows, so they are numbered.")
    if dates := [name for name in features.names if _DATE.fullmatch(name)]:
        notes.append(f"A spreadsheet has turned some gene names into dates, which are kept: {listing(dates)}.")
    identity, fingerprint = (digest(part, rows) for part in member.digests())
    return Dataset(
        name=member.name.name,
        format="Table",
        paths=(member.origin,),
        identity=identity,
        fingerprint=digest(fingerprint, options.decimal),
        cells=matrix.shape[0],
        cell_names=lambda: cells,
        assays=(_assay(matrix, open_cells, features, contents.stored_values),),
        default_assay=ASSAY,
        default_reason=f"The table's rows are {rows}, since {why}.",
        columns=columns,
        notes=tuple(notes),
    )


def _assay(matrix: Matrix, open_cells: Callable[[Context], Matrix], features: Features, stored: int) -> Assay:
    verdict, unused = judge_values(sample_of(matrix, stored), "rna", features.names), tuple[int, ...]()
    if verdict.cytometry or (looks_like_panel(features.names.tolist()) and verdict.kind not in EXPRESSION_KINDS):
        features = channel_features(features.ids.tolist(), features.names.tolist())
        unused = left_out(features)
        markers = np.setdiff1d(np.arange(matrix.shape[1]), unused)
        alone = judge_values(sample_of(select_columns(matrix, markers), stored), "cytometry", features.ids[markers])
        verdict = alone if alone.kind == "ready" or verdict.kind is None else verdict
    modality: Modality = "cytometry" if verdict.cytometry or unused else "rna"
    return Assay(
        ASSAY,
        modality,
        matrix.shape,
        stored,
        features,
        open_cells,
        verdict.kind,
        verdict.reason,
        verdict.scaled,
        unused,
    )


def _names(names: list[str], count: int) -> Array:
    return np.array(names, object) if names else numbered(count)


def _names_column(contents: Contents) -> int | None:
    """The text column that names the rows: one of barcodes or gene ids, one headed as names, or one of no repeats."""

    def rank(place: int) -> tuple[bool, bool, bool]:
        heading, values = contents.text_names[place], contents.text[place]
        sample = values[:SAMPLED_NAMES]
        distinct = len(set(values)) > 0.9 * len(values) and any(sample)
        known = 2 * sum(bool(BARCODE.search(value) or GENE_ID.search(value)) for value in sample) > len(sample)
        headed = bool(CELL_HEADING.fullmatch(heading) or GENE_HEADING.fullmatch(heading))
        worded = not all(value.isdecimal() for value in sample)
        first = place == 0 and not heading and any(sample)
        return (
            known and (distinct or first or headed),
            (headed and any(values)) or (worded and (distinct or first)),
            first,
        )

    ranks = [rank(place) for place in range(len(contents.text))]
    return ranks.index(max(ranks)) if ranks and any(max(ranks)) else None


def _cell_columns(contents: Contents, names_place: int | None) -> dict[str, Column]:
    named = enumerate(zip(unique_names(contents.text_names), contents.text, strict=True))
    return {
        name: text_column(np.array(text, object)) for place, (name, text) in named if place != names_place and any(text)
    }


def _row_features(contents: Contents, ids: Array, notes: list[str]) -> Features:
    """Symbols come from a second column, if one is headed as such. The other columns describe genes, and are unused."""
    others = {
        h: text
        for h, text in zip(contents.text_names, contents.text, strict=True)
        if any(text) and text != ids.tolist()
    }
    symbols = next((heading for heading in others if _SYMBOL_HEADING.search(heading)), None)
    names = (
        ids if symbols is None else np.array([s or i for s, i in zip(others.pop(symbols), ids, strict=True)], object)
    )
    if others:
        notes.append(f"Columns that are not cells are left out: {listing(name or 'unnamed' for name in others)}.")
    return Features(ids, names)
