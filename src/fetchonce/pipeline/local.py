"""Carrying units on this machine."""

from __future__ import annotations

import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from fetchonce.net.loop_thread import background_loop
from fetchonce.pipeline.unit import run_unit

if TYPE_CHECKING:
    from fetchonce.client.work import Json, UnitLost
    from fetchonce.core.store import Store

_LARGE_UNIT = 4
_MAX_HOLD_SECONDS = 0.05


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
        self._is_collecting = threading.Event()

    def is_withdrawn(self) -> bool:
        return self._is_closed

    def submit(self, unit_id: str, unit: Json) -> None:
        running = self._threads.submit(run_unit, self._shared, unit, self)
        running.add_done_callback(lambda done: self._finished.put((unit_id, done)))

    def collect(self, timeout: float) -> list[tuple[str, Json | UnitLost]]:
        self._is_collecting.set()
        try:
            unit_id, done = self._finished.get(timeout=timeout)
        except Empty:
            return []
        result = done.result()
        if len(result["outcomes"]) >= _LARGE_UNIT:
            self._hold_loop()
        return [(unit_id, result)]

    def _hold_loop(self) -> None:
        """Let the caller write a batch of files alone.

        Two busy threads would pass the GIL at every system call, which costs more than the calls.
        """
        self._is_collecting = threading.Event()
        background_loop().call_soon_threadsafe(self._is_collecting.wait, _MAX_HOLD_SECONDS)

    def close(self) -> None:
        self._is_closed = True
        self._is_collecting.set()
        self._threads.shutdown()
