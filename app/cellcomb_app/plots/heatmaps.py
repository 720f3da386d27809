"""The marker heatmap, the ARI matrix and the contingency table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import holoviews as hv
import numpy as np
from bokeh.models import HoverTool

from cellcomb.analysis.markers import Markers
from cellcomb.arrays import Array
from cellcomb_app.colouring import Categories
from cellcomb_app.plots.style import BLUES, DARK_TEXT, LIGHT_TEXT, axis_names, frame

MOST_NUMBERED_COLUMNS = 14
MOST_TABLE_SIDE = 60
PIXELS_PER_LETTER = 5


@dataclass(frozen=True)
class Squares:
    """A figure, and the names on its axes, by which a click is traced to a row and a column."""

    figure: Any
    rows: list[str]
    columns: list[str]

    def on_click(self, action: Callable[[int, int], None]) -> Any:
        """The figure, which calls `action` with the row and column that are clicked."""

        def clicked(x: str, y: str) -> None:
            if x in self.columns and y in self.rows:
                action(self.rows.index(y), self.columns.index(x))

        hv.streams.Tap(source=self.figure).add_subscriber(clicked)
        return self.figure


def marker_heatmap(markers: Markers, features: Sequence[int], clusters: Categories) -> Squares:
    """Each feature's means run from its lowest cluster to its highest, so that weak genes show as well as strong."""
    mean = markers.mean[:, features].T
    lowest = mean.min(axis=1, keepdims=True)
    scaled = (mean - lowest) / np.maximum(np.ptp(mean, axis=1, keepdims=True), 1e-9)
    hover = [
        f"{markers.names[feature]} in cluster {cluster}: mean {markers.mean[cluster, feature]:.2f}, "
        f"in {markers.share[cluster, feature]:.0%} of cells, AUC {markers.auc[cluster, feature]:.2f}"
        for feature in features
        for cluster in range(len(markers.sizes))
    ]

    def colour_strip(plot: Any, element: Any) -> None:
        plot.state.y_range.factors = [*plot.state.y_range.factors, "\u200b"]
        plot.state.rect(
            x=list(clusters.names), y=["\u200b"] * len(clusters.names), width=0.9, height=0.7, color=clusters.colours
        )

    rows = axis_names(markers.names[list(features)])
    return _squares("markers", scaled, rows, list(clusters.names), hover, row_height=13, hooks=[colour_strip])


def ari_matrix(names: Sequence[str], values: Array) -> Squares:
    hover = [
        f"{first} and {second}: " + ("no cell is labelled in both" if np.isnan(value) else f"ARI {value:.3f}")
        for first, row in zip(names, values, strict=True)
        for second, value in zip(names, row, strict=True)
    ]
    texts = ["" if np.isnan(value) else f"{value:.2f}" for value in values.ravel()]
    texts = [text.replace("1.00", "1").replace("0.", ".") for text in texts] if len(names) > 8 else texts
    columns = axis_names((name.split()[0] if name.startswith("#") else name for name in names), 14)
    return _squares(
        "ari", values, axis_names(names, 30), columns, hover, row_height=28 if len(names) < 9 else 20, texts=texts
    )


def contingency_table(counts: Array, first: Categories, second: Categories) -> Squares:
    """Shaded by the share of each row. Columns are ordered so that agreement runs down the diagonal."""
    rows, columns = table_order(counts)
    shown = counts[np.ix_(rows, columns)]
    shares = shown / counts[rows].sum(axis=1, keepdims=True)
    hover = [
        f"{first.names[row]} and {second.names[column]}: {counts[row, column]:,} cells, {share:.0%} of the row"
        for row, row_shares in zip(rows, shares, strict=True)
        for column, share in zip(columns, row_shares, strict=True)
    ]
    texts = [f"{count / 1000:.0f}k" if count >= 10_000 else str(count or "") for count in shown.ravel()]
    names = axis_names(first.names[row] for row in rows), axis_names((second.names[each] for each in columns), 16)
    return _squares("contingency", shares, *names, hover, row_height=20, texts=texts)


def table_order(counts: Array) -> tuple[Array, Array]:
    """The largest rows and columns that hold cells, each column beside the row that gives it the most."""
    rows, columns = (
        np.sort(np.argsort(-sizes, kind="stable")[: min(MOST_TABLE_SIDE, np.count_nonzero(sizes))])
        for sizes in (counts.sum(axis=1), counts.sum(axis=0))
    )
    return rows, columns[np.argsort(counts[np.ix_(rows, columns)].argmax(axis=0), kind="stable")]


def _squares(
    name: str,
    values: Array,
    rows: list[str],
    columns: list[str],
    hover: list[str],
    *,
    row_height: int,
    texts: list[str] | None = None,
    hooks: Sequence[Any] = (),
) -> Squares:
    """`values` run from 0 to 1. They, `hover` and `texts` go row by row."""
    x, y = columns * len(rows), [row for row in rows for _ in columns]
    longest = max(map(len, columns))
    upright = longest * len(columns) * (PIXELS_PER_LETTER + 2) > 300 and longest > 2
    height = row_height * len(rows) + 45 + (PIXELS_PER_LETTER * longest if upright else 0)
    kdims = [hv.Dimension("x", values=columns), hv.Dimension("y", values=rows[::-1])]

    def write_numbers(plot: Any, element: Any) -> None:
        if texts and len(columns) <= MOST_NUMBERED_COLUMNS:
            inks = np.where(values.ravel() > 0.55, LIGHT_TEXT, DARK_TEXT).tolist()
            style = {"text_align": "center", "text_baseline": "middle", "text_font_size": "10px"}
            plot.state.text(x=x, y=y, text=texts, text_color=inks, **style)

    figure = hv.HeatMap((x, y, values.ravel(), hover), kdims, ["value", "hover"]).opts(
        **frame(name, height, hooks=[_plain_axes, write_numbers, *hooks]),
        cmap=BLUES,
        clim=(0, 1),
        xaxis="top",
        xrotation=90 if upright else 0,
        tools=[HoverTool(tooltips="@hover")],
        line_color="white",
        line_alpha=0.3,
        line_width=1,
    )
    return Squares(figure, rows, columns)


def _plain_axes(plot: Any, element: Any) -> None:
    plot.state.axis.axis_line_color = plot.state.axis.major_tick_line_color = plot.state.outline_line_color = None
    plot.state.axis.major_label_standoff = 0
