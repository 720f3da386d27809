"""Undoes HDF5's shuffle, which stores the first bytes of all a chunk's values, then the second bytes, and so on."""

from typing import Any

import numpy as np

from cellcomb.arrays import Array, kernel


def unshuffle(chunks: Array, dtype: np.dtype[Any]) -> Array:
    """`chunks` has the bytes of a chunk in each row. The result has its values."""
    values = np.empty((len(chunks), chunks.shape[1] // dtype.itemsize), dtype)
    if not unshuffle_into(chunks, dtype, 0, values.reshape(-1)):
        planes, parts = chunks.reshape(len(chunks), dtype.itemsize, -1), values.view(np.uint8)
        for byte in range(dtype.itemsize):
            parts[:, byte :: dtype.itemsize] = planes[:, byte]
    return values


def unshuffle_into(chunks: Array, dtype: np.dtype[Any], first: int, out: Array) -> bool:
    """Write the values from `first` on straight into `out`, for the common pairs of types. False for the others."""
    whole = dtype.kind in "iu"
    if dtype.itemsize == 8 and out.dtype == dtype:
        _join_eight(chunks, first, out.view(np.uint64))
    elif dtype.itemsize == 4 and out.dtype == dtype:
        _join_four(chunks, 4, first, out.view(np.int32), False)
    elif dtype == np.int32 and out.dtype == np.float32:
        _join_four(chunks, 4, first, out.view(np.int32), True)
    elif whole and dtype.itemsize >= 4 and out.dtype == np.int32:
        _join_four(chunks, dtype.itemsize, first, out, False)
    else:
        return False
    return True


@kernel
def _join_four(chunks: Array, planes: int, first: int, out: Array, as_floats: bool) -> None:
    """The low four bytes of each value. If any higher byte is set, the values become -1, which no index is."""
    length, done = chunks.shape[1] // planes, 0
    while done < len(out):
        chunk, start = divmod(first + done, length)
        count, raw = min(length - start, len(out) - done), chunks[chunk]
        a, b, c, d = raw[start:], raw[length + start :], raw[2 * length + start :], raw[3 * length + start :]
        words = out[done:]
        if as_floats:
            floats = words.view(np.float32)
            for i in range(count):
                floats[i] = np.int32(np.int32(a[i]) | np.int32(b[i]) << 8 | np.int32(c[i]) << 16 | np.int32(d[i]) << 24)
        else:
            for i in range(count):
                words[i] = np.int32(a[i]) | np.int32(b[i]) << 8 | np.int32(c[i]) << 16 | np.int32(d[i]) << 24
        high = np.uint8(0)
        for plane in range(4, planes):
            rest = raw[plane * length + start :]
            for i in range(count):
                high = np.uint8(high | rest[i])
        for i in range(count if high else 0):
            words[i] = -1
        done += count


@kernel
def _join_eight(chunks: Array, first: int, out: Array) -> None:
    length, done = chunks.shape[1] // 8, 0
    while done < len(out):
        chunk, start = divmod(first + done, length)
        count, raw, words = min(length - start, len(out) - done), chunks[chunk][start:], out[done:]
        for i in range(count):
            word = np.uint64(0)
            for plane in range(8):
                word |= np.uint64(raw[np.uint64(plane * length + i)]) << np.uint64(8 * plane)
            words[i] = word
        done += count
