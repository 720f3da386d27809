"""Tables for other programs."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from cellcomb.arrays import Array
from cellcomb.errors import CellcombError

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def check_output(path: Path, inputs: Sequence[Path]) -> None:
    """Called before the work, so that a slip in the name costs neither time nor an input."""
    if not path.parent.is_dir() or path.is_dir():
        raise CellcombError(f"{path} cannot be written. Give a file name in a folder that exists.")
    for source in inputs:
        if path.exists() and (path.samefile(source) or path.resolve().is_relative_to(source.resolve())):
            raise CellcombError(f"{path} is part of the input, which is never changed. Choose another name.")


def write_labels(file: TextIO, cell_names: Array, labels: Array) -> None:
    """A row for every cell; the cluster is empty for one that was left out."""
    rows = zip(map(str, cell_names), (label if label >= 0 else "" for label in labels.tolist()), strict=True)
    write_csv(file, ["cell", "cluster"], rows)


def write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([_as_text(value) if isinstance(value, str) else value for value in row] for row in rows)


def _as_text(text: str) -> str:
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text
