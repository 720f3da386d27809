"""Saved runs: user data, which never depends on the cache or on the input file."""

import json
import secrets
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from cellcomb.analysis.markers import Markers
from cellcomb.arrays import Array
from cellcomb.errors import CellcombError
from cellcomb.workspace.files import FORMAT_VERSION, check_version, load, save, to_json

Content = TypeVar("Content")


@dataclass(frozen=True)
class Run:
    dataset: str
    """The identity of the input."""
    dataset_name: str
    method: str
    title: str
    options: dict[str, Any]
    """Every parameter of every step, and the seed."""
    versions: dict[str, str]
    created: str
    seconds: float
    cells: int
    clusters: int
    figures: dict[str, Any]
    notes: list[str]
    maps: dict[str, str]
    """The keys of its "plane" and its "umap", which runs on the same points share. Either may not be made yet."""
    sweep: str | None = None
    """The same for the runs of one sweep."""
    number: int = 0
    folder: str = ""


@dataclass(frozen=True)
class Assignment:
    """For every cell of the input. A cell that was left out has the label -1."""

    labels: Array
    confidence: Array | None


@dataclass(frozen=True)
class Trace:
    """The live view of a run, for replay."""

    axis: str
    steps: Array
    curves: tuple[str, ...]
    values: Array
    """Steps by curves."""
    centroids: Array | None
    """Steps by clusters by 2, on the run's plane."""
    heatmap_title: str
    heatmap: Array | None


@dataclass(frozen=True)
class Model:
    """All that is needed to give a new cell the label of its nearest centroid."""

    centroids: Array
    embedding: str | None
    kind: str
    target_total: float
    ids: Array
    names: Array
    mean: Array | None
    axes: Array | None


@dataclass(frozen=True)
class Map:
    coordinates: Array
    """Two for every cell of the input, NaN for one that was left out."""
    note: str


@dataclass(frozen=True)
class Part(Generic[Content]):
    name: str
    kind: type[Content]


ASSIGNMENT = Part("assignment", Assignment)
TRACE = Part("trace", Trace)
MODEL = Part("model", Model)
MARKERS = Part("markers", Markers)


class Runs:
    def __init__(self, root: Path) -> None:
        self.root = root
        with self._records() as records:
            version = records.execute("PRAGMA user_version").fetchone()[0]
            check_version(version, root)
            if not version:
                records.execute(
                    "CREATE TABLE IF NOT EXISTS runs "
                    "(number INTEGER PRIMARY KEY AUTOINCREMENT, dataset TEXT NOT NULL, record TEXT NOT NULL)"
                )
                records.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def add(self, run: Run, parts: dict[Part[Any], Any]) -> Run:
        """The record is written last, so a run that is listed is whole."""
        run = replace(run, folder=secrets.token_hex(8))
        self._folder(run).mkdir(parents=True)
        try:
            for part, content in parts.items():
                self.attach(run, part, content)
            with self._records() as records:
                insert = "INSERT INTO runs (dataset, record) VALUES (?, ?)"
                number = records.execute(insert, (run.dataset, to_json(asdict(run)))).lastrowid
        except BaseException:
            shutil.rmtree(self._folder(run), ignore_errors=True)
            raise
        return self.get(number or 0)

    def get(self, number: int) -> Run:
        found = self._select("WHERE number = ?", number)
        if not found:
            raise CellcombError(f"There is no run {number} in {self.root}. `cellcomb runs` lists them.")
        return found[0]

    def of(self, dataset: str) -> list[Run]:
        return self._select("WHERE dataset = ?", dataset)

    def all(self) -> list[Run]:
        return self._select("")

    def delete(self, run: Run) -> None:
        with self._records() as records:
            records.execute("DELETE FROM runs WHERE number = ?", (run.number,))
        shutil.rmtree(self._folder(run), ignore_errors=True)
        for key in set(run.maps.values()) - {key for other in self.all() for key in other.maps.values()}:
            self._map_path(key).unlink(missing_ok=True)

    def attach(self, run: Run, part: Part[Content], content: Content) -> None:
        save(self._part_path(run, part), content)

    def has(self, run: Run, part: Part[Any]) -> bool:
        return self._part_path(run, part).exists()

    def read(self, run: Run, part: Part[Content]) -> Content:
        return load(self._part_path(run, part), part.kind)

    def model(self, number: int) -> Model:
        run = self.get(number)
        if not self.has(run, MODEL):
            raise CellcombError(f"Run {number} has no centroids. New cells can be assigned to a run of k-means.")
        return self.read(run, MODEL)

    def add_map(self, key: str, content: Map) -> None:
        self._map_path(key).parent.mkdir(exist_ok=True)
        save(self._map_path(key), content)

    def has_map(self, key: str) -> bool:
        return self._map_path(key).exists()

    def read_map(self, key: str) -> Map:
        return load(self._map_path(key), Map)

    def _folder(self, run: Run) -> Path:
        return self.root / "runs" / run.folder

    def _part_path(self, run: Run, part: Part[Any]) -> Path:
        return self._folder(run) / f"{part.name}.npz"

    def _map_path(self, key: str) -> Path:
        return self.root / "maps" / f"{key}.npz"

    def _select(self, condition: str, *values: Any) -> list[Run]:
        with self._records() as records:
            rows = records.execute(f"SELECT number, record FROM runs {condition} ORDER BY number", values).fetchall()
        return [Run(**json.loads(record) | {"number": number}) for number, record in rows]

    @contextmanager
    def _records(self) -> Iterator[sqlite3.Connection]:
        path = self.root / "records.sqlite"
        try:
            with closing(sqlite3.connect(path, timeout=30)) as connection, connection:
                yield connection
        except sqlite3.DatabaseError as error:
            raise CellcombError(
                f"The list of runs, {path}, cannot be used: {error}. "
                "Free some disk space, or choose another folder with --workspace."
            ) from error
