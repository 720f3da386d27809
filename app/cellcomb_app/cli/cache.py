"""Show the size of the cached steps, or clear them. Saved runs are never touched."""

import argparse

from cellcomb.resources import readable_size
from cellcomb.workspace import Workspace
from cellcomb_app.cli.terminal import say


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--clear", action="store_true", help="delete them all")


def execute(arguments: argparse.Namespace) -> None:
    cache = Workspace(arguments.workspace).cache
    if arguments.clear:
        cache.clear()
    say(f"{cache.root} holds {readable_size(cache.size())}; its limit is {readable_size(cache.limit)}.")
