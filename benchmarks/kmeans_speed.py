"""k-means at its defaults beside scikit-learn's MiniBatchKMeans at several batch sizes, on simulated points.

    python -m benchmarks.kmeans_speed --cells 1300000

Each time covers fitting, labelling every cell and the WCSS. Times are medians over the seeds, and WCSS is the mean.
"""

import argparse
import time

import numpy as np
from sklearn.cluster import MiniBatchKMeans
from threadpoolctl import threadpool_limits

from benchmarks.points import simulated_points
from cellcomb.context import Context
from cellcomb.matrix.source import InMemory
from cellcomb.methods.kmeans import KMeansParameters, fit
from cellcomb.resources import Resources

ROWS_AT_ONCE = 100_000


def ours(points, clusters, threads, seed):
    found = fit(InMemory(points), KMeansParameters(clusters=clusters), seed, Context(Resources(threads)))
    return found.centroids, found.labels


def theirs(points, clusters, threads, batch_size, seed):
    with threadpool_limits(threads):
        found = MiniBatchKMeans(clusters, batch_size=batch_size, random_state=seed).fit(points)
    return found.cluster_centers_, found.labels_


def wcss(points, centroids, labels):
    """Summed in float64 for both sides, since scikit-learn sums its own in float32."""
    parts = (slice(start, start + ROWS_AT_ONCE) for start in range(0, len(points), ROWS_AT_ONCE))
    return sum(np.square(points[part] - centroids[labels[part]]).sum(dtype=np.float64) for part in parts)


def measure(title, seeds, run, points, *arguments):
    run(points[:20_000], *arguments, 0)
    seconds, costs = [], []
    for seed in range(seeds):
        started = time.perf_counter()
        found = run(points, *arguments, seed)
        seconds.append(time.perf_counter() - started)
        costs.append(wcss(points, *found))
    print(f"| {title} | {np.median(seconds):.2f} s | {np.mean(costs):.5g} |", flush=True)
    return np.median(seconds), np.mean(costs)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cells", type=int, default=1_300_000)
    parser.add_argument("--clusters", type=int, default=15)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1024, 4096, 16_384, 65_536, 262_144])
    arguments = parser.parse_args()
    points, _ = simulated_points(arguments.cells)
    shared = points, arguments.clusters, arguments.threads
    print(f"{arguments.cells:,} simulated cells by 50, k = {arguments.clusters}, {arguments.threads} threads\n")
    print("| Program | Time | WCSS |\n|---|---|---|")
    seconds, cost = measure("cellcomb", arguments.seeds, ours, *shared)
    peers = [
        measure(f"MiniBatchKMeans, batches of {size:,}", arguments.seeds, theirs, *shared, size)
        for size in arguments.batch_sizes
    ]
    fastest, lowest = np.min(peers, axis=0)
    print(f"\n{fastest / seconds:.1f} times as fast as its fastest, with {cost / lowest:.4f} times its lowest WCSS.")


if __name__ == "__main__":
    main()
