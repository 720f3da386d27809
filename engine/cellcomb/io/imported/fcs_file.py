"""One data set of an FCS file. FlowIO parses it; since FlowIO cannot read part of the events, NumPy reads those."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flowio
import numpy as np
from flowio.exceptions import FCSParsingError

from cellcomb.arrays import Array
from cellcomb.errors import CellcombError
from cellcomb.matrix.source import Block, Matrix

HEADER_BYTES = 58
MOST_CHANNELS = 2_000
REMEDY = "Copy it again, or export it again from the cytometer's software."
_BYTE_ORDERS = {"1,2,3,4": "<", "1,2": "<", "1,2,3,4,5,6,7,8": "<", "4,3,2,1": ">", "2,1": ">", "8,7,6,5,4,3,2,1": ">"}
_WIDTHS = {"I": (8, 16, 24, 32, 64), "F": (32,), "D": (64,)}


@dataclass(frozen=True)
class Channel:
    detector: str
    stain: str
    bytes: int
    whole: bool
    range: float
    decades: float
    """Of a logarithmic amplifier, whose output starts at `lowest`. 0 for a linear one."""
    lowest: float
    gain: float


@dataclass(frozen=True)
class FcsFile:
    version: str
    keywords: Mapping[str, str]
    """In lower case, and without the dollar sign."""
    channels: tuple[Channel, ...]
    events: int
    start: int
    byte_order: str
    notes: tuple[str, ...]


class Events(Matrix):
    """The values as they are stored."""

    def __init__(self, path: Path, file: FcsFile) -> None:
        self.path, self.file, self.shape = path, file, (file.events, len(file.channels))
        self.offsets = np.cumsum([0, *(channel.bytes for channel in file.channels)]).tolist()

    def read(self, start: int, stop: int) -> Block:
        size, count = self.offsets[-1], max(stop - start, 0)
        records = np.fromfile(self.path, np.uint8, count * size, offset=self.file.start + start * size)
        if len(records) < count * size:
            raise CellcombError(f"{self.path.name} has become shorter since it was opened. Open it again.")
        records, channels = records.reshape(count, size), self.file.channels
        with np.errstate(over="ignore", invalid="ignore"):
            if all(not channel.whole and channel.bytes == 4 for channel in channels):
                return records.view(self.file.byte_order + "f4").astype(np.float32, copy=False)
            block = np.empty((count, len(channels)), np.float32)
            for column, (channel, offset) in enumerate(zip(channels, self.offsets, strict=False)):
                block[:, column] = _decode(records[:, offset : offset + channel.bytes], channel, self.file.byte_order)
        return block


def _decode(raw: Array, channel: Channel, order: str) -> Array:
    """Only integers are masked to their range: their spare bits may hold flags. A float's range is a hint."""
    if not channel.whole:
        return raw.view(f"{order}f{channel.bytes}")[:, 0]
    padded = np.zeros((len(raw), 8), np.uint8)
    padded[:, : channel.bytes] = raw if order == "<" else raw[:, ::-1]
    bits = min((int(np.ceil(channel.range)) - 1).bit_length(), 64) if channel.range > 1 else 64
    masked: Array = padded.view("<u8")[:, 0] & np.uint64((1 << bits) - 1)
    return masked


def open_fcs(path: Path, data_set: int) -> FcsFile:
    """`data_set` counts from 1."""
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES)
    if not header.startswith(b"FCS"):
        raise CellcombError(f"This is no FCS file, whatever its name says. {REMEDY}")
    if b"-" in header[10:26]:
        raise CellcombError(f"The file's header is damaged. {REMEDY}")
    try:
        parsed, base = _parse(path, 0), 0
        for found in range(1, data_set):
            if (step := int(parsed.text.get("nextdata", "0"))) <= 0:
                raise CellcombError(f"The file has no data set {data_set}. Choose one up to {found} (--data-set).")
            base += step
            parsed = _parse(path, base)
        return _describe(parsed, base, data_set)
    except KeyError as error:
        raise CellcombError(f"The file lacks the keyword ${str(error.args[0]).upper()}. {REMEDY}") from None
    except (FCSParsingError, EOFError):
        raise CellcombError(f"The file is cut off. {REMEDY}") from None
    except (ValueError, IndexError, OverflowError, re.error) as error:
        raise CellcombError(f"The file's description of its events is damaged ({error}). {REMEDY}") from None


