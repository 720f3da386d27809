"""List the saved runs."""

import argparse
import json
from dataclasses import asdict

from cellcomb.workspace import Workspace
from cellcomb_app.cli.terminal import say


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print every run's parameters, seed, versions and figures")


def execute(arguments: argparse.Namespace) -> None:
    workspace = Workspace(arguments.workspace)
    runs = workspace.runs.all()
    if arguments.json:
        print(json.dumps([asdict(run) for run in runs], indent=2))
    else:
        lines = [
            f"{run.number:>4}  {run.created}  {run.dataset_name}  {run.title}: {run.clusters} clusters" for run in runs
        ]
        say(*lines or [f"There are no runs in {workspace.root}."])
