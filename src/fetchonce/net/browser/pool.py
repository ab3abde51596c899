"""The tabs of this process, and the browsers behind them. All of it runs on one event loop."""

from __future__ import annotations

import asyncio
import atexit
from collections import Counter
from collections.abc import AsyncIterator, Coroutine, Hashable
from contextlib import asynccontextmanager, suppress
from typing import Any

from fetchonce.net.browser.chromium import Chromium, running
from fetchonce.net.browser.devtools import Crashed, Refused
from fetchonce.net.browser.tab import Tab
from fetchonce.net.cores import usable_cores
from fetchonce.store.forks import at_fork

MAX_TABS = min(16, max(8, 2 * usable_cores()))
PAGES_PER_TAB = 200
BASE_BYTES, BYTES_PER_TAB = 400 * 2**20, 150 * 2**20
"""A browser that outgrows these is replaced, once its pages are done."""
MAX_PAGE_BYTES = 1536 * 2**20
IDLE_SECONDS = 60.0
CHECK_SECONDS = 2.0
_OPEN_SECONDS, _WIPE_SECONDS = 60.0, 3.0


class Pool:
    def __init__(self, program: str) -> None:
        self._program = program
        self._room = asyncio.Semaphore(MAX_TABS)
        self._starting = asyncio.Lock()
        self.current: Chromium | None = None
        """The browser for new pages. Those before it live until their pages are done."""
        self._idle: list[Tab] = []
        self._busy: Counter[Chromium] = Counter()
        self._used_at = 0.0
        self._chores: set[asyncio.Task[None]] = set()

    async def chromium(self) -> Chromium:
        """The current browser, started if need be."""
        self._used_at = asyncio.get_running_loop().time()
        async with self._starting:
            if self.current is None or not self.current.connection.is_open:
                self._retire()
                self.current = await Chromium.start(self._program)
                self._in_background(self._tend(self.current))
            return self.current

    @asynccontextmanager
    async def tab(self, owner: Hashable, host: str) -> AsyncIterator[Tab]:
        async with self._room:
            chromium = await self.chromium()
            self._busy[chromium] += 1
            try:
                tab = self._take_idle(owner, host)
                tab = tab or await self._open(chromium, owner)
            except BaseException:
                self._busy[chromium] -= 1
                raise
            tab.host, tab.pages = host, tab.pages + 1
            try:
                yield tab
            except BaseException:
                tab.is_reusable = False
                raise
            finally:
                await self._put_back(tab)

    def _take_idle(self, owner: Hashable, host: str) -> Tab | None:
        fitting = [tab for tab in self._idle if tab.owner == owner and tab.session.is_alive]
        if fitting:
            # Going to another site costs a new process.
            tab = max(reversed(fitting), key=lambda tab: tab.host == host)
            self._idle.remove(tab)
            return tab
        if self._idle and len(self._idle) + self._busy.total() > MAX_TABS:
            self._idle.pop(0).close()
        return None

    async def _open(self, chromium: Chromium, owner: Hashable) -> Tab:
        try:
            async with asyncio.timeout(_OPEN_SECONDS):
                return await Tab.open(chromium, owner)
        except (TimeoutError, Refused) as error:
            chromium.connection.end()
            raise Crashed from error

    async def _put_back(self, tab: Tab) -> None:
        is_clean = False
        try:
            if tab.is_reusable and tab.pages < PAGES_PER_TAB:
                with suppress(Crashed, Refused, TimeoutError):
                    async with asyncio.timeout(_WIPE_SECONDS):
                        await tab.wipe()
                    is_clean = True
        finally:
            self._busy[tab.chromium] -= 1
            if is_clean and tab.chromium is self.current:
                self._idle.append(tab)
            else:
                tab.close()

    def _retire(self) -> None:
        self.current = None
        while self._idle:
            self._idle.pop().close()

    async def _tend(self, chromium: Chromium) -> None:
        """Keep a browser's memory in bounds, and end it once it is retired and has no page."""
        loop = asyncio.get_running_loop()
        while chromium is self.current or self._busy[chromium]:
            await asyncio.sleep(CHECK_SECONDS)
            size = await chromium.check_memory(MAX_PAGE_BYTES)
            tabs = self._busy[chromium] + len(self._idle)
            is_idle = not self._busy[chromium] and loop.time() > self._used_at + IDLE_SECONDS
            if chromium is self.current and (is_idle or size > BASE_BYTES + tabs * BYTES_PER_TAB):
                self._retire()
        del self._busy[chromium]
        await chromium.close()

    def _in_background(self, chore: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(chore)
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)


_pools: dict[str, Pool] = {}
_inherited: list[object] = []


def pool_for(program: str) -> Pool:
    if program not in _pools:
        _pools[program] = Pool(program)
    return _pools[program]


@atexit.register
def _end_browsers() -> None:
    for chromium in list(running):
        chromium.kill()


def _disown_browsers() -> None:
    """They are the parent's: a child must neither use nor end them."""
    for chromium in running:
        chromium.connection.disown()
    _inherited.extend([*running, *_pools.values()])
    running.clear()
    _pools.clear()


at_fork(child=_disown_browsers)
