"""What the HoloViews figures share."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import holoviews.plotting.bokeh  # noqa: F401  Registers the backend; `hv.extension` would also load notebook scripts.
from bokeh.palettes import Blues256

from cellcomb_app.plots.tiles import shortened

BLUES = list(Blues256[250:20:-1])
DARK_TEXT, LIGHT_TEXT, NEUTRAL_TEXT = "#202124", "#FFFFFF", "#80868B"


def frame(name: str, height: int, **options: Any) -> dict[str, Any]:
    """Options for a figure that fills the width. `name` is how tests and scripts find it."""

    def finish(plot: Any, element: Any) -> None:
        plot.state.name = name
        plot.state.toolbar.active_drag = None

    return {
        "responsive": True,
        "height": height,
        "toolbar": None,
        "default_tools": [],
        "xlabel": "",
        "ylabel": "",
        "shared_axes": False,
        "fontsize": {"ticks": "8pt", "labels": "9pt", "cticks": "8pt"},
        "hooks": [finish, *options.pop("hooks", [])],
    } | options


def axis_names(names: Iterable[str], longest: int = 26) -> list[str]:
    """Short enough for an axis, and distinct, as its categories must be."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        short = shortened(name, longest)
        while (candidate := f"{short} ({seen[short] + 1})" if seen[short] else short) in distinct:
            seen[short] += 1
        distinct.append(candidate)
    return distinct
