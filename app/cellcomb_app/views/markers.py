"""The genes that mark each cluster."""

from typing import Any

import numpy as np
import panel as pn
import panel_material_ui as pmui

from cellcomb.analysis.markers import Markers
from cellcomb.io.dataset import Features
from cellcomb.io.gene_list import match_genes
from cellcomb_app import markup
from cellcomb_app.forms import COMPACT
from cellcomb_app.plots.heatmaps import marker_heatmap
from cellcomb_app.state.mapping import GENE, MapState
from cellcomb_app.views.tab import TabView

MOST_GENES = 300
MOST_SQUARES = 20_000
TABLE_ROWS = 30
ALL_CLUSTERS = "all"


class MarkersView(TabView):
    def __init__(self, state: MapState) -> None:
        super().__init__(state.session, "markers", "shown")
        self.state = state
        field = COMPACT | {"margin": (8, 4, 2, 4)}
        self._cluster = pmui.Select(
            label="Cluster", options=[ALL_CLUSTERS], **field | {"sizing_mode": None, "width": 100}
        )
        self._count = pmui.Select(
            label="Top genes", options=[1, 2, 3, 5, 10], value=3, **field | {"sizing_mode": None, "width": 100}
        )
        self._pasted = pmui.TextAreaInput(
            label="Or paste genes", rows=1, auto_grow=True, max_rows=4, max_length=100_000, **field
        )
        self._fields = pn.Row(self._cluster, self._count, self._pasted, sizing_mode="stretch_width", margin=(0, 6))
        self._note, self._table = markup.Text(), markup.Text(css_classes=["marker-table"])
        self._heatmap = pn.pane.HoloViews(sizing_mode="stretch_width", linked_axes=False, margin=(0, 10))
        self._count.param.watch(lambda _: self.refresh(), "value")
        self._pasted.param.watch(lambda _: self.refresh(), "value_input")
        self._cluster.param.watch(self._on_cluster, "value")
        state.param.watch(lambda _: self.refresh(), "highlight")

    def __panel__(self) -> Any:
        return pn.Column(self._fields, self._note, self._table, self._heatmap, sizing_mode="stretch_width")

    def draw(self) -> None:
        shown, markers = self.session.shown, self.session.markers
        self._fields.visible = markers is not None
        self._heatmap.object = None
        self._table.set()
        if markers is None:
            self._note.set(markup.empty(self._why_empty()))
            return
        chosen = self._chosen_cluster()
        self._cluster.param.update(
            options=[ALL_CLUSTERS, *shown.clusters.names], value=ALL_CLUSTERS if chosen is None else str(chosen)
        )
        if chosen is None or self._pasted.value_input.strip():
            self._draw_heatmap(markers)
        else:
            self._note.set(
                markup.quiet(f"Cluster {chosen} against all other cells, ranked by AUC, where 1 separates them fully.")
            )
            self._table.set(_table(markers, chosen))

    def _why_empty(self) -> str:
        shown = self.session.shown
        if shown is None:
            return "Press Run to see the genes that mark each cluster."
        if not shown.has_markers:
            return "Markers need counts, logged values or intensities, and this file has none."
        return "The markers are on their way. If they were stopped, click the run in the list to go on."

    def _chosen_cluster(self) -> int | None:
        highlight = self.state.highlight
        return highlight.code if highlight and highlight.categories is self.session.shown.clusters else None

    def _on_cluster(self, event: Any) -> None:
        chosen = None if event.new == ALL_CLUSTERS else int(event.new)
        if chosen is None and self._chosen_cluster() is not None:
            self.state.highlight = None
        elif chosen is not None and chosen != self._chosen_cluster():
            self.state.highlight_category(self.session.shown.clusters, chosen)

    def _draw_heatmap(self, markers: Markers) -> None:
        features, note = markers.top(self._count.value), ""
        if text := self._pasted.value_input.strip():
            match = match_genes(text, Features(markers.ids, markers.names))
            features, note = list(match.positions), match.note
        most = min(MOST_GENES, MOST_SQUARES // len(markers.sizes))
        cut = f" The first {most} of {len(features):,} genes are shown." if len(features) > most else ""
        guide = "Each gene's mean, from its lowest cluster (pale) to its highest (dark). Click to see it on the map."
        none = "" if text else "No gene is raised in one cluster against the others."
        self._note.set(markup.problem(note), markup.quiet(guide + cut if features else none))
        if features:
            squares = marker_heatmap(markers, features[:most], self.session.shown.clusters)
            self._heatmap.object = squares.on_click(
                lambda row, column: self.state.choose_colour(f"{GENE}{markers.positions[features[row]]}")
            )


def _table(markers: Markers, cluster: int) -> markup.Markup:
    elsewhere = markers.share_elsewhere()[cluster]
    rows = (
        (
            str(markers.names[feature]),
            f"{markers.auc[cluster, feature]:.3f}",
            f"{markers.log2_fold_change[cluster, feature]:.2f}",
            f"{markers.mean[cluster, feature]:.2f}",
            f"{markers.share[cluster, feature]:.0%}",
            f"{np.abs(elsewhere[feature]):.0%}",
        )
        for feature in markers.ranked(cluster)[:TABLE_ROWS]
    )
    return markup.table(("Gene", "AUC", "log₂ fold", "Mean", "Cells in", "Cells outside"), rows)
