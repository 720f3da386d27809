"""Our CosTaL beside the CosTaL package, from the same matrix to labels.

    python -m benchmarks.costal_speed PEER_PYTHON --flow nilsson_rare.h5ad --cells 20000

PEER_PYTHON is the interpreter of an environment that has the package, which runs on Linux. It depends on the retired
name `sklearn` and omits umap-learn, and its first import compiles, which would count against its memory. So:

    SKLEARN_ALLOW_DEPRECATED_SKLEARN_PACKAGE_INSTALL=True pip install CosTaL umap-learn && python -c "import CosTaL"

Each side runs in a fresh process, and first on a few cells so that compiling is not timed. Memory is the peak resident
size of that process and its children. The RNA cells are simulated.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy import sparse

WARM_UP_CELLS = 300


def own_labels(values):
    from cellcomb.context import Context
    from cellcomb.matrix.source import InMemory
    from cellcomb.methods.costal import METHOD

    cells = SimpleNamespace(profiles=lambda: InMemory(values), cached=lambda step, settings, kind, compute: compute())
    return METHOD.run(cells, METHOD.parameters(), 0, Context()).labels


def peer_labels(values):
    import CosTaL

    return CosTaL.clustering(values, seed=0)


def work(side):
    """In a process of its own, whose folder holds the matrix. Neither side's interpreter has the other's packages."""
    label = own_labels if side == "own" else peer_labels
    values = np.load("values.npy") if Path("values.npy").exists() else sparse.load_npz("values.npz")
    label(values[:WARM_UP_CELLS])
    started = time.perf_counter()
    labels = label(values)
    np.savez(side, labels=labels, seconds=time.perf_counter() - started)


def measure(python, side, folder):
    """Seconds, peak bytes and labels."""
    from benchmarks.processes import measured

    call = f"import runpy; runpy.run_path({str(Path(__file__).resolve())!r})['work']({side!r})"
    peak = measured([python, "-c", call], cwd=folder).peak
    with np.load(Path(folder) / f"{side}.npz") as result:
        return float(result["seconds"]), peak, result["labels"]


def profiles(path, kind, folder):
    """The matrix that a CosTaL run on this file clusters."""
    import cellcomb
    from cellcomb.context import Context
    from cellcomb.pipeline import Pipeline
    from cellcomb.recipe import Recipe
    from cellcomb.workspace import Workspace

    dataset = cellcomb.open(path, workspace=folder)
    matrix = Pipeline(dataset, Recipe.of("costal", kind=kind), Workspace(folder).cache, Context()).profiles()
    return matrix.read(0, matrix.shape[0])


def simulated_profiles(cells, folder):
    from cellcomb.context import Context
    from cellcomb.io.simulate import SimulationParameters, simulate

    simulate(Path(folder) / "simulated.h5", SimulationParameters(cells=cells), Context())
    return profiles(Path(folder) / "simulated.h5", "counts", folder)


def compare(title, values, peer):
    from cellcomb.analysis.agreement import ari

    with tempfile.TemporaryDirectory() as folder:
        if sparse.issparse(values):
            sparse.save_npz(Path(folder) / "values.npz", sparse.csr_matrix(values).sorted_indices(), compressed=False)
        else:
            np.save(Path(folder) / "values.npy", values)
        seconds, peak, labels = measure(sys.executable, "own", folder)
        peer_seconds, peer_peak, peers = measure(peer, "peer", folder)
    print(
        f"| {title} | {values.shape[0]:,} x {values.shape[1]:,} |",
        f"{seconds:.1f} s | {peer_seconds:.1f} s | {peer_seconds / seconds:.1f} |",
        f"{peak / 1e9:.2f} GB | {peer_peak / 1e9:.2f} GB | {peak / peer_peak:.2f} | {ari(labels, peers):.2f} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer_python", type=Path)
    parser.add_argument("--flow", type=Path, help="a file of flow cytometry intensities")
    parser.add_argument("--cells", type=int, default=20_000, help="simulated RNA cells; 0 leaves them out")
    arguments = parser.parse_args()
    peer = arguments.peer_python.absolute()
    print("| Data | Shape | Ours | Package | Times as fast | Our memory | Its memory | Share | ARI between |")
    print("|---" * 9 + "|")
    with tempfile.TemporaryDirectory() as folder:
        if arguments.flow:
            compare(arguments.flow.stem, profiles(arguments.flow, "flow", folder), peer)
        if arguments.cells:
            compare("Simulated RNA", simulated_profiles(arguments.cells, folder), peer)


if __name__ == "__main__":
    main()
