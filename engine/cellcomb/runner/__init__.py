"""Whole tasks on a dataset, whose results are saved in the workspace."""

from cellcomb.runner.runner import Runner

__all__ = ["Runner"]
