"""`callRatePerMin`: one rate for all of a job's requests, whatever their hosts."""

from __future__ import annotations

import asyncio
import time
from typing import TYPE_CHECKING

from fetchonce.client.driver import run_async
from fetchonce.client.senders import AsyncCurlSender
from fetchonce.core.sending import wait_for_turn

if TYPE_CHECKING:
    from fetchonce.client.gateway import Gateway
    from fetchonce.core.messages import Reply
    from fetchonce.core.steps import Send, Sleep

_MAX_LATENESS = 0.008
_MAX_FORFEITS = 2


class PacedSender(AsyncCurlSender):
    """Every request takes a turn, so retries and redirects count and hits do not."""

    def __init__(self, gateway: Gateway, job: str, interval: float) -> None:
        self._gateway, self._name, self._interval = gateway, f"job {job}", interval
        self._queue = asyncio.Lock()

    async def send(self, step: Send) -> Reply:
        async with self._queue:
            for _ in range(_MAX_FORFEITS + 1):
                waiter = _Waiter()
                await run_async(wait_for_turn(self._name, self._interval), self._gateway, waiter)
                # A request that is late for its turn would crowd the next one.
                if time.monotonic() - waiter.turn_at < max(_MAX_LATENESS, self._interval / 100):
                    break
        if step.options.rate > self._interval:
            # This wait came after the host's turn, so the host's next one must count from now.
            hold_off = ("hold_off", step.request.url.host, step.options.rate)
            await self.in_thread(self._gateway.call, hold_off)
        return await super().send(step)


class _Waiter(AsyncCurlSender):
    turn_at = float("inf")

    async def sleep(self, step: Sleep) -> None:
        if step.has_turn:
            self.turn_at = time.monotonic() + step.seconds
        await super().sleep(step)
