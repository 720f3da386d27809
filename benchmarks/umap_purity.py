"""A UMAP fitted on a sample against one fitted on every cell, on simulated components.

Purity is the share of a cell's 15 nearest neighbours on the map that are of its own type.

    python -m benchmarks.umap_purity --cells 1300000
"""

import argparse
import time

import numpy as np
from scipy.spatial import KDTree

from benchmarks.points import simulated_points
from cellcomb.analysis.umap import UmapParameters, embed, warm_up
from cellcomb.context import Context

NEIGHBOURS = 15


def purity(coordinates, types):
    neighbours = KDTree(coordinates).query(coordinates, NEIGHBOURS + 1, workers=-1)[1][:, 1:]
    return (types[neighbours] == types[:, None]).mean(axis=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cells", type=int, default=1_300_000)
    parser.add_argument("--sample", type=int, default=UmapParameters().umap_sample)
    arguments = parser.parse_args()
    points, types = simulated_points(arguments.cells)
    sizes = np.bincount(types)
    warm_up(Context())
    print(f"{len(points):,} simulated cells; the rarest type has {sizes.min():,}")
    print("| Fit | Cells fitted | Seconds | Purity | Rarest type | Worst type |\n|---|---|---|---|---|---|")
    for title, full in (("Sample", False), ("Full", True)):
        start = time.perf_counter()
        layout = embed(points, UmapParameters(umap_sample=arguments.sample, umap_full=full), 0, Context())
        seconds = time.perf_counter() - start
        by_type = np.bincount(types, purity(layout.coordinates, types)) / sizes
        shares = np.average(by_type, weights=sizes), by_type[sizes.argmin()], by_type.min()
        print(f"| {title} | {layout.fitted_cells:,} | {seconds:.0f} |", *(f"{share:.3f} |" for share in shares))


if __name__ == "__main__":
    main()
