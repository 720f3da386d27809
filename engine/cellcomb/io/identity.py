"""Digests of input files: an identity that follows the content, and a fingerprint that follows any change."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

WHOLE_BYTES = 1 << 25
"""Up to this size all of a file, or of a folder, is hashed. Beyond it, evenly spaced pieces are."""
SAMPLED_BYTES = WHOLE_BYTES // 8
SAMPLE_BYTES = 1 << 14


def digest(*parts: object) -> str:
    """A hex digest of values whose `repr` is stable: text, numbers, None, and tuples of these."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def identify(paths: Iterable[Path], *options: object) -> tuple[str, str]:
    """The identity and the fingerprint of files or folders, in the given order.

    `options` are the choices that change what is read, such as a table's orientation; they enter both digests.
    Sampling could miss an edit, so the fingerprint of a large input includes its times of modification.
    """
    contents, times = zip(*map(_describe, paths), strict=True)
    identity = digest(contents, options)
    return identity, digest(identity, times)


def _describe(path: Path) -> tuple[str, list[int]]:
    files = _files_in(path) if path.is_dir() else [path]
    stats = [file.stat() for file in files]
    total = sum(stat.st_size for stat in stats)
    content, passed = hashlib.sha256(), 0
    stride = total * SAMPLE_BYTES // SAMPLED_BYTES
    for file, stat in zip(files, stats, strict=True):
        content.update(repr((file.relative_to(path).as_posix(), stat.st_size)).encode())
        if total <= WHOLE_BYTES:
            content.update(file.read_bytes())
        elif starts := range(-passed % stride, stat.st_size, stride):
            content.update(_sample(file, [*starts, max(stat.st_size - SAMPLE_BYTES, 0)]))
        passed += stat.st_size
    return content.hexdigest(), [] if total <= WHOLE_BYTES else [stat.st_mtime_ns for stat in stats]


def _files_in(folder: Path) -> list[Path]:
    """Without links, and without the files that macOS leaves in any folder that it shows."""
    files = (file for file in folder.rglob("*") if not file.name.startswith(("._", ".DS_Store")))
    return sorted((file for file in files if file.is_file() and not file.is_symlink()), key=Path.as_posix)


def _sample(path: Path, starts: list[int]) -> bytes:
    parts = []
    with path.open("rb", buffering=0) as file:
        for start in starts:
            file.seek(start)
            parts.append(file.read(SAMPLE_BYTES))
    return b"".join(parts)
