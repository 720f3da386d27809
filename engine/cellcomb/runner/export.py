"""A saved run, written out with its dataset."""

from dataclasses import asdict
from pathlib import Path

from cellcomb.arrays import Array
from cellcomb.errors import explained
from cellcomb.io.dataset import Labels
from cellcomb.io.h5ad_export import Additions, write_h5ad
from cellcomb.pipeline.expression import spread
from cellcomb.runner.runner import Runner, recipe_of
from cellcomb.workspace.files import replacing, to_json
from cellcomb.workspace.runs import ASSIGNMENT, Run

RECORDED = ("method", "options", "versions", "created", "figures", "notes")


def export_h5ad(runner: Runner, run: Run, path: Path, *, with_umap: bool) -> list[str]:
    """Returns the places in the file that hold the run's results."""
    assignment, pipeline = runner.workspace.runs.read(run, ASSIGNMENT), runner.pipeline(recipe_of(run))
    columns: dict[str, Labels | Array] = {run.method: Labels(assignment.labels, tuple(map(str, range(run.clusters))))}
    if assignment.confidence is not None:
        columns[f"{run.method}_confidence"] = assignment.confidence
    embeddings = {"X_umap": runner.umap(run).coordinates} if with_umap else {}
    record = to_json({name: value for name, value in asdict(run).items() if name in RECORDED})
    with explained(path.name), replacing(path) as temporary:
        if not pipeline.embedding and pipeline.points_are_components():
            embeddings["X_pca"] = spread(pipeline.points(), pipeline.cells, runner.dataset.cells, float("nan"))
        additions = Additions(columns, embeddings, {"cellcomb": record})
        return write_h5ad(temporary, runner.dataset, run.options["matrix"], additions, runner.context)
