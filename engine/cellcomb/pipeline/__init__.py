"""Which step feeds which. A step runs when its result is first asked for, unless the cache has it."""

from cellcomb.pipeline.cells import Pipeline

__all__ = ["Pipeline"]
