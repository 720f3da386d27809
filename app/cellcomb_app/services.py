"""What all tabs share: the workspace and the queues. Jobs belong here, so they outlive a page reload."""

import os
import secrets
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

from cellcomb.analysis.umap import warm_up
from cellcomb.context import Context
from cellcomb.io.dataset import Dataset
from cellcomb.io.open import open_dataset
from cellcomb.io.options import OpenOptions
from cellcomb.jobs import Job, JobQueue
from cellcomb.recipe import Recipe
from cellcomb.resources import Resources
from cellcomb.runner import Runner
from cellcomb.runner.runner import umap_key
from cellcomb.workspace import Workspace
from cellcomb.workspace.cache import key_of
from cellcomb.workspace.runs import Run
from cellcomb_app.access import permitted
from cellcomb_assets import DEMO


@dataclass(frozen=True)
class Source:
    files: tuple[str, ...]
    options: OpenOptions = field(default_factory=OpenOptions)


class Services:
    def __init__(self, workspace: Workspace, resources: Resources, first_files: tuple[str, ...]) -> None:
        self.workspace, self.resources, self.first_files = workspace, resources, first_files
        # A queue for each kind of wait, so that a new run waits for no UMAP, and a click for no pass over a file.
        self.clustering, self.marking, self.mapping, self.reading, self.drawing = (
            JobQueue(resources) for _ in range(5)
        )
        self.revision = 0
        """Rises when a run is saved or deleted."""
        self.warming = self.mapping.submit("Preparing UMAP", self._compile_umap)

    def open(self, source: Source) -> Job:
        def work(context: Context) -> Dataset:
            if source.options.cell_table:
                permitted(source.options.cell_table)
            return open_dataset(
                [permitted(file) for file in source.files], source.options, self.workspace.cache, context
            )

        return self.reading.submit("Opening", work)

    def cluster(self, dataset: Dataset, recipe: Recipe) -> Job:
        def work(runner: Runner) -> Run:
            run = runner.cluster(recipe)
            self.revision += 1
            if runner.can_find_markers(run):
                self.markers(dataset, run)
            if authors_map(dataset) is None:
                self.umap(dataset, run)
            return run

        return self._submit(self.clustering, recipe.title, dataset, work, secrets.token_hex(8))

    def sweep(self, dataset: Dataset, recipe: Recipe, values: Sequence[str]) -> Job:
        def work(runner: Runner) -> Run:
            runs = []
            for run in runner.sweep(recipe, values):
                runs.append(run)
                self.revision += 1
            return runs[len(runs) // 2]

        return self._submit(self.clustering, f"Sweep of {recipe.method.title}", dataset, work, secrets.token_hex(8))

    def markers(self, dataset: Dataset, run: Run) -> Job:
        return self._submit(self.marking, "Markers", dataset, lambda runner: runner.markers(run), run.folder)

    def umap(self, dataset: Dataset, run: Run, *, full: bool = False) -> Job:
        key = umap_key(run, full=full)
        return self._submit(self.mapping, "UMAP", dataset, lambda runner: runner.umap(run, full=full), key)

    def delete(self, run: Run) -> None:
        for job in self.marking.active():
            if job.key == (run.dataset, run.folder):
                job.cancel()
        self.workspace.runs.delete(run)
        self.revision += 1

    def jobs_on(self, dataset: Dataset, *queues: JobQueue) -> list[Job]:
        jobs = (job for queue in queues for job in queue.active())
        return [job for job in jobs if isinstance(job.key, tuple) and job.key[0] == dataset.identity]

    def _compile_umap(self, context: Context) -> None:
        """Once for each installation. A new user would otherwise wait minutes for it after their first run."""
        installation = (
            sys.prefix,
            sys.version,
            os.environ.get("NUMBA_CACHE_DIR"),
            version("umap-learn"),
            version("numba"),
        )
        self.workspace.cache.folder(key_of("compiled umap", installation), lambda _: warm_up(context))

    def _submit(self, queue: JobQueue, title: str, dataset: Dataset, work: Callable[[Runner], Any], key: str) -> Job:
        return queue.submit(
            title, lambda context: work(Runner(dataset, self.workspace, context)), (dataset.identity, key)
        )


def authors_map(dataset: Dataset) -> str | None:
    """The embedding in the file that its author made for looking at, if there is one."""
    flat = [name for name, embedding in dataset.embeddings.items() if embedding.shape[1] == 2]
    return next((name for hint in ("umap", "tsne") for name in flat if hint in name.lower()), None)


_services: list[Services] = []


def start(workspace: Workspace, resources: Resources, first_files: tuple[str, ...]) -> None:
    _services[:] = [Services(workspace, resources, first_files)]


def current() -> Services:
    if not _services:
        start(Workspace(), Resources(), (str(DEMO),))
    return _services[0]
