"""Small simulated inputs."""

import anndata
import numpy as np
import pandas as pd
from scipy import sparse


def counts(cells=300, genes=400, types=3, seed=0):
    """Sparse counts of well separated types, and the type of each cell."""
    random = np.random.default_rng(seed)
    base = random.lognormal(-1.5, 1.3, genes)
    rates = base * np.exp(random.normal(0, 1.5, (types, genes)) * (random.random((types, genes)) < 0.25))
    labels = random.integers(types, size=cells)
    values = random.poisson(rates[labels] * random.lognormal(0, 0.3, (cells, 1)))
    return sparse.csr_matrix(values.astype(np.float32)), labels


def annotated(cells=300, genes=400, types=3, seed=0):
    values, labels = counts(cells, genes, types, seed)
    names = [f"MT-{gene}" if gene < 5 else f"GENE{gene}" for gene in range(genes)]
    obs = pd.DataFrame({"type": pd.Categorical(labels.astype(str))}, index=[f"cell{cell}" for cell in range(cells)])
    return anndata.AnnData(values, obs=obs, var=pd.DataFrame(index=names))


def written(adata, path):
    adata.write_h5ad(path)
    return path
