"""Work in the background. A job belongs to its queue, not to whoever watches it; watchers poll."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, Literal

from cellcomb.context import Context
from cellcomb.errors import Cancelled, CellcombError, explained
from cellcomb.progress import Event, Stage
from cellcomb.resources import Resources

Status = Literal["waiting", "running", "done", "failed", "cancelled"]

logger = logging.getLogger(__name__)


class Job:
    def __init__(self, title: str, work: Callable[[Context], Any], key: Hashable) -> None:
        self.title, self.key = title, key
        self.status: Status = "waiting"
        self.stage = Stage("Waiting for its turn")
        self.result: Any = None
        self.error = ""
        self._work = work
        self._events: list[Event] = []
        self._stage_began = time.monotonic()
        self._transition = threading.Lock()
        self._cancelled, self._ended = threading.Event(), threading.Event()

    @property
    def is_active(self) -> bool:
        return not self._ended.is_set()

    def events_since(self, cursor: int) -> list[Event]:
        """All but stages, of which only the latest matters."""
        return self._events[cursor:]

    def seconds_left(self) -> float | None:
        """In the current stage, once it has run long enough to tell."""
        stage, elapsed = self.stage, time.monotonic() - self._stage_began
        if not stage.total or not stage.done or elapsed < 1:
            return None
        return elapsed * (stage.total - stage.done) / stage.done

    def cancel(self) -> None:
        with self._transition:
            self._cancelled.set()
            if self.status == "waiting":
                self._end("cancelled")

    def wait(self, seconds: float | None = None) -> bool:
        return self._ended.wait(seconds)

    def run(self, resources: Resources) -> None:
        with self._transition:
            if self.status != "waiting":
                return
            self.status, self.stage = "running", Stage("Starting")
        try:
            with explained(""):
                self.result = self._work(Context(resources, self._report))
        except Cancelled:
            self._end("cancelled")
        except CellcombError as error:
            self._end("failed", str(error))
        except Exception as error:
            logger.exception("%s failed", self.title)
            self._end("failed", f"{self.title} met a fault in cellcomb: {error!r}. The server's log has the details.")
        else:
            self._end("done")

    def _report(self, event: Event) -> None:
        if self._cancelled.is_set():
            raise Cancelled
        if not isinstance(event, Stage):
            self._events.append(event)
            return
        if event.name != self.stage.name or event.done < self.stage.done:
            self._stage_began = time.monotonic()
        self.stage = event

    def _end(self, status: Status, error: str = "") -> None:
        self.error, self.status = error, status
        self._ended.set()


class JobQueue:
    """Runs its jobs one at a time, in order, on a thread of its own."""

    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self._waiting: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self._jobs: list[Job] = []
        self._lock = threading.Lock()
        threading.Thread(target=self._serve, name="cellcomb-jobs", daemon=True).start()

    def submit(self, title: str, work: Callable[[Context], Any], key: Hashable = None) -> Job:
        """An active job with the same `key` is returned in place of a second one."""
        with self._lock:
            self._jobs = self.active()
            for job in self._jobs:
                if key is not None and job.key == key:
                    return job
            self._jobs.append(job := Job(title, work, key))
        self._waiting.put(job)
        return job

    def active(self) -> list[Job]:
        return [job for job in self._jobs if job.is_active]

    def _serve(self) -> None:
        while True:
            self._waiting.get().run(self.resources)
