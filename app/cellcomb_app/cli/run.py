"""Cluster one or more files, and save the run in the workspace, where the app finds it."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from cellcomb.analysis.markers import Markers
from cellcomb.errors import CellcombError, explained
from cellcomb.io.export import check_output, write_labels
from cellcomb.io.options import OpenOptions
from cellcomb.methods.listing import DEFAULT_METHOD, METHODS
from cellcomb.parameters import Setting
from cellcomb.recipe import COMMON_PARAMETERS, Recipe
from cellcomb.runner import Runner
from cellcomb.runner.export import export_h5ad
from cellcomb.workspace.files import replacing_text
from cellcomb.workspace.runs import ASSIGNMENT, Run
from cellcomb_app.cli import flags
from cellcomb_app.cli.terminal import progress_bar, say
from cellcomb_app.wording import figures_of

SHOWN_MARKERS = 6


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--method", choices=METHODS, default=DEFAULT_METHOD, help=f"Default: {DEFAULT_METHOD}.")
    parser.add_argument("--labels", type=Path, metavar="OUT.csv", help="write the columns cell,cluster")
    parser.add_argument("--out", type=Path, metavar="OUT.h5ad", help="write the input with the results added")
    parser.add_argument("--no-umap", action="store_true", help="skip the UMAP")
    parser.add_argument("--no-markers", action="store_true", help="skip the markers")
    parser.add_argument(
        "--sweep",
        type=flags.comma_separated,
        metavar="A,B,...",
        help="make a run for each of these values of k or resolution, without UMAP or markers",
    )
    flags.add_settings(parser, "the method", _method_settings())
    common = (group for group in COMMON_PARAMETERS if group is not OpenOptions)
    flags.add_settings(parser, "preparation and map", (setting for group in common for setting in group.settings()))
    flags.add_input(parser)


def _method_settings() -> list[Setting]:
    """One flag for each name. Its help gives the default under each method that has it."""
    owners: dict[str, dict[str, Setting]] = {}
    for method in METHODS.values():
        for setting in method.parameters.settings():
            owners.setdefault(setting.name, {})[method.name] = setting
    merged = []
    for settings in owners.values():
        first = next(iter(settings.values()))
        defaults = ", ".join(
            f"{'automatic' if each.default is None else each.default} for {name}" for name, each in settings.items()
        )
        choices = tuple(dict.fromkeys(choice for each in settings.values() for choice in each.choices))
        merged.append(replace(first, default=defaults, choices=choices))
    return merged


def execute(arguments: argparse.Namespace) -> None:
    with explained(arguments.files[0].name):
        recipe = Recipe.of(arguments.method, **flags.given_settings(arguments))
    outputs = [path for path in (arguments.labels, arguments.out) if path]
    if outputs and arguments.sweep:
        raise CellcombError("A sweep makes several runs, and an output holds one. Run the value that you choose alone.")
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise CellcombError("--labels and --out name the same file. Give each its own.")
    for path in outputs:
        check_output(path, flags.input_paths(arguments))
    with progress_bar() as report:
        runner = Runner(*flags.open_input(arguments, report))
        if arguments.sweep:
            runs = list(runner.sweep(recipe, arguments.sweep, with_plane=False))
            lines = [f"Run {run.number}: {run.title}: {run.clusters} clusters. {figures_of(run)}" for run in runs]
        else:
            lines = _run(runner, recipe, arguments)
    say(*runner.dataset.notes, *lines)


def _run(runner: Runner, recipe: Recipe, arguments: argparse.Namespace) -> list[str]:
    run = runner.cluster(recipe, with_plane=not arguments.no_umap)
    labels = runner.workspace.runs.read(run, ASSIGNMENT).labels
    if arguments.labels:
        with explained(runner.dataset.name), replacing_text(arguments.labels) as file:
            write_labels(file, runner.dataset.cell_names(), labels)
    markers = runner.markers(run) if not arguments.no_markers and runner.can_find_markers(run) else None
    map_note = "" if arguments.no_umap else runner.umap(run).note
    sizes = np.bincount(labels[labels >= 0])
    clusters = [f"{cluster:>7} {size:>10,}  {_best(markers, cluster)}" for cluster, size in enumerate(sizes)]
    header = f"cluster      cells  {'top markers' if markers else ''}"
    places = export_h5ad(runner, run, arguments.out, with_umap=not arguments.no_umap) if arguments.out else []
    written = f"{arguments.out} has the results in {', '.join(places)}." if places else ""
    return [line for line in (*_heading(run), map_note, header, *clusters, written) if line]


def _heading(run: Run) -> list[str]:
    return [
        f"Run {run.number}: {run.title}: {run.clusters} clusters of {run.cells:,} cells.",
        *run.notes,
        figures_of(run),
    ]


def _best(markers: Markers | None, cluster: int) -> str:
    return ", ".join(markers.names[markers.best(cluster, SHOWN_MARKERS)]) if markers else ""
