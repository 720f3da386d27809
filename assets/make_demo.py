"""Builds the demo dataset from the PBMCs that scanpy ships. Run it as `python assets/make_demo.py`."""

import anndata
import numpy as np
import pandas as pd
import scanpy
from scipy import sparse

from cellcomb_assets import DEMO

NORMALISED_TOTAL = 1e4


def main() -> None:
    source = scanpy.datasets.pbmc68k_reduced()
    totals = source.obs["n_counts"].to_numpy()[:, None]
    counts = np.round(np.expm1(source.raw.X.toarray()) * totals / NORMALISED_TOTAL)
    cells = pd.DataFrame({"published_label": source.obs["bulk_labels"]}).rename_axis(None)
    genes = pd.DataFrame(index=source.raw.var_names).rename_axis(None)
    anndata.AnnData(sparse.csr_matrix(counts.astype(np.int32)), cells, genes).write_h5ad(DEMO, compression="gzip")


if __name__ == "__main__":
    main()
