"""Give the cells of new files the labels of the nearest centroids of a saved k-means run."""

import argparse
from pathlib import Path

import numpy as np

from cellcomb.io.export import check_output, write_labels
from cellcomb.preprocess.qc import QcParameters
from cellcomb.recipe import Preparation
from cellcomb.runner import Runner
from cellcomb.runner.runner import assigning_recipe
from cellcomb.workspace import Workspace
from cellcomb.workspace.files import replacing_text
from cellcomb_app.cli import flags
from cellcomb_app.cli.terminal import progress_bar, say


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--run", type=int, required=True, metavar="N", help="its number, as `cellcomb runs` lists it")
    parser.add_argument("--labels", type=Path, required=True, metavar="OUT.csv", help="write the columns cell,cluster")
    kind = [setting for setting in Preparation.settings() if setting.name == "kind"]
    flags.add_settings(parser, "preparation", [*kind, *QcParameters.settings()])
    flags.add_input(parser)


def execute(arguments: argparse.Namespace) -> None:
    check_output(arguments.labels, flags.input_paths(arguments))
    runs = Workspace(arguments.workspace).runs
    model = runs.model(arguments.run)
    recipe = assigning_recipe(runs.get(arguments.run), **flags.given_settings(arguments))
    with progress_bar() as report:
        runner = Runner(*flags.open_input(arguments, report))
        labels, notes = runner.assign(model, recipe)
    with replacing_text(arguments.labels) as file:
        write_labels(file, runner.dataset.cell_names(), labels)
    say(*notes, f"{np.count_nonzero(labels >= 0):,} cells were assigned to the clusters of run {arguments.run}.")
