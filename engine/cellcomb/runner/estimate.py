"""What a run will need, worked out from the file's shape before any value is read."""

from dataclasses import dataclass
from pathlib import Path

from cellcomb.io.dataset import Dataset
from cellcomb.pipeline.assay import MOST_PLAIN_FEATURES
from cellcomb.pipeline.cells import chosen_embedding
from cellcomb.pipeline.expression import index_bytes
from cellcomb.preprocess.kinds import EXPRESSION_KINDS
from cellcomb.recipe import ALL_FEATURES, Recipe
from cellcomb.resources import BYTES_PER_WORKER, Resources, readable_size, require_disk

PROGRAM_BYTES = 300_000_000
BYTES_PER_CELL = 150
"""Measures, labels, names and coordinates."""

VARIABLE_BYTES_PER_VALUE = 0.5
"""About an eighth of the stored values are of variable genes."""

THREAD_SECONDS_PER_VALUE = 40e-9
"""Two passes over a compressed file, and PCA, on the processor of docs/performance.md."""


@dataclass(frozen=True)
class Estimate:
    memory: float
    disk: float
    index_disk: float
    seconds: float
    """To prepare the cells, which is nearly all of a k-means run."""

    def require(self, resources: Resources, workspace: Path) -> None:
        resources.require_memory(self.memory, "This run")
        require_disk(workspace, self.disk, "This run")

    def __str__(self) -> str:
        duration = f"{self.seconds / 60:.0f} min" if self.seconds > 90 else f"{max(self.seconds, 1):.0f} s"
        return (
            f"Estimate: {readable_size(self.memory)} of memory, {readable_size(self.disk + self.index_disk)} of disk, "
            f"and {duration} to prepare the cells."
        )


def estimate(dataset: Dataset, recipe: Recipe, resources: Resources) -> Estimate:
    preparation, variable_disk, index_disk = recipe.preparation, 0.0, 0
    if embedding := chosen_embedding(dataset, preparation.space):
        width = dataset.embeddings[embedding].shape[1]
        values = dataset.cells * width
    else:
        assay = dataset.assay(recipe.opening.matrix)
        width, values, index_disk = assay.shape[1], assay.stored_values, index_bytes(assay)
        if preparation.space == ALL_FEATURES:
            width = 0
        elif (preparation.kind or assay.kind) in EXPRESSION_KINDS or width > MOST_PLAIN_FEATURES:
            width, variable_disk = min(preparation.components, width), VARIABLE_BYTES_PER_VALUE * values
    points = dataset.cells * (4 * width + BYTES_PER_CELL)
    blocks = min(resources.workers * BYTES_PER_WORKER, 32 * values)
    seconds = THREAD_SECONDS_PER_VALUE * values / resources.workers
    return Estimate(PROGRAM_BYTES + points + blocks, points + variable_disk, index_disk, seconds)
