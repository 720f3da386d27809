"""Specter's time and memory at two sizes, and one member beside the same steps in NumPy and scikit-learn.

    python -m benchmarks.specter_speed --cells 1300000 --clusters 15 50

The points are simulated. Memory is the peak resident size of a process of its own, points included.
"""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.points import simulated_points
from benchmarks.processes import watch_own_memory
from cellcomb.analysis.agreement import ari
from cellcomb.context import Context
from cellcomb.methods.specter import METHOD, SpecterParameters, member
from cellcomb.resources import Resources


def plain_member(points, design, rng):
    """With the same bounded sample and the same iteration limits as ours."""
    from sklearn.cluster import KMeans  # Here, to keep it out of the memory of whole runs.
    from sklearn.neighbors import NearestNeighbors
    from sklearn.preprocessing import normalize

    rows = rng.choice(len(points), min(len(points), member.FITTED_CELLS), replace=False)
    finder = KMeans(design.landmarks, init="random", n_init=1, max_iter=member.LANDMARK_ITERATIONS, random_state=0)
    landmarks = finder.fit(points[rows[: member.CELLS_PER_LANDMARK * design.landmarks]]).cluster_centers_
    distances, found = NearestNeighbors(n_neighbors=design.neighbours).fit(landmarks).kneighbors(points)
    squared = distances.astype(np.float32) ** 2
    weights = np.exp((squared[:, :1] - squared) / (design.gamma * squared[rows, -1].mean()))
    weights /= weights.sum(axis=1, keepdims=True)
    starts = np.arange(len(points) + 1) * design.neighbours
    z = sparse.csr_array((weights.ravel(), found.ravel(), starts), shape=(len(points), design.landmarks))
    scale = 1 / np.sqrt(z[rows].sum(axis=0) + 1e-9)
    values, axes = np.linalg.eigh((z[rows].T @ z[rows]).toarray() * scale * scale[:, None])
    embedded = normalize(z @ (axes[:, -design.vectors :] * scale[:, None] / np.sqrt(values[-design.vectors :])))
    kmeans = KMeans(design.clusters, n_init=1, max_iter=member.SPECTRAL_ITERATIONS, random_state=0)
    return kmeans.fit(embedded[rows]).predict(embedded)


def own_member(points, design, rng):
    return member.member_labels(points, design, rng, lambda: None)


def time_members(run, points, truth, clusters, repeats=3):
    """Median seconds and mean ARI on one thread, as a member has."""
    seconds, scores = [], []
    for seed in range(repeats + 1):
        rng = np.random.default_rng(seed)
        design = member.Design.drawn(len(points), clusters, (0.1, 0.5), rng)
        with threadpool_limits(1):
            started = time.perf_counter()
            labels = run(points if seed else points[:30_000], design, rng)
            seconds.append(time.perf_counter() - started)
        scores.append(ari(truth[: len(labels)], labels))
    return np.median(seconds[1:]), np.mean(scores[1:])


def whole_run(cells, clusters, threads):
    """Seconds, peak bytes and ARI."""

    def run(values, **options):
        given = SimpleNamespace(points=lambda: values, points_are_components=lambda: True)
        return METHOD.run(given, SpecterParameters(clusters=clusters, **options), 0, Context(Resources(threads)))

    peak = watch_own_memory()
    points, truth = simulated_points(cells)
    run(points[:10_000], members=2)
    started = time.perf_counter()
    labels = run(points).labels
    return time.perf_counter() - started, peak(), ari(truth, labels)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cells", type=int, default=1_300_000)
    parser.add_argument("--clusters", type=int, nargs="+", default=[15, 50])
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    print("| Simulated cells | k | Time | Over the tenth's | Peak memory | ARI |\n" + "|---" * 6 + "|")
    for clusters in arguments.clusters:
        tenth = None
        for cells in (arguments.cells // 10, arguments.cells):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                seconds, peak, score = pool.submit(whole_run, cells, clusters, arguments.threads).result()
            tenth = tenth or seconds
            figures = f"{seconds:.1f} s | {seconds / tenth:.1f} | {peak / 1e9:.2f} GB | {score:.3f}"
            print(f"| {cells:,} | {clusters} | {figures} |", flush=True)
    print("\n| One member: cells | k | Ours | Plain | Times as fast | Our ARI | Plain ARI |\n" + "|---" * 7 + "|")
    for cells in (arguments.cells // 10, arguments.cells):
        points, truth = simulated_points(cells)
        clusters = arguments.clusters[0]
        (ours, score), (plain, other) = (
            time_members(run, points, truth, clusters) for run in (own_member, plain_member)
        )
        figures = f"{ours:.2f} s | {plain:.2f} s | {plain / ours:.1f} | {score:.3f} | {other:.3f}"
        print(f"| {cells:,} | {clusters} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
