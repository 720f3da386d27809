"""Writes small FCS, MTX and table files, and opens them."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io
from hypothesis import strategies as st
from scipy import sparse

from cellcomb.io.imported import read_imported
from cellcomb.io.options import OpenOptions
from cellcomb.matrix.source import as_dense
from cellcomb.workspace.cache import Cache
from tests.given import context

GENES = ["ACTB", "CD3E", "MS4A1", "MT-CO1", "RPL13", "Xkr4"]
COUNTS = np.random.default_rng(0).poisson([9, 0.3, 0.5, 4, 1500, 0.1], (20, 6))


def barcodes(count):
    return ["".join("ACGT"[(n * 7919 >> 2 * place) & 3] for place in range(16)) + "-1" for n in range(1, count + 1)]


CELLS = barcodes(len(COUNTS))
TABLE = pd.DataFrame(COUNTS, CELLS, GENES)


def opened(path, cache=None, report=lambda event: None, **options):
    cache = cache or Cache(Path(tempfile.mkdtemp(prefix=".cache", dir=path.parent)), 10**9)
    return read_imported(path, OpenOptions(**options), cache, context(report=report))


def values(dataset, name=None):
    assay = dataset.assay(name)
    matrix = assay.open(context())
    assert matrix.shape == assay.shape
    return as_dense(matrix.read(0, assay.shape[0]))


def labels(dataset, name):
    column = dataset.columns[name].read()
    return [column.names[code] if code >= 0 else None for code in column.codes]


def write(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def write_mtx(folder, counts=COUNTS, cells=CELLS, genes=GENES, types=None, prefix=""):
    folder.mkdir(parents=True, exist_ok=True)
    scipy.io.mmwrite(folder / f"{prefix}matrix.mtx", sparse.coo_array(counts.T), symmetry="general")
    write(folder / f"{prefix}barcodes.tsv", "".join(f"{cell}\n" for cell in cells))
    rows = zip(genes, types or ["Gene Expression"] * len(genes), strict=True)
    write(folder / f"{prefix}features.tsv", "".join(f"ENSG{n:011d}\t{g}\t{t}\n" for n, (g, t) in enumerate(rows)))
    return folder


def fcs_bytes(events, detectors, keywords=None, dtype="<f4", header_shift=(0, 0), text_shift=(0, 0), data=None):
    """Unlike FlowIO's writer, this can write integers and faults."""
    dtype = np.dtype(dtype)
    data = np.asarray(events).astype(dtype).tobytes() if data is None else data
    start, stop = 4096, 4096 + len(data) - 1
    pairs = {
        "$BEGINDATA": start + text_shift[0],
        "$ENDDATA": stop + text_shift[1],
        "$BYTEORD": "4,3,2,1" if dtype.byteorder == ">" else "1,2,3,4",
        "$DATATYPE": "I" if dtype.kind == "u" else "FD"[dtype.itemsize == 8],
        "$MODE": "L",
        "$NEXTDATA": 0,
        "$PAR": len(detectors),
        "$TOT": len(events),
    }
    for n, detector in enumerate(detectors, 1):
        pairs |= {
            f"$P{n}N": detector,
            f"$P{n}B": 8 * dtype.itemsize,
            f"$P{n}R": 262144,
            f"$P{n}S": None,
            f"$P{n}E": "0,0",
        }
    text = "/" + "".join(f"{key}/{value}/" for key, value in (pairs | (keywords or {})).items() if value is not None)
    offsets = (58, 57 + len(text.encode()), start + header_shift[0], stop + header_shift[1], 0, 0)
    return ("FCS3.1    " + "".join(f"{offset:8d}" for offset in offsets) + text).encode().ljust(start) + data


@st.composite
def damaged(draw, content, within=None):
    """`content`, cut short or with a few bytes changed."""
    if draw(st.booleans()):
        return content[: draw(st.integers(0, len(content) - 1))]
    changed = bytearray(content)
    for _ in range(draw(st.integers(1, 3))):
        place = draw(st.integers(0, (within or len(content)) - 1))
        changed[place] = draw(st.sampled_from(b'09 -.,/"\n\t\x00\xff') | st.integers(0, 255))
    return bytes(changed)
