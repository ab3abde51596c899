"""Carrying units on this machine."""

from __future__ import annotations

import os
from concurrent.futures import Future, ThreadPoolExecutor
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from fetchonce.pipeline.unit import run_unit

if TYPE_CHECKING:
    from fetchonce.client.work import Json, UnitLost
    from fetchonce.core.store import Store


class LocalCarrier:
    """A `Carrier`, and the `Workplace` of its units."""

    workers = None
    environment = os.environ

    def __init__(self, shared: Json, store: Store, capacity: int) -> None:
        self.store, self.capacity = store, capacity
        self._shared = shared
        self._threads = ThreadPoolExecutor(capacity, "fetchonce-unit")
        self._finished: SimpleQueue[tuple[str, Future[Json]]] = SimpleQueue()
        self._is_closed = False

    def is_withdrawn(self) -> bool:
        return self._is_closed

    def submit(self, unit_id: str, unit: Json) -> None:
        running = self._threads.submit(run_unit, self._shared, unit, self)
        running.add_done_callback(lambda done: self._finished.put((unit_id, done)))

    def collect(self, timeout: float) -> list[tuple[str, Json | UnitLost]]:
        try:
            unit_id, done = self._finished.get(timeout=timeout)
        except Empty:
            return []
        return [(unit_id, done.result())]

    def close(self) -> None:
        self._is_closed = True
        self._threads.shutdown()
