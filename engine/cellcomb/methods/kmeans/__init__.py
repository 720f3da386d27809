"""Mini-batch k-means (Sculley 2010; Hicks et al. 2021), in memory or straight from disk."""

from cellcomb.methods.kmeans.assignment import assign
from cellcomb.methods.kmeans.parameters import KMeansParameters
from cellcomb.methods.kmeans.run import METHOD, fit

__all__ = ["METHOD", "KMeansParameters", "assign", "fit"]
