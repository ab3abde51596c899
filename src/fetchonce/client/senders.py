"""fetchonce's own senders. They load the network stack on the first miss."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

from fetchonce.client.driver import AsyncSender, Sender

if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable

    from fetchonce.client.gateway import Gateway
    from fetchonce.core.messages import Reply
    from fetchonce.core.steps import Background, Prepare, Send


@cache
def _blocking() -> Callable[[Send], Reply]:
    from fetchonce.net.blocking import send

    return send


@cache
def _evented() -> Callable[[Send], Awaitable[Reply]]:
    from fetchonce.net.evented import send

    return send


class CurlSender(Sender):
    def prepare(self, step: Prepare) -> None:
        _blocking()

    def send(self, step: Send) -> Reply:
        if step.options.render:
            from fetchonce.net.browser import rendering

            return rendering.send(step)
        return _blocking()(step)


class AsyncCurlSender(AsyncSender):
    async def prepare(self, step: Prepare) -> None:
        _evented()

    async def send(self, step: Send) -> Reply:
        if step.options.render:
            from fetchonce.net.browser import rendering

            return await rendering.send_async(step)
        return await _evented()(step)

    def in_background(self, step: Background, gateway: Gateway) -> None:
        # A task would be cancelled when `asyncio.run` returns.
        SENDER.in_background(step, gateway)


SENDER = CurlSender()
ASYNC_SENDER = AsyncCurlSender()
