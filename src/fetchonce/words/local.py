"""Carrying sites to this machine's threads. Each waits for its site on the shared event loop."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from fetchonce.client.work import UnitLost
from fetchonce.core.errors import Error
from fetchonce.words.crawling.limits import MACHINE
from fetchonce.words.reading import pool
from fetchonce.words.unit import run_unit

if TYPE_CHECKING:
    from fetchonce.client.work import Json
    from fetchonce.core.store import Store

MAX_SITES = 200
_SITES_PER_ROUND, _ROUND_SECONDS = 16, 0.05
_MAX_QUEUED = 24
_CLOSING_SECONDS = 3.0


class LocalCarrier:
    """See `Carrier`. It is its units' `Workplace` too."""

    workers = None
    environment = os.environ

    def __init__(self, shared: Json, store: Store, on_page: Callable[[], object]) -> None:
        self.store = store
        self.capacity = _SITES_PER_ROUND
        self._shared, self._on_page = shared, on_page
        self._threads: dict[str, threading.Thread] = {}
        self._results: SimpleQueue[tuple[str, Json | Error]] = SimpleQueue()
        self._is_closed = False
        pool.use_every_core()

    def is_withdrawn(self) -> bool:
        return self._is_closed

    def submit(self, unit_id: str, unit: Json) -> None:
        thread = threading.Thread(target=self._run, args=(unit_id, unit), daemon=True)
        thread.start()
        self._threads[unit_id] = thread

    def _run(self, unit_id: str, unit: Json) -> None:
        result: Json | Error
        try:
            result = run_unit(self._shared, unit, self, self._on_page)
        except Error as error:
            result = error
        except Exception as error:  # One strange site must not cost the other thousands.
            result = UnitLost(f"{type(error).__name__}: {error}")
        self._results.put((unit_id, result))

    def collect(self, timeout: float) -> list[tuple[str, Json | UnitLost]]:
        results: list[tuple[str, Json | UnitLost]] = []
        with suppress(Empty):
            while True:
                wait = 0 if results else min(timeout, _ROUND_SECONDS)
                unit_id, result = self._results.get(timeout=wait)
                del self._threads[unit_id]
                if isinstance(result, Error) and not isinstance(result, UnitLost):
                    raise result
                results.append((unit_id, result))
        # On a busy machine, one more site would only take memory and slow the others.
        is_busy = pool.is_overloaded() or MACHINE.queued > _MAX_QUEUED
        room = 0 if is_busy else _SITES_PER_ROUND
        self.capacity = max(min(len(self._threads) + room, MAX_SITES), 1)
        return results

    def close(self) -> None:
        self._is_closed = True
        deadline = time.monotonic() + _CLOSING_SECONDS
        for thread in self._threads.values():
            thread.join(max(deadline - time.monotonic(), 0))
