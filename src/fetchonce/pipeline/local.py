"""Carrying units on this machine: in threads, and in further processes if the CPU is the limit."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from fetchonce.client.travel import options_for_workers
from fetchonce.core.errors import UsageError
from fetchonce.net.cores import usable_cores
from fetchonce.pipeline.unit import run_unit
from fetchonce.store.sqlite import SQLiteStore

if TYPE_CHECKING:
    from fetchonce.client.work import Json, UnitLost
    from fetchonce.core.store import Store
    from fetchonce.pipeline.spread import UnitProcess

_MAX_PROCESSES = 2
"""Two keep the process that writes the files nearly busy."""
_SAMPLE = 200
_FAST_SECONDS = 0.002
"""Downloads that follow each other this closely wait for the CPU more than for the server."""


class Threads:
    """Runs units in this process, and is their `Workplace`."""

    environment = os.environ

    def __init__(
        self,
        shared: Json,
        store: Store,
        count: int,
        on_result: Callable[[str, Json | Exception], None],
    ) -> None:
        self.store = store
        self._shared, self._on_result = shared, on_result
        self._pool = ThreadPoolExecutor(count, "fetchonce-unit")
        self._is_closed = False

    def is_withdrawn(self) -> bool:
        return self._is_closed

    def submit(self, unit_id: str, unit: Json) -> None:
        self._pool.submit(self._run, unit_id, unit)

    def _run(self, unit_id: str, unit: Json) -> None:
        try:
            self._on_result(unit_id, run_unit(self._shared, unit, self))
        except Exception as error:
            self._on_result(unit_id, error)

    def close(self) -> None:
        self._is_closed = True
        self._pool.shutdown()


class LocalCarrier:
    """See `Carrier`."""

    workers = None

    def __init__(self, shared: Json, store: Store, capacity: int) -> None:
        self.capacity = capacity
        self._shared, self._store = shared, store
        self._results: SimpleQueue[tuple[str, Json | Exception | None]] = SimpleQueue()
        self._threads = Threads(shared, store, capacity, self._put)
        self._processes: list[UnitProcess] = []
        self._units: dict[str, Json] = {}
        can_start_python = not getattr(sys, "frozen", False)
        has_cores = usable_cores() > 1
        self._may_spread = isinstance(store, SQLiteStore) and can_start_python and has_cores
        self._sampled, self._sampled_from = 0, time.monotonic()

    def _put(self, unit_id: str, result: Json | Exception | None) -> None:
        self._results.put((unit_id, result))

    def submit(self, unit_id: str, unit: Json) -> None:
        self._units[unit_id] = unit
        idlest_first = sorted(self._processes, key=lambda process: len(process.units))
        if not any(process.submit(unit_id, unit) for process in idlest_first):
            self._threads.submit(unit_id, unit)
        if self._may_spread and len(self._units) > 1:  # One page after another gains nothing.
            self._watch_pace(len(unit["downloads"]))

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
                process = UnitProcess(shared, self._store.location, self.capacity, self._put)
                self._processes.append(process)

    def collect(self, timeout: float) -> list[tuple[str, Json | UnitLost]]:
        try:
            unit_id, result = self._results.get(timeout=timeout)
        except Empty:
            return []
        if result is None:  # Its process died, or met an error that is best raised from here.
            self._threads.submit(unit_id, self._units[unit_id])
            return []
        if isinstance(result, Exception):
            raise result
        del self._units[unit_id]
        return [(unit_id, result)]

    def close(self) -> None:
        for process in self._processes:
            process.stop()
        self._threads.close()
        for process in self._processes:
            process.wait()
