"""What a cytometer's channels are, by their names."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from cellcomb.io.dataset import Features

WIDEST_PANEL = 300
"""A spectral cytometer's raw detectors included."""

_ELEMENTS = "Y|Rh|Pd|Ag|Cd|In|Sn|Te|I|Xe|Cs|Ba|La|Ce|Pr|Nd|Pm|Sm|Eu|Gd|Tb|Dy|Ho|Er|Tm|Yb|Lu|Os|Ir|Pt|Au|Pb|Bi|BCKG"
_ISOTOPE = rf"(?:\d{{2,3}}(?:{_ELEMENTS})|(?!Cd\d+$)(?:{_ELEMENTS})\d{{3}}|Y89)"
METAL = re.compile(rf"(?<![A-Za-z\d]){_ISOTOPE}(?:D[id]|(?![A-Za-z\d]))")
SCATTER = re.compile(r"(?<![A-Z])([VB]?[FS]SC)(?![A-Z])|^[FS]S($|[ _.-]|\d)|scatter|^LightLoss", re.IGNORECASE)
COMPENSATED = re.compile(r"^(FJ)?Comp[-_]|^<(?=.*>$)", re.IGNORECASE)

_TAG = re.compile(rf"^{_ISOTOPE}(?:D[id])?[_ -]+(?=\w)")
_ANTIGEN = re.compile(r"(?<![a-z])(CD\d+|HLA|Ig[ADEGM]|CCR\d|CXCR\d|TCR|Ki-?67)", re.IGNORECASE)
_NOT_A_MARKER = re.compile(
    "|".join(
        (
            r"^time\b|^HDR[-_.]|(event|cell).?length|^(center|offset|(pulse.?)?width|residual|amplitude)$|[-_.]W$",
            r"(?<![a-z])DNA(?![a-z]|-PK)|Ir19[13]|19[13]Ir|intercalator|hoechst|DRAQ|DAPI",
            r"bead|^EQ\d?$|^BC[ _]?\d+\b|barcod|separation.?dist|mahalanobis|^AF[-_.]A$",
            r"viab|live|dead|^L[/_.]?D\b|cisplatin|zombie|7.?AAD|^PI($|[-_.][AH]$)",
            r"label|cluster|population|^(sample|file|event|cell|batch|patient|individual|group)[ _.]?(id|n.*|#)?$",
            r"^(t.?SNE|UMAP|opt.?SNE|viSNE|FlowSOM|OmiqFil|Orig_Row)",
        )
    ),
    re.IGNORECASE,
)


def channel_features(detectors: Sequence[str], stains: Sequence[str]) -> Features:
    """A channel goes by its marker where it has one, without the metal in front: `141Pr_CD3` is CD3."""
    names = [_TAG.sub("", stain.strip()) or detector for detector, stain in zip(detectors, stains, strict=True)]
    return Features(np.array(detectors, object), np.array(names, object))


def left_out(features: Features, logged: Collection[str] = ()) -> tuple[int, ...]:
    """Channels that say nothing of a cell's type, or that repeat another. If that is all of them, none.

    `logged` are the detectors that have a logarithmic amplifier.
    """
    detectors, names = features.ids.tolist(), features.names.tolist()
    unused = _unstained_metals(detectors, names) | _repeats(detectors, logged)
    positions = tuple(
        position
        for position, pair in enumerate(zip(detectors, names, strict=True))
        if pair[0] in unused or any(_NOT_A_MARKER.search(text) or SCATTER.search(text) for text in pair)
    )
    return positions if len(positions) < len(names) else ()


def _unstained_metals(detectors: list[str], names: list[str]) -> set[str]:
    """A mass cytometer also records isotopes that no antibody carries. They show only if others name a marker."""
    metals = {detector: name for detector, name in zip(detectors, names, strict=True) if METAL.search(detector)}
    bare = {detector for detector, name in metals.items() if METAL.fullmatch(re.sub(r"[()]", "", name))}
    return bare if len(bare) < 0.75 * len(metals) else set()


def _repeats(detectors: list[str], logged: Collection[str]) -> set[str]:
    """Of two records of one detector, log is preferred to linear, area to height, and compensated to raw."""
    repeats = set()
    for detector in detectors:
        area = re.sub(r"([-_. ]|Log|Lin)H$", r"\1A", detector)
        for twin in {area, detector.replace("Lin", "Log"), f"Comp-{detector}", f"FJComp-{detector}"} - {detector}:
            if twin in detectors:
                repeats.add(twin if detector in logged and twin not in logged else detector)
    return repeats


def looks_like_panel(names: Sequence[str]) -> bool:
    """Antigens that are merely numbered through, as CD1, CD2 and CD3, may as well be samples."""
    if not 0 < len(names) <= WIDEST_PANEL:
        return False
    if any(SCATTER.match(name) and re.search(r"[-_. ][AHW]$", name) for name in names):
        return True
    antigens = [match[0].upper() for name in names if (match := _ANTIGEN.search(name) or METAL.search(name))]
    numbers = [int(antigen[2:9]) for antigen in antigens if antigen.startswith("CD") and antigen[2:].isdecimal()]
    counted = len(numbers) == len(antigens) and max(numbers, default=0) <= 1.5 * len(numbers)
    return len(set(antigens)) >= max(2, len(names) / 4) and not counted
