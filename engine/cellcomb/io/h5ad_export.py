"""A dataset and a run's results as one h5ad, written in bounded memory."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from cellcomb.arrays import Array
from cellcomb.context import Context
from cellcomb.io import h5ad_elements as elements
from cellcomb.io.dataset import Dataset, Labels
from cellcomb.io.report import has_channels
from cellcomb.progress import Stage
from cellcomb.resources import require_disk

WORK = "Writing the h5ad"
EXTENDED_GROUPS = ("obs", "obsm", "uns")


@dataclass(frozen=True)
class Additions:
    columns: Mapping[str, Labels | Array]
    embeddings: Mapping[str, Array]
    records: Mapping[str, str]


def write_h5ad(path: Path, dataset: Dataset, matrix: str | None, additions: Additions, context: Context) -> list[str]:
    """Returns where each addition went. Nothing of the input is replaced: a name that is taken gets a number."""
    is_copied = _can_be_extended(dataset)
    if is_copied:
        require_disk(path.parent, dataset.paths[0].stat().st_size, WORK)
        context.report(Stage(WORK))
        shutil.copyfile(dataset.paths[0], path)
    with h5py.File(path, "r+" if is_copied else "w", locking=False) as file:
        if not is_copied:
            _write_anew(file, dataset, matrix, context)
        obs = file["obs"]
        for name, column in dataset.columns.items():
            if not (is_copied and name in obs):
                elements.add_column(obs, _free_name(obs, name), column.read())
        return _add(file, additions)


def _can_be_extended(dataset: Dataset) -> bool:
    """An h5ad of anndata 0.8 or later is copied, which keeps even what cellcomb does not read."""
    if dataset.format != "h5ad" or len(dataset.paths) != 1:
        return False
    with h5py.File(dataset.paths[0], locking=False) as file:
        # Writing through a link could change another file.
        if not all(isinstance(file.get(name, getlink=True), h5py.HardLink | None) for name in EXTENDED_GROUPS):
            return False
        obs = file["obs"].attrs if "obs" in file else {}
        return bool(obs.get("encoding-version") == "0.2.0" and "column-order" in obs)


def _write_anew(file: Any, dataset: Dataset, matrix: str | None, context: Context) -> None:
    elements.mark(file, "anndata", "0.1.0")
    elements.new_table(file, "obs", dataset.cell_names())
    if matrix or dataset.default_assay:
        assay = dataset.assay(matrix)
        var = elements.new_table(file, "var", assay.features.names)
        elements.add_column(var, "gene_ids" if assay.modality == "rna" else "id", assay.features.ids)
        write = elements.write_dense if has_channels(assay) else elements.write_sparse
        write(file, "X", assay.open(context), context)
    else:
        elements.new_table(file, "var", np.array([], object))
    obsm = elements.mapping(file, "obsm")
    for name, embedding in dataset.embeddings.items():
        elements.write_dense(obsm, _free_name(obsm, name), embedding, context)


def _add(file: Any, additions: Additions) -> list[str]:
    writers: tuple[Callable[..., None], ...] = (elements.add_column, elements.write_array, elements.write_text)
    contents: tuple[Mapping[str, Any], ...] = (additions.columns, additions.embeddings, additions.records)
    places = []
    for group_name, write, content in zip(EXTENDED_GROUPS, writers, contents, strict=True):
        group = elements.mapping(file, group_name)
        for wanted, values in content.items():
            write(group, name := _free_name(group, wanted), values)
            places.append(f'{group_name}["{name}"]')
    return places


def _free_name(group: Any, wanted: str) -> str:
    """HDF5 would take a slash, or a dot alone, for a path."""
    name, taken = wanted.replace("/", "_").replace("\0", "") or "unnamed", {*group, "."}
    numbered = (f"{name}_{number}" for number in count(2))
    return name if name not in taken else next(each for each in numbered if each not in taken)
