"""How much a crawl may ask for at once, and for how long."""

from __future__ import annotations

import asyncio
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from fetchonce.client.senders import AsyncCurlSender
from fetchonce.core.errors import Timeout
from fetchonce.core.units import FOREVER
from fetchonce.net.reach import Reach
from fetchonce.store.forks import at_fork
from fetchonce.words.addresses import site_host

if TYPE_CHECKING:
    from fetchonce.core.messages import Reply
    from fetchonce.core.options import Options
    from fetchonce.core.steps import Send, Sleep
    from fetchonce.core.urls import Url

PER_HOST = 6
_MAX_REQUESTS, _FILES_PER_REQUEST = 256, 4
_MAX_RENDERS = 16
_TICK_SECONDS = 0.25


class OutOfTime(Exception):
    """The next turn at a host comes after the site's time is up."""


class _Machine:
    """What all the sites of a process share. They run on one event loop."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        most = _MAX_REQUESTS
        if sys.platform != "win32":
            import resource

            files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
            most = min(most, files // _FILES_PER_REQUEST) if files > 0 else most
        self.requests = asyncio.Semaphore(most)
        self.renders = asyncio.Semaphore(_MAX_RENDERS)
        self.queued = 0
        """The requests that wait for one of these two."""
        self._hosts: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    def host(self, name: str) -> asyncio.Semaphore:
        """Many sites of a list may lead to one host."""
        return self._hosts.setdefault(name, asyncio.Semaphore(PER_HOST))


MACHINE = _Machine()
at_fork(child=MACHINE.reset)


class SiteSender(AsyncCurlSender):
    """Sends one site's requests, and keeps its time.

    The time that they wait behind other sites' requests is not held against the site, or a long
    list would give each site fewer pages than a short one.
    """

    def __init__(self, listed: Url, options: Options, seconds: float) -> None:
        self._host, self._reach = site_host(listed.host), Reach(listed, options)
        self._seconds_left = seconds
        self._queued = self._sending = 0

    async def run_out_of_time(self) -> None:
        while self._seconds_left > 0:
            before = time.monotonic()
            await asyncio.sleep(min(_TICK_SECONDS, self._seconds_left))
            share = self._sending / (self._sending + self._queued) if self._queued else 1
            self._seconds_left -= (time.monotonic() - before) * share

    async def sleep(self, step: Sleep) -> None:
        if step.seconds > self._seconds_left:
            raise OutOfTime
        await super().sleep(step)

    async def send(self, step: Send) -> Reply:
        if site_host(step.request.url.host) != self._host:  # The site's choice, not the user's.
            await self._reach.check(step.request.url)
        if step.options.render:  # The browser has its own time limit.
            async with self._slot(MACHINE.renders):
                return await super().send(step)
        # A server that sends a byte now and then is never silent, so the whole is limited too.
        limit = step.options.timeout[1]
        try:
            async with (
                self._slot(MACHINE.requests),
                asyncio.timeout(None if limit == FOREVER else limit),
            ):
                return await super().send(step)
        except TimeoutError:
            raise Timeout(f"no whole answer within {limit:g} s") from None

    @asynccontextmanager
    async def _slot(self, slots: asyncio.Semaphore) -> AsyncIterator[None]:
        self._queued += 1
        MACHINE.queued += 1
        try:
            await slots.acquire()
        finally:
            self._queued -= 1
            MACHINE.queued -= 1
        self._sending += 1
        try:
            yield
        finally:
            self._sending -= 1
            slots.release()
