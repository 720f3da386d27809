"""One FCS file as a dataset: its values as stored, and as they should be clustered."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from cellcomb.arrays import Array
from cellcomb.context import Context
from cellcomb.io.columns import numbered
from cellcomb.io.dataset import Assay, Dataset, Features, Scratch
from cellcomb.io.identity import digest
from cellcomb.io.imported.channels import METAL, SCATTER, channel_features, left_out
from cellcomb.io.imported.fcs_file import Events, FcsFile, open_fcs
from cellcomb.io.imported.fcs_scale import Scale, choose_spillover, find_stretch, is_amplified, is_logged
from cellcomb.io.imported.members import Member, gunzipped
from cellcomb.io.imported.streams import is_gzipped
from cellcomb.io.options import OpenOptions
from cellcomb.io.values import HIGHEST_FLOW, HIGHEST_LOG, Verdict, judge_values, sample_bounds
from cellcomb.matrix.source import Matrix
from cellcomb.matrix.views import Mapped

_MASS = re.compile(r"cytof|helios|dvs|fluidigm|hyperion|standard ?bio", re.IGNORECASE)
_SPECTRAL = re.compile(r"aurora|northern ?lights|id7000|sp6800|sa3800|spectral|discover|xenith|opteon", re.IGNORECASE)
_SMALL_BY_DESIGN = re.compile(r"macsquant", re.IGNORECASE)
"""Its linear scale ends at 1,000, so an unstained sample has values as small as transformed ones."""

_REASONS = {
    "stored": "The stored values need no correction.",
    "linear": "The amplifiers' logarithms and gains are undone.",
    "compensated": "The values are linear and compensated.",
    "rescaled": "The linear values are stretched from the instrument's short scale to the 18 bits that the "
    "cofactor for flow data assumes.",
}


def read_fcs(member: Member, options: OpenOptions, scratch: Scratch, context: Context) -> Dataset:
    def locate(context: Context) -> Path:
        path = member.locate(context)
        return gunzipped(member, scratch, context) if is_gzipped(path) else path

    file = open_fcs(locate(context), options.data_set)
    features = channel_features([c.detector for c in file.channels], [c.stain for c in file.channels])
    unused = left_out(features, {channel.detector for channel in file.channels if is_logged(channel)})
    events = Events(locate(context), file)
    markers = np.setdiff1d(np.arange(len(file.channels)), unused)
    sample = np.concatenate([events.read(*bounds) for bounds in sample_bounds(file.events, file.events)])
    sample = np.nan_to_num(sample, posinf=0, neginf=0)
    verdict = _judge(file, sample[:, markers], features, markers)
    scales, note = _scales(file, sample, markers, verdict, options) if file.events else ({"stored": None}, "")

    def opener(scale: Scale | None) -> Callable[[Context], Matrix]:
        return lambda context: Mapped(Events(locate(context), file), scale) if scale else Events(locate(context), file)

    def assay(name: str, scale: Scale | None) -> Assay:
        kind, reason = verdict.kind, verdict.reason
        if scale is None and any(is_logged(file.channels[marker]) for marker in markers):
            kind, reason = "ready", "These are the outputs of logarithmic amplifiers, so they are already transformed."
        size = file.events * len(file.channels)
        return Assay(
            name, "cytometry", events.shape, size, features, opener(scale), kind, reason, verdict.scaled, unused
        )

    identity, fingerprint = (digest(part, options.data_set) for part in member.digests())
    return Dataset(
        name=member.name.name,
        format=f"FCS {file.version}",
        paths=(member.origin,),
        identity=identity,
        fingerprint=digest(fingerprint, *scales),
        cells=file.events,
        cell_names=lambda: numbered(file.events),
        assays=tuple(assay(name, scale) for name, scale in scales.items()),
        default_assay=list(scales)[-1],
        default_reason=_REASONS[list(scales)[-1]],
        notes=(*file.notes, note) if note else file.notes,
    )


def _scales(
    file: FcsFile, sample: Array, markers: Array, verdict: Verdict, options: OpenOptions
) -> tuple[dict[str, Scale | None], str]:
    """By name, each more finished than the last; and a note on compensation."""
    scales: dict[str, Scale | None] = {"stored": None}
    linear, transformed = np.nan_to_num(Scale(file.channels)(sample)), verdict.kind == "ready"
    spillover, note = choose_spillover(file, options.compensation, linear, transformed)
    if spillover:
        scales["compensated"] = Scale(file.channels, spillover)
    elif not transformed and any(map(is_amplified, file.channels)):
        scales["linear"] = Scale(file.channels)
    # The range of floats is a hint, which programs that rewrite a file set at will.
    own_ranges = all(c.whole for c in file.channels) or _SMALL_BY_DESIGN.search(file.keywords.get("cyt", ""))
    if verdict.kind == "flow" and own_ranges and (stretch := find_stretch(file.channels, markers)) is not None:
        scales["rescaled"] = Scale(file.channels, spillover, stretch)
    return scales, note


def _judge(file: FcsFile, sample: Array, features: Features, markers: Array) -> Verdict:
    """`sample` holds the markers alone. The instrument decides, unless the values have been transformed since."""
    instrument, detectors = file.keywords.get("cyt", "")[:80], features.ids[markers]
    by_values = judge_values(sample, "cytometry", detectors) if len(sample) else Verdict(None, "There are no events.")
    untouched = _SMALL_BY_DESIGN.search(instrument) and "transformation" not in file.keywords
    if by_values.kind == "ready" and not untouched and np.median(np.abs(sample).max(axis=0)) <= HIGHEST_LOG:
        return by_values
    if _MASS.search(instrument):
        return Verdict("mass", f"The file is from a mass cytometer ({instrument}), and is not yet transformed.")
    if 2 * sum(bool(METAL.search(detector)) for detector in detectors) > len(detectors):
        return Verdict("mass", "The channels are named for metals, so these are raw mass cytometry intensities.")
    if _SPECTRAL.search(instrument):
        return Verdict("spectral", f"The file is from a spectral cytometer ({instrument}), and is not yet transformed.")
    optical = any(SCATTER.search(detector) for detector in features.ids) or any(map(is_logged, file.channels))
    if optical and instrument:
        return Verdict("flow", f"The file is from a flow cytometer ({instrument}), and is not yet transformed.")
    if optical and len(sample) and np.median(sample.max(axis=0)) <= HIGHEST_FLOW:
        return Verdict("flow", "The file has scatter channels and at most 18 bits, as in raw flow cytometry.")
    if by_values.kind == "ready":
        return Verdict(None, "The intensities are large and centred on zero. Say what they are (--kind).")
    return by_values
