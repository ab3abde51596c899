"""One event loop in a thread of its own, for concurrent work that blocking code asks for."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from fetchonce.store.forks import ForkSafeLock, at_fork

T = TypeVar("T")

_lock = ForkSafeLock()
_loops: list[asyncio.AbstractEventLoop] = []
_inherited: list[asyncio.AbstractEventLoop] = []


def background_loop() -> asyncio.AbstractEventLoop:
    with _lock:
        if not _loops:
            loop = asyncio.SelectorEventLoop()
            threading.Thread(target=loop.run_forever, name="fetchonce", daemon=True).start()
            _loops.append(loop)
        return _loops[0]


def run_in_background(work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, background_loop())


async def in_thread(work: Callable[[], T]) -> T:
    try:
        return await asyncio.to_thread(work)
    except RuntimeError:  # Once the main thread has ended, no pool of threads takes work.
        return work()


def _disown_loop() -> None:
    _inherited.extend(_loops)
    _loops.clear()


at_fork(child=_disown_loop)
