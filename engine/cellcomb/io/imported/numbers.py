"""Numbers as tables write them: with a decimal point or comma, grouped or not, or missing."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from cellcomb.arrays import Array
from cellcomb.io.columns import column_from
from cellcomb.io.dataset import Column
from cellcomb.io.imported.delimited import tidy

Decimal: TypeAlias = Literal["point", "comma"]

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null"})
MISSING_LABELS = frozenset({"NA", "N/A", "#N/A"})
_SPACES = " '\u2019"


def _pattern(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}([{grouping}{_SPACES}]\d{{3}})+"
    return re.compile(rf"[+-]?(({whole})([{mark}]\d*)?|[{mark}]\d+)(e[+-]?\d+)?|[+-]?inf(inity)?", re.IGNORECASE)


_PATTERNS: dict[Decimal, re.Pattern[str]] = {"point": _pattern(".", ","), "comma": _pattern(",", ".")}
_PLAIN: dict[Decimal, dict[int, int | None]] = {
    "point": str.maketrans("", "", "," + _SPACES),
    "comma": str.maketrans(",", ".", "." + _SPACES),
}


def is_missing(text: str) -> bool:
    return text.lower() in MISSING


def is_counting(texts: Collection[str]) -> bool:
    return any(all(text == str(number) for number, text in enumerate(texts, start)) for start in (0, 1))


def readings(text: str) -> dict[Decimal, float]:
    """The value under each decimal mark that makes this a number: none for text, and two that differ for 1,234."""
    text = unicodedata.normalize("NFKC", text)
    return {mark: float(text.translate(_PLAIN[mark])) for mark, form in _PATTERNS.items() if form.fullmatch(text)}


def parse(text: str, decimal: Decimal | None) -> float | None:
    """None for text. Where `decimal` is None, also for a number that depends on it."""
    if is_missing(text):
        return math.nan
    found = readings(text)
    if decimal:
        return found.get(decimal)
    return found["point"] if len(found) == 2 and found["point"] == found["comma"] else None


def find_decimal(fields: Iterable[str], separator: str) -> Decimal | None:
    """From numbers that read only one way. Without any, a point, unless commas or semicolons hint at Europe."""
    marked = {field: readings(field) for field in set(fields) if "." in field or "," in field}
    votes = [next(iter(found)) for found in marked.values() if len(found) == 1]
    if votes:
        return max(_PATTERNS, key=votes.count)
    doubtful = separator == ";" or any("," in field and found for field, found in marked.items())
    return None if doubtful else "point"


def text_column(values: Array) -> Column:
    """Numbers if every value is one, and else labels, of which R's and Excel's marks for missing are missing."""
    codes, spelled = pd.factorize(values)
    distinct = [tidy(text) for text in spelled]
    if all(is_missing(text) or readings(text) for text in distinct):
        decimal = find_decimal(distinct, ",")
        numbers = [parse(text, decimal) for text in distinct]
        # Subclusters 1.1 and 1.10, or wells 01 and 1, are different labels and equal numbers.
        spellings = {text.removesuffix(".0") for text in distinct if not is_missing(text)}
        if None not in numbers and len({n for n in numbers if n == n}) >= len(spellings) - len(spellings) // 100:
            return column_from(np.array(numbers, np.float64)[codes])
    return column_from(np.array(["" if text in MISSING_LABELS else text for text in distinct], object)[codes])
