"""What a user can set for k-means."""

from typing import Literal

from cellcomb.parameters import Parameters, setting


class KMeansParameters(Parameters):
    clusters: int = setting(10, "Clusters", "How many clusters to make (k).", main=True, ge=1, le=1000)
    batch_size: int = setting(
        10_000, "Batch size", "How many random cells move the centroids at each iteration.", main=True, ge=10
    )
    algorithm: Literal["mini-batch", "lloyd"] = setting(
        "mini-batch",
        "Algorithm",
        "mini-batch learns from random batches. lloyd is classic k-means: it reads every cell at every iteration, "
        "which is slower and fits slightly closer.",
    )
    starts: int = setting(
        20, "Starts", "How many starting positions to try. The one that fits best is kept.", ge=1, le=1000
    )
    seeding: Literal["k-means++", "random"] = setting(
        "k-means++",
        "Starting centroids",
        "k-means++ spreads them out, which finds small groups. random takes any cells.",
    )
    iterations: int = setting(
        300, "Iteration limit", "For each start, and again for the best start on all cells.", ge=1, le=100_000
    )
    tolerance: float = setting(
        0.001, "Tolerance", "Stop when no centroid moves by more than this share of the cells' spread.", ge=0, le=1
    )