class _Keywords(flowio.FlowData):  # type: ignore[misc]
    """Without the analysis segment, which is not needed, and whose offsets are often wrong."""

    def _FlowData__parse_analysis(self, *place: int) -> dict[str, str]:
        return {}


def _parse(path: Path, base: int) -> Any:
    """FlowIO refuses offsets beyond the file's end; those in the header get a turn if the keywords' are."""

    def parse(use_header: bool) -> Any:
        with path.open("rb") as file:
            return _Keywords(file, True, True, use_header, only_text=True, nextdata_offset=base)

    try:
        return parse(use_header=False)
    except (FCSParsingError, KeyError, ValueError):
        return parse(use_header=True)


def _describe(parsed: Any, base: int, data_set: int) -> FcsFile:
    keywords = {key.strip(): value.strip() for key, value in parsed.text.items()}
    for key in list(keywords):
        # An empty value, though forbidden, is common. It reads as an escaped delimiter, which joins two keywords.
        keywords.setdefault(re.split(r"[/|\\\f\x1e*!]", key)[-1], keywords[key])
    order = _BYTE_ORDERS.get(keywords["byteord"].replace(" ", ""))
    if keywords.get("mode", "L").upper() != "L" or order is None or not 0 < parsed.channel_count <= MOST_CHANNELS:
        raise CellcombError(
            f"The file is not a list of events with up to {MOST_CHANNELS:,} channels in a usual byte order. "
            "Export it as FCS 3.1."
        )
    channels = tuple(_channel(keywords, number) for number in range(1, parsed.channel_count + 1))
    start, notes = _find_events(parsed, keywords, sum(channel.bytes for channel in channels), base)
    if int(keywords.get("nextdata", "0")) or data_set > 1:
        notes.append(f"The file holds several data sets. Number {data_set} is read; --data-set chooses another.")
    return FcsFile(parsed.version, keywords, channels, parsed.event_count, base + start, order, tuple(notes))


def _channel(keywords: Mapping[str, str], number: int) -> Channel:
    def value(key: str, default: str = "") -> str:
        return keywords.get(f"p{number}{key}") or default

    datatype, bits = value("datatype", keywords["datatype"]).upper(), keywords[f"p{number}b"]
    if not bits.isdecimal() or int(bits) not in _WIDTHS.get(datatype, ()):
        raise CellcombError(f"Events of type {datatype[:9]} in {bits[:9]} bits cannot be read. Export it as FCS 3.1.")
    decades, lowest = map(float, value("e", "0,0").split(","))
    numbers = float(value("r", "0")), decades, lowest or 1.0, float(value("g", "1")) or 1.0
    if not np.isfinite(numbers).all():
        raise ValueError(f"channel {number} has no finite scale")
    return Channel(value("n", f"channel {number}"), value("s"), int(bits) // 8, datatype == "I", *numbers)


def _find_events(parsed: Any, keywords: Mapping[str, str], record: int, base: int) -> tuple[int, list[str]]:
    """Where the events start. The header and the keywords both say; the one that fits the event count is right."""
    needed, header = parsed.event_count * record, parsed.header
    spans = {(header["data_start"], header["data_stop"])} - {(0, 0)}
    if (
        parsed.version != "2.0"
        and keywords.get("begindata", "").isdecimal()
        and keywords.get("enddata", "").isdecimal()
    ):
        spans |= {(int(keywords["begindata"]), int(keywords["enddata"]))} - {(0, 0)}
    if parsed.event_count == 0 and all(stop - start < record - 1 for start, stop in spans):
        return 0, []
    excess = sorted((abs(stop + 1 - start - needed), start) for start, stop in spans if start >= header["text_stop"])
    if not excess or excess[0][0] >= max(record, 2) or needed < 0:
        raise CellcombError(f"The space for events does not fit the {parsed.event_count:,} that it counts. {REMEDY}")
    if len({start for slack, start in excess if slack == excess[0][0]}) > 1:
        raise CellcombError(f"The file gives two different places for its events. {REMEDY}")
    if base + excess[0][1] + needed > parsed.file_size:
        raise EOFError
    odd = len(spans) > 1 or excess[0][0] > 1
    return excess[0][1], ["The file's offsets disagree. Those that fit its count of events are used."] * odd
