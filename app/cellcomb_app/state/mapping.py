"""What the map shows: where the cells are, and what colours them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import param

from cellcomb.arrays import Array
from cellcomb.errors import CellcombError
from cellcomb.io.dataset import Features
from cellcomb.io.gene_list import match_genes
from cellcomb.matrix.source import as_dense, collect
from cellcomb.pipeline.expression import expression_assay
from cellcomb.recipe import Recipe
from cellcomb.runner import Runner
from cellcomb.runner.runner import recipe_of, umap_key
from cellcomb.workspace.runs import Map
from cellcomb_app.colouring import Categories, Numbers
from cellcomb_app.services import authors_map
from cellcomb_app.state.labelings import column_of
from cellcomb_app.state.session import Session

UMAP, PLANE, EMBEDDING = "umap", "plane", "embedding:"
CLUSTERS, CONFIDENCE, COLUMN, QC, GENE = "clusters", "confidence", "column:", "qc:", "gene:"
PLANE_TITLE = "Principal components"


@dataclass(frozen=True, eq=False)
class Highlight:
    """Cells drawn as points on top, since a majority colour hides rare ones."""

    title: str
    cells: Array
    colour: str
    categories: Categories | None = None
    code: int = -1


class MapState(param.Parameterized):
    layout_choice = param.String(UMAP)
    colour_choice = param.String(CLUSTERS)
    layout = param.Parameter(doc="A Map.")
    caption = param.String()
    is_sampled = param.Boolean()
    colouring = param.Parameter()
    second_colouring = param.Parameter(doc="Where set, a second map shows it, with linked zoom.")
    highlight = param.Parameter()
    qc_columns = param.Dict({})

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._layout_key = ""
        session.param.watch(self._on_change, ["dataset", "shown"])
        session.param.watch(self._on_live, "live")

    def layout_options(self) -> dict[str, str]:
        embeddings = self.session.dataset.embeddings if self.session.dataset else {}
        own = {f"{name} (in the file)": EMBEDDING + name for name, each in embeddings.items() if each.shape[1] >= 2}
        return {"UMAP": UMAP, PLANE_TITLE: PLANE} | own

    def colour_options(self) -> dict[str, str]:
        dataset, shown = self.session.dataset, self.session.shown
        options = {"Clusters": CLUSTERS}
        if shown and shown.confidence is not None:
            options["Confidence"] = CONFIDENCE
        options |= {name: QC + name for name in self.qc_columns}
        if self.colour_choice.startswith(GENE) and (features := self.features()):
            options[f"Gene {features.names[int(self.colour_choice.removeprefix(GENE))]}"] = self.colour_choice
        for name in dataset.columns if dataset else ():
            options[f"{name} (in the file)" if name in options else name] = COLUMN + name
        return options

    def features(self) -> Features | None:
        """What can be looked up: the genes of the shown run's matrix, or of the one that a run would use."""
        dataset, recipe = self.session.dataset, self._recipe()
        if not dataset or not (recipe.opening.matrix or dataset.default_assay):
            return None
        return (expression_assay(dataset, recipe.opening.matrix) or dataset.assay(recipe.opening.matrix)).features

    def choose_layout(self, choice: str) -> None:
        self.layout_choice, shown = choice, self.session.shown
        self.session.requests.drop("layout")
        if choice.startswith(EMBEDDING):
            self._load_embedding(choice.removeprefix(EMBEDDING))
        elif not shown:
            self._set_layout("", None, "")
        elif choice == PLANE:
            self._set_layout(shown.run.maps["plane"], shown.plane, "The first two principal components.")
        else:
            self.load_umap(full=self.session.services.workspace.runs.has_map(umap_key(shown.run, full=True)))

    def load_umap(self, *, full: bool) -> None:
        session, run = self.session, self.session.shown.run
        key, runs = umap_key(run, full=full), session.services.workspace.runs

        def loaded(layout: Map) -> None:
            self._set_layout(key, layout, layout.note or "UMAP.", is_sampled=bool(layout.note))

        def stopped(message: str) -> None:
            session.fail(message)
            self.choose_layout(UMAP if full else PLANE)

        if key == self._layout_key:
            return
        if runs.has_map(key):
            session.ask("layout", "Loading the map", lambda _: runs.read_map(key), loaded)
            return
        if not full:
            self._set_layout(run.maps["plane"], session.shown.plane, "Principal components, until the UMAP is ready.")
        session.requests.follow("layout", session.services.umap(session.dataset, run, full=full), loaded, stopped)

    def choose_colour(self, choice: str) -> None:
        self.colour_choice, shown = choice, self.session.shown
        self.session.requests.drop("colour")
        name = choice.partition(":")[2]
        if choice.startswith(COLUMN):
            self._load_colour(name, lambda runner: column_of(runner.dataset, name))
        elif choice.startswith(GENE):
            self._load_gene(int(name))
        elif choice.startswith(QC):
            self.colouring = Numbers(name, self.qc_columns[name])
        elif choice == CONFIDENCE:
            self.colouring = Numbers("Confidence", shown.confidence)
        else:
            self.colouring = shown.clusters if shown else None

    def colour_by_gene(self, name: str) -> None:
        with self.session.showing_errors():
            features = self.features()
            if features is None:
                raise CellcombError("There is no matrix to look a gene up in. Choose one under File check.")
            match = match_genes(name, features)
            if not match.positions:
                raise CellcombError(match.note)
            self.choose_colour(f"{GENE}{match.positions[0]}")

    def highlight_category(self, categories: Categories, code: int) -> None:
        """Choosing the highlighted category again clears it."""
        name = categories.names[code]
        title = f"Cluster {name}" if self.session.shown and categories is self.session.shown.clusters else name
        if self.highlight and self.highlight.title == title:
            self.highlight = None
        else:
            self.highlight = Highlight(
                title, np.flatnonzero(categories.codes == code), categories.colours[code], categories, code
            )

    def show_pair(self, first: Categories, second: Categories) -> None:
        self.session.requests.drop("colour")
        self.param.update(colouring=first, second_colouring=second)

    def close_pair(self) -> None:
        self.second_colouring = None
        self.choose_colour(self.colour_choice)

    def _recipe(self) -> Recipe:
        session = self.session
        if session.shown:
            return recipe_of(session.shown.run)
        return Recipe.of(session.method, kind=session.preparation.get("kind"))

    def _set_layout(self, key: str, layout: Map | None, caption: str, *, is_sampled: bool = False) -> None:
        same, self._layout_key = key == self._layout_key, key  # The same map keeps its zoom.
        self.param.update(layout=self.layout if same else layout, caption=caption, is_sampled=is_sampled)

    def _load_embedding(self, name: str) -> None:
        def read(runner: Runner) -> Map:
            source = runner.dataset.embeddings[name]
            return Map(collect(lambda block: as_dense(block)[:, :2], source, 2, runner.context, f"Reading {name}"), "")

        key = EMBEDDING + name
        if key != self._layout_key:
            self.session.ask(
                "layout", name, read, lambda layout: self._set_layout(key, layout, f"{name}, from the file.")
            )

    def _load_gene(self, position: int) -> None:
        def read(runner: Runner) -> Numbers:
            expression = runner.expression(recipe)
            return Numbers(str(expression.features.names[position]), expression.of(position))

        recipe = self._recipe()
        self._load_colour("Gene", read)

    def _load_colour(self, title: str, read: Callable[[Runner], Any]) -> None:
        def loaded(colouring: Any) -> None:
            self.colouring = colouring

        self.session.ask("colour", title, read, loaded, self.session.services.reading)

    def _on_change(self, *events: Any) -> None:
        with param.parameterized.batch_call_watchers(self):
            if any(event.name == "dataset" for event in events):
                self._on_dataset()
            else:
                self._on_run()

    def _on_dataset(self) -> None:
        self._layout_key, own = "", authors_map(self.session.dataset)
        self.param.update(layout=None, caption="", colouring=None, second_colouring=None, highlight=None, qc_columns={})
        labels = [name for name, column in self.session.dataset.columns.items() if column.is_labels]
        self.choose_layout(EMBEDDING + own if own else UMAP)
        self.choose_colour(COLUMN + labels[0] if own and labels else CLUSTERS)

    def _on_run(self) -> None:
        def read_qc(runner: Runner) -> dict[str, Array]:
            return runner.expression(recipe_of(shown.run)).qc_columns()

        def loaded(columns: dict[str, Array]) -> None:
            self.qc_columns = columns

        shown = self.session.shown
        self.param.update(highlight=None, second_colouring=None)
        self.choose_layout(self.layout_choice)
        self.choose_colour(CLUSTERS)
        if shown and shown.has_markers:
            self.session.ask("qc", "Measuring cells", read_qc, loaded, self.session.services.reading)

    def _on_live(self, _: Any) -> None:
        live = self.session.live
        if live and live.plane and self.layout is None:
            self._set_layout("live", live.plane, "Principal components, while the clusters form.")
        elif not live and self._layout_key == "live":
            self.caption = "The first two principal components."
