"""Keeps the names on a map inside it, and off each other."""

from typing import Any

from cellcomb_app.plots.hexbin import Window

LETTER_PIXELS, PADDING_PIXELS, LINE_PIXELS = 6.6, 6, 16
LINE_SHIFTS = (0, 1, -1, 2, -2)


def placed(names: dict[str, list[Any]], window: Window) -> dict[str, list[Any]]:
    """Earlier names keep their places. A later one moves by up to two lines, or waits for a closer zoom."""
    unit_x, line = (window.right - window.left) / window.width, (window.top - window.bottom) / window.height
    line *= LINE_PIXELS
    boxes: list[tuple[float, float, float, str]] = []
    for x, y, text in zip(names["x"], names["y"], names["text"], strict=True):
        reach = (LETTER_PIXELS * len(text) + PADDING_PIXELS) / 2 * unit_x
        x = min(max(x, window.left + reach), window.right - reach)
        beside = [other_y for other_x, other_y, other_reach, _ in boxes if abs(x - other_x) < reach + other_reach]
        heights = (y + shift * line for shift in LINE_SHIFTS)
        free = [height for height in heights if all(abs(height - other) > 0.95 * line for other in beside)]
        boxes += [(x, height, reach, text) for height in free[:1]]
    return {"x": [box[0] for box in boxes], "y": [box[1] for box in boxes], "text": [box[3] for box in boxes]}
