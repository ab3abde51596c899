"""What a client does beside its calls, all of which ends with the crawl."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_STORE_THREADS = 8


class Chores:
    def __init__(self) -> None:
        self.queues: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """By host, the pages that wait for a turn."""
        self.refreshing: set[bytes] = set()
        # Crawlee's own storage needs the loop's threads, so its callers cannot wait in those.
        self._threads = ThreadPoolExecutor(_STORE_THREADS, "fetchonce-store")
        self._tasks: set[asyncio.Task[object]] = set()

    async def in_thread(self, function: Callable[..., object], *arguments: object) -> object:
        return await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)

    def start(self, chore: Coroutine[Any, Any, object]) -> None:
        task = asyncio.create_task(chore)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def finish(self) -> None:
        await asyncio.gather(*self._tasks)
        self.queues.clear()
