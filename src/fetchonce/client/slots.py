"""Limits on the requests in flight, in all and to each host, for concurrent fetches on one loop."""

from __future__ import annotations

import asyncio
import time
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from fetchonce.client.driver import run_async
from fetchonce.client.senders import AsyncCurlSender
from fetchonce.core.browse import browse

if TYPE_CHECKING:
    from fetchonce.client.gateway import Gateway
    from fetchonce.core.browse import Visitor
    from fetchonce.core.messages import Reply, Request
    from fetchonce.core.options import Options
    from fetchonce.core.response import Response
    from fetchonce.core.steps import Prepare, Send, Sleep


class _ByHost:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._semaphores: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    def __getitem__(self, host: str) -> asyncio.Semaphore:
        semaphore = self._semaphores.get(host)
        if semaphore is None:
            semaphore = self._semaphores[host] = asyncio.Semaphore(self._limit)
        return semaphore


class Slots:
    """A fetch that waits out a rate or a back-off holds no slot, so it holds up no other host."""

    def __init__(self, concurrency: int, per_host: int) -> None:
        self.overall = asyncio.Semaphore(concurrency)
        self.sending = _ByHost(per_host)
        self._begun = _ByHost(per_host)

    @property
    def has_room(self) -> bool:
        return not self.overall.locked()

    async def fetch(
        self, request: Request, options: Options, visitor: Visitor, gateway: Gateway
    ) -> Response:
        # A fetch takes its cookies and its lease only when it is near the front of its queue.
        async with self._begun[request.url.host]:
            sender = _SlotSender(self)
            try:
                await sender.occupy(request.url.host)
                return await run_async(
                    browse(request, options, visitor, time.time()), gateway, sender
                )
            finally:
                sender.vacate()


class _SlotSender(AsyncCurlSender):
    def __init__(self, slots: Slots) -> None:
        self._slots = slots
        self._held: list[asyncio.Semaphore] = []

    async def occupy(self, host: str) -> None:
        if not self._held:
            for semaphore in (self._slots.sending[host], self._slots.overall):
                await semaphore.acquire()
                self._held.append(semaphore)

    def vacate(self) -> None:
        while self._held:
            self._held.pop().release()

    async def prepare(self, step: Prepare) -> None:
        if self._held and self._held[0] is not self._slots.sending[step.host]:
            self.vacate()  # A stored redirect led to another host.
        await super().prepare(step)
        await self.occupy(step.host)

    async def sleep(self, step: Sleep) -> None:
        if not step.has_turn:
            self.vacate()
        await super().sleep(step)

    async def send(self, step: Send) -> Reply:
        try:
            return await super().send(step)
        finally:
            self.vacate()
