"""Which genes or channels several files have in common."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from cellcomb.arrays import Array
from cellcomb.errors import CellcombError
from cellcomb.io.dataset import Assay, Features

FEWEST_SHARED = 0.25
"""Of the smallest file's features. Below it, the files are of different species or panels."""
MOST_LISTED = 8
_VERSION = re.compile(r"^(ENS[A-Z]*\d{6,})\.\d+$")


def listing(names: Iterable[object]) -> str:
    """A few names for a message, and how many more there are."""
    every = [str(name)[:60] for name in names]
    more = f" and {len(every) - MOST_LISTED:,} more" if len(every) > MOST_LISTED else ""
    return ", ".join(every[:MOST_LISTED]) + more


def share_features(assays: Sequence[Assay], samples: Sequence[str]) -> tuple[list[Array], list[str]]:
    """For each assay, the positions of the shared features in the first one's order; and notes on the others."""
    channels = assays[0].modality == "cytometry"
    word = "channels" if channels else "features"
    matches = np.array([_match(assays[0].features, assay.features, channels) for assay in assays])
    positions = list(matches[:, (matches >= 0).all(axis=0)])
    clustered = np.setdiff1d(positions[0], assays[0].left_out)
    if len(clustered) < max(FEWEST_SHARED * min(assay.shape[1] - len(assay.left_out) for assay in assays), 1):
        odd = int((matches >= 0).sum(axis=1).argmin())
        raise CellcombError(
            f"The files share too few {word} to be joined: {len(clustered):,}. {samples[0]} has "
            f"{listing(assays[0].features.names)}, and {samples[odd]} has {listing(assays[odd].features.names)}. "
            "Open files of one panel or reference genome together."
        )
    owners = defaultdict(list)
    for assay, kept, sample in zip(assays, positions, samples, strict=True):
        if len(kept) < assay.shape[1]:
            owners[listing(np.delete(assay.features.names, kept))].append(sample)
    return positions, [
        f"These {word} of {listing(files)} are not in every file, and are left out: {names}."
        for names, files in owners.items()
    ]


def _match(first: Features, other: Features, channels: bool) -> Array:
    """For each of the first's features, its position among the other's, or -1. Repeats pair up in order.

    Genes are the same if their ids are, and channels if their markers are: a detector may carry another marker
    in the next file. The other name counts only where a file has just one name for the feature.
    """
    ours, theirs = _keys(first, channels), _keys(other, channels)
    found, taken = [-1] * len(ours), set[int]()

    def pair(key: Callable[[tuple[str, str]], Hashable], allowed: Callable[[int, int], bool]) -> None:
        free: dict[Hashable, deque[int]] = defaultdict(deque)
        for position, keys in enumerate(theirs):
            if position not in taken:
                free[key(keys)].append(position)
        for place, keys in enumerate(ours):
            if found[place] < 0 and (queue := free.get(key(keys))) and allowed(place, queue[0]):
                found[place] = queue.popleft()
                taken.add(found[place])

    pair(lambda keys: keys, lambda *_: True)
    pair(lambda keys: keys[0], lambda *_: True)
    pair(lambda keys: keys[1], lambda place, position: len(set(ours[place])) == 1 or len(set(theirs[position])) == 1)
    return np.array(found, np.int64)


def _keys(features: Features, channels: bool) -> list[tuple[str, str]]:
    """The name that decides, then the one to fall back on."""
    pairs = zip(features.ids.tolist(), features.names.tolist(), strict=True)
    if channels:
        return [(_plain(name), _plain(detector)) for detector, name in pairs]
    return [(_VERSION.sub(r"\1", gene), _VERSION.sub(r"\1", name)) for gene, name in pairs]


def _plain(name: str) -> str:
    """Panels are typed by hand: HLA-DR, HLA_DR and hladr are one marker."""
    return re.sub(r"[\s_.-]", "", name.casefold())
