"""Reads a file from start to end, gzipped or not, with progress."""

import gzip
import io
import os
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from cellcomb.context import Context
from cellcomb.errors import CellcombError
from cellcomb.progress import Stage

LONGEST_LINE = 1 << 27
"""Characters: a header of five million barcodes."""
BUFFER_BYTES = 1 << 16
DAMAGED = (EOFError, zlib.error, gzip.BadGzipFile, tarfile.TarError, zipfile.BadZipFile)


class _Watched(io.FileIO):
    def __init__(self, path: Path, context: Context, stage: str) -> None:
        super().__init__(path)
        self.report, self.stage, self.size = context.report, stage, os.fstat(self.fileno()).st_size

    def readinto(self, buffer: Any) -> int | None:
        self.report(Stage(self.stage, self.tell(), self.size))
        return super().readinto(buffer)


def is_gzipped(path: Path) -> bool:
    """By content, since browsers often unpack a download and keep its name."""
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


@contextmanager
def open_bytes(path: Path, context: Context, stage: str) -> Iterator[Any]:
    try:
        with io.BufferedReader(_Watched(path, context, stage), BUFFER_BYTES) as file:
            yield gzip.GzipFile(fileobj=file) if is_gzipped(path) else file
    except DAMAGED as error:
        raise CellcombError(
            f"The compressed data are cut off or damaged ({error}). Download or copy the file again."
        ) from None


@contextmanager
def open_lines(path: Path, context: Context, stage: str) -> Iterator[Iterator[str]]:
    try:
        with open_bytes(path, context, stage) as file, io.TextIOWrapper(file, "utf-8-sig") as text:
            yield chain.from_iterable(_runs_of_lines(text))
    except UnicodeDecodeError:
        raise CellcombError('It is not UTF-8 text. Give a table saved as UTF-8 ("CSV UTF-8" in Excel).') from None


def _runs_of_lines(text: io.TextIOWrapper) -> Iterator[Iterator[str]]:
    while start := text.read(BUFFER_BYTES):
        rest = text.readline(LONGEST_LINE)
        if len(rest) == LONGEST_LINE:
            raise CellcombError(f"A line is longer than {LONGEST_LINE:,} characters. Save the data as h5ad or MTX.")
        yield io.StringIO(start + rest)
