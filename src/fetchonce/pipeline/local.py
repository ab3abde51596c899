"""Carrying units on this machine: in this process, and in further ones if the CPU is the limit."""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from fetchonce.client.travel import options_for_workers
from fetchonce.core.errors import UsageError
from fetchonce.net.cores import usable_cores
from fetchonce.pipeline.unit import Units
from fetchonce.store.sqlite import SQLiteStore

if TYPE_CHECKING:
    from concurrent.futures import Future

    from fetchonce.client.work import Json, UnitLost
    from fetchonce.core.store import Store
    from fetchonce.pipeline.spread import UnitProcess

_MAX_PROCESSES = 2
"""Two keep the process that writes the files nearly busy."""
_QUICK_SECONDS = 0.05
"""A unit that takes longer leaves the calling thread free to show progress."""
_SAMPLE = 200
_FAST_SECONDS = 0.002
"""Downloads that follow each other this closely wait for the CPU more than for the server."""


class LocalCarrier:
    """See `Carrier`."""

    workers = None

    def __init__(self, shared: Json, store: Store, capacity: int) -> None:
        self.capacity = capacity
        self._shared, self._store = shared, store
        self._here = Units(shared, store, os.environ)
        self._processes: list[UnitProcess] = []
        self._units: dict[str, Json] = {}
        self._started_here: dict[str, Future[Json]] = {}
        self._alone: str | None = None
        """The only unit, which is not begun until it is clear whether others come."""
        self._was_quick = False
        self._results: SimpleQueue[tuple[str, Json | None]] = SimpleQueue()
        can_start_python = not getattr(sys, "frozen", False)
        has_cores = usable_cores() > 1
        self._may_spread = isinstance(store, SQLiteStore) and can_start_python and has_cores
        self._sampled, self._sampled_from = 0, time.monotonic()

    def _put(self, unit_id: str, result: Json | None = None) -> None:
        self._results.put((unit_id, result))

    def submit(self, unit_id: str, unit: Json) -> None:
        self._units[unit_id] = unit
        if len(self._units) == 1 and self._was_quick and self._here.can_run_alone(unit):
            self._alone = unit_id
            return
        if self._alone is not None:
            self._start_here(self._alone)
            self._alone = None
        idlest_first = sorted(self._processes, key=lambda process: len(process.units))
        if not any(process.submit(unit_id, unit) for process in idlest_first):
            self._start_here(unit_id)
        if self._may_spread and len(self._units) > 1:  # One page after another gains nothing.
            self._watch_pace(len(unit["downloads"]))

    def _start_here(self, unit_id: str) -> None:
        work = self._started_here[unit_id] = self._here.start(self._units[unit_id])
        work.add_done_callback(lambda _: self._put(unit_id))

    def _watch_pace(self, downloads: int) -> None:
        self._sampled += downloads
        if self._sampled >= _SAMPLE:
            now = time.monotonic()
            if now - self._sampled_from < self._sampled * _FAST_SECONDS:
                self._spread()
            self._sampled, self._sampled_from = 0, now

    def _spread(self) -> None:
        from fetchonce.pipeline.spread import UnitProcess

        self._may_spread = False
        with suppress(UsageError, OSError):  # A function as `reject` cannot travel.
            options = list(map(options_for_workers, self._shared["options"]))
            shared = self._shared | {"options": options}
            for _ in range(min(_MAX_PROCESSES, self.capacity)):
                self._processes.append(UnitProcess(shared, self._store.location, self._put))

    def collect(self, timeout: float) -> list[tuple[str, Json | UnitLost]]:
        if self._alone is not None and timeout:
            # In a chain of pages, the way to the event loop and back takes as long as a page.
            unit_id, self._alone = self._alone, None
            return self._finish(unit_id, self._here.run_alone(self._units[unit_id]))
        try:
            unit_id, result = self._results.get(timeout=timeout)
        except Empty:
            return []
        if unit_id in self._started_here:
            result = self._started_here.pop(unit_id).result()
        if result is None:  # Its process died, or met an error that is best raised from here.
            self._start_here(unit_id)
            return []
        return self._finish(unit_id, result)

    def _finish(self, unit_id: str, result: Json) -> list[tuple[str, Json | UnitLost]]:
        del self._units[unit_id]
        self._was_quick = result["seconds"] < _QUICK_SECONDS
        return [(unit_id, result)]

    def close(self) -> None:
        for process in self._processes:
            process.stop()
        for work in self._started_here.values():
            work.cancel()
        for process in self._processes:
            process.wait()
