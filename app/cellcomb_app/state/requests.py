"""The jobs that a tab waits for. Workers never touch the page: the tab polls, and then uses their results."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cellcomb.jobs import Job


@dataclass(frozen=True)
class _Request:
    job: Job
    then: Callable[[Any], None]
    otherwise: Callable[[str], None]


class Requests:
    def __init__(self, on_error: Callable[[str], None]) -> None:
        self._on_error = on_error
        self._pending: dict[object, _Request] = {}

    def follow(
        self, slot: object, job: Job, then: Callable[[Any], None], otherwise: Callable[[str], None] | None = None
    ) -> None:
        """A slot holds one job, so that a late answer never overwrites a newer one.

        `otherwise` gets the message of a job that failed, or an empty one if it was cancelled.
        """
        self.drop(slot)
        self._pending[slot] = _Request(job, then, otherwise or self._on_error)

    def job(self, slot: object) -> Job | None:
        return self._pending[slot].job if slot in self._pending else None

    def own_jobs(self) -> list[Job]:
        """Those that no other tab can be waiting for."""
        return [request.job for request in self._pending.values() if request.job.key is None]

    def drop(self, slot: object) -> None:
        request = self._pending.pop(slot, None)
        if request and request.job.key is None:
            request.job.cancel()

    def drop_all(self) -> None:
        for slot in list(self._pending):
            self.drop(slot)

    def deliver(self) -> None:
        for slot, request in list(self._pending.items()):
            if not request.job.is_active and self._pending.get(slot) is request:
                del self._pending[slot]
                if request.job.status == "done":
                    request.then(request.job.result)
                else:
                    request.otherwise(request.job.error)
