"""scanpy's usual route on a Cell Ranger file, for `benchmarks.scale`. Prints the seconds to PCs and to the end."""

import sys
import time


def route(adata):
    """Yields once it has the components."""
    sc.pp.highly_variable_genes(adata, flavor="seurat_v3", n_top_genes=2000)
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.pca(adata, n_comps=50)
    yield
    sc.pp.neighbors(adata)
    sc.tl.leiden(adata, flavor="igraph", n_iterations=2)
    sc.tl.umap(adata)
    sc.tl.rank_genes_groups(adata, "leiden", method="wilcoxon")
    yield


if __name__ == "__main__":
    started = time.perf_counter()
    import scanpy as sc

    sc.settings.n_jobs = -1
    for _ in route(sc.read_10x_h5(sys.argv[1])):
        print(time.perf_counter() - started, flush=True)
