"""Simulated points with known types, for benchmarks and tests."""

import numpy as np

ROWS_AT_ONCE = 100_000
RAREST_SHARE_OF_LARGEST = 0.004


def simulated_points(cells, dimensions=50, types=15, seed=0):
    """Float32 points like principal components, and the type of each, in random order.

    Types are sized in a geometric series, and the rarest of 15 holds about 0.13% of the cells. They come in families
    of three that overlap, each is stretched along a gradient of its own, and variance falls along the dimensions.
    The types depend on the seed and not on `cells`, so sizes can be compared.
    """
    rng = np.random.default_rng(seed)
    spectrum = np.arange(1, dimensions + 1) ** -0.8
    families = rng.normal(size=(-(-types // 3), dimensions)) * 9 * spectrum
    centres = families[rng.permutation(types) // 3] + rng.normal(size=(types, dimensions)) * 2 * np.sqrt(spectrum)
    gradients = rng.normal(size=(types, dimensions)) * 1.2 * spectrum
    spreads = rng.uniform(0.8, 1.2, (types, 1)) * (0.6 + 0.8 * spectrum)
    shares = np.geomspace(1, RAREST_SHARE_OF_LARGEST, types)
    labels = rng.choice(types, cells, p=shares / shares.sum()).astype(np.int32)
    centres -= np.average(centres, axis=0, weights=shares)
    points = np.empty((cells, dimensions), np.float32)
    for start in range(0, cells, ROWS_AT_ONCE):
        part = labels[start : start + ROWS_AT_ONCE]
        noise = rng.standard_normal((len(part), dimensions), np.float32) * spreads[part]
        points[start : start + len(part)] = centres[part] + rng.normal(size=(len(part), 1)) * gradients[part] + noise
    return points, labels


def three_gaussians(cells, genes=1000, seed=0):
    """The accuracy experiment of Hicks et al. 2021: three groups in a plane, projected to genes, with noise."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, cells, p=[0.3, 0.5, 0.2]).astype(np.int32)
    centres, deviations = np.array([[0, 5], [5, 5], [5, 0]]), np.array([[1], [0.1], [1]])
    plane = centres[labels] + deviations[labels] * rng.normal(size=(cells, 2))
    values = plane.astype(np.float32) @ rng.standard_normal((2, genes), np.float32)
    return values + rng.standard_normal((cells, genes), np.float32), labels
