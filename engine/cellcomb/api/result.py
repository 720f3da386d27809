"""A run's results, in memory and in the types that analysts use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cellcomb.analysis.markers import Markers
from cellcomb.arrays import Array
from cellcomb.errors import CellcombError
from cellcomb.workspace.runs import Model, Run


@dataclass(frozen=True)
class Result:
    """Arrays have a row for every cell of the input, in its order."""

    run: Run
    """Its number, parameters, versions, figures and notes."""
    labels: pd.Series
    """Categories "0", "1", ..., the largest first; missing for a cell that was left out."""
    confidence: Array | None
    umap: Array | None
    marker_statistics: Markers | None
    model: Model | None

    def __repr__(self) -> str:
        return f"<Run {self.run.number}: {self.run.title}: {self.run.clusters} clusters of {self.run.cells:,} cells>"

    @cached_property
    def markers(self) -> pd.DataFrame:
        """A row for every cluster and feature, the best markers of each cluster first."""
        if self.marker_statistics is None:
            raise CellcombError("This run has no markers: they were turned off, or the file has no unscaled values.")
        return marker_table(self.marker_statistics)


def label_series(labels: Array, clusters: int, cell_names: Array) -> pd.Series:
    categories = pd.Categorical.from_codes(labels, [str(cluster) for cluster in range(clusters)])
    return pd.Series(categories, index=pd.Index(cell_names, name="cell"), name="cluster")


def marker_table(markers: Markers) -> pd.DataFrame:
    order = np.array([markers.ranked(cluster) for cluster in range(len(markers.sizes))])
    statistics = {
        "auc": markers.auc,
        "log2_fold_change": markers.log2_fold_change,
        "mean": markers.mean,
        "share": markers.share,
        "share_elsewhere": markers.share_elsewhere(),
    }
    return pd.DataFrame(
        {
            "cluster": np.repeat(np.arange(len(order)).astype(str), order.shape[1]),
            "gene": markers.names[order.ravel()],
            "id": markers.ids[order.ravel()],
            **{name: np.take_along_axis(values, order, axis=1).ravel() for name, values in statistics.items()},
        }
    )
