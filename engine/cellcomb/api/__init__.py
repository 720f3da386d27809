"""AnnData or a path in, results out."""

from cellcomb.api.functions import assign, cluster, compare, open, sweep
from cellcomb.api.result import Result

__all__ = ["Result", "assign", "cluster", "compare", "open", "sweep"]
