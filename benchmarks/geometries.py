"""Passes over a simulated dense matrix in each geometry of chunks, beside a plain h5py read of the same file.

    python -m benchmarks.geometries --cells 1000000

One file exists at a time. The contiguous one is not compressed: at 1M cells by 5,000 genes it takes 20 GB.
"""

import argparse
import math
import multiprocessing
import tempfile
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import deflate
import h5py
import numpy as np

from benchmarks.processes import watch_own_memory
from cellcomb.context import Context
from cellcomb.io.hdf5 import read_hierarchy
from cellcomb.io.options import OpenOptions
from cellcomb.matrix.source import map_blocks
from cellcomb.resources import Resources

GEOMETRIES = ("cell", "gene", "rectangles", "contiguous", "single")
TYPES, DRAWN_PER_TYPE, GENES_PER_GROUP = 15, 512, 250
LARGEST_CHUNK_BYTES = (1 << 32) - 1
SLAB_VALUES = 1 << 23
PASSES = 3


class Counts:
    """Any rectangle of one fixed matrix. For each group of genes, a cell copies one of the drawn cells of its type."""

    def __init__(self, cells, genes):
        random = np.random.default_rng(0)
        rates = random.lognormal(-1.8, 1.2, genes) * random.lognormal(0, 0.6, (TYPES, genes))
        drawn = [random.poisson(rate, (DRAWN_PER_TYPE, genes)).clip(max=255).astype(np.uint8) for rate in rates]
        self.drawn, self.types = np.concatenate(drawn), random.integers(TYPES, size=cells, dtype=np.int32)
        within = random.integers(DRAWN_PER_TYPE, size=(math.ceil(genes / GENES_PER_GROUP), cells), dtype=np.int32)
        self.picks = self.types * DRAWN_PER_TYPE + within

    def tile(self, row, column, shape):
        """Zeros beyond the matrix's edges, as a chunk has."""
        values, picks = np.zeros(shape, np.uint8), self.picks[:, row : row + shape[0]]
        end = min(column + shape[1], self.drawn.shape[1])
        for group in range(column // GENES_PER_GROUP, math.ceil(end / GENES_PER_GROUP)):
            first, last = max(group * GENES_PER_GROUP, column), min((group + 1) * GENES_PER_GROUP, end)
            values[: picks.shape[1], first - column : last - column] = self.drawn[picks[group], first:last]
        return values


def chunk_shape(cells, genes, geometry):
    """HDF5Array's default is a million values in the matrix's own proportions. "single" is as few chunks as fit
    HDF5's classic limit of 4 GB each."""
    scale = min(math.sqrt(1e6 / (cells * genes)), 1)
    return {
        "cell": (1, genes),
        "gene": (cells, 1),
        "rectangles": (max(int(cells * scale), 1), max(int(genes * scale), 1)),
        "contiguous": None,
        "single": (math.ceil(cells / math.ceil(4 * cells * genes / LARGEST_CHUNK_BYTES)), genes),
    }[geometry]


def write_dense(path: Path, cells: int, genes: int, geometry: str) -> None:
    """Simulated int32 counts as HDF5Array writes them, with shuffle and gzip. Every geometry has the same values."""
    counts, chunks, rows = Counts(cells, genes), chunk_shape(cells, genes, geometry), max(SLAB_VALUES // genes, 1)
    with h5py.File(path, "w") as file:
        file[".counts_dimnames/1"] = np.char.add(b"gene", np.arange(genes).astype("S8"))
        file[".counts_dimnames/2"] = np.char.add(b"cell", np.arange(cells).astype("S10"))
        file["type"] = counts.types
        filters = {"chunks": chunks, "compression": "gzip", "shuffle": True} if chunks else {}
        matrix = file.create_dataset("counts", (cells, genes), np.int32, **filters)
        if chunks is None:
            for row in range(0, cells, rows):
                matrix[row : row + rows] = counts.tile(row, 0, (min(rows, cells - row), genes)).astype(np.int32)
            return
        step = chunks[0] * (rows if geometry == "cell" else 1)
        origins = [(row, column) for row in range(0, cells, step) for column in range(0, genes, chunks[1])]
        for batch in Context().map(lambda origin: _compress(counts, origin, step, chunks), origins, "Simulating"):
            for origin, stored in batch:
                matrix.id.write_direct_chunk(origin, stored)


def _compress(counts, origin, rows, chunks):
    """The chunks in `rows` rows from `origin`. Shuffled counts under 256 are their low bytes, then zeros."""
    (row, column), (height, width) = origin, chunks
    if height * width > SLAB_VALUES:
        step, stream = max(SLAB_VALUES // width, 1), zlib.compressobj(1)
        shapes = [(start, (min(step, height - start), width)) for start in range(0, height, step)]
        pieces = [stream.compress(counts.tile(row + start, column, shape)) for start, shape in shapes]
        pieces += [stream.compress(bytes(3 * math.prod(shape))) for _, shape in shapes]
        return [(origin, b"".join([*pieces, stream.flush()]))]
    values, zeros = counts.tile(row, column, (rows, width)), bytes(3 * height * width)
    return [
        ((row + start, column), bytes(deflate.zlib_compress(values[start : start + height].tobytes() + zeros, 4)))
        for start in range(0, min(rows, len(counts.types) - row), height)
    ]


def plain_read_seconds(path: Path) -> float:
    """One read by h5py of a file from `write_dense`, in slabs of whole chunks, so that none is inflated twice."""
    started = time.perf_counter()
    with h5py.File(path) as file:
        matrix = file["counts"]
        (cells, genes), (height, width) = matrix.shape, matrix.chunks or (1, matrix.shape[1])
        height *= max(SLAB_VALUES // (height * width), 1) if width == genes else 1
        for row in range(0, cells, height):
            for column in range(0, genes, width):
                matrix[row : row + height, column : column + width]
    return time.perf_counter() - started


class _Scratch:
    def __init__(self, root):
        self.root = root

    def folder(self, key, build):
        if not (folder := self.root / key).exists():
            folder.mkdir()
            build(folder)
        return folder


def _passes(path, threads):
    """Seconds to open and rewrite, seconds for the passes, and the peak resident bytes of this process."""
    peak, context = watch_own_memory(), Context(Resources(threads))
    started = time.perf_counter()
    matrix = read_hierarchy(path, OpenOptions(), _Scratch(path.parent), context).assay().open(context)
    opened = time.perf_counter()
    for _ in range(PASSES):
        rows = sum(map_blocks(lambda block, start: block.shape[0], matrix, context, "Reading"))
        assert rows == matrix.shape[0]
    return opened - started, time.perf_counter() - opened, peak()


def _in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cells", type=int, default=100_000)
    parser.add_argument("--genes", type=int, default=5000)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--geometry", choices=GEOMETRIES, nargs="+", default=GEOMETRIES)
    parser.add_argument("--folder", type=Path, help="where the files are written")
    arguments = parser.parse_args()
    print(f"Simulated counts, {arguments.cells:,} cells by {arguments.genes:,} genes, {arguments.threads} threads\n")
    print(f"| Chunks | h5py read | Open and rewrite | {PASSES} passes | In reads | Peak memory |\n" + "|---" * 6 + "|")
    for geometry in arguments.geometry:
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            write_dense(path := Path(folder, "counts.h5"), arguments.cells, arguments.genes, geometry)
            plain = plain_read_seconds(path)
            opening, passes, peak = _in_new_process(_passes, path, arguments.threads)
        seconds = " | ".join(f"{value:.1f} s" for value in (plain, opening, passes))
        print(f"| {geometry} | {seconds} | {(opening + passes) / plain:.2f} | {peak / 1e9:.2f} GB |", flush=True)


if __name__ == "__main__":
    main()
