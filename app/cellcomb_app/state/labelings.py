"""Runs and label columns as coloured categories."""

from itertools import pairwise

from cellcomb.analysis.agreement import contingency
from cellcomb.io.dataset import Dataset, Labels
from cellcomb.workspace.runs import ASSIGNMENT, Run, Runs
from cellcomb_app.colouring import Categories, Numbers, carried_slots

_slots: dict[str, tuple[int, ...]] = {}
"""By run. Shared between tabs, and kept, so that a run's colours stay when an earlier run is deleted."""


def name_of(run: Run) -> str:
    return f"#{run.number} {run.title}"


def clusters_of(run: Run, runs: Runs) -> Categories:
    """Each cluster has the colour of its match in the run before."""
    if run.folder not in _slots:
        _carry_colours([earlier for earlier in runs.of(run.dataset) if earlier.number < run.number] + [run], runs)
    names = tuple(str(cluster) for cluster in range(run.clusters))
    return Categories(name_of(run), runs.read(run, ASSIGNMENT).labels, names, _slots[run.folder])


def _carry_colours(chain: list[Run], runs: Runs) -> None:
    _slots.setdefault(chain[0].folder, tuple(range(chain[0].clusters)))
    for earlier, run in pairwise(chain):
        if run.folder not in _slots:
            before, after = (runs.read(each, ASSIGNMENT).labels for each in (earlier, run))
            _slots[run.folder] = carried_slots(contingency(before, after).matching(), _slots[earlier.folder])


def column_of(dataset: Dataset, name: str) -> Categories | Numbers:
    values = dataset.columns[name].read()
    return Categories.of(name, values) if isinstance(values, Labels) else Numbers(name, values)
