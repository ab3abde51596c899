"""fetchonce's own senders. They load the network stack on the first miss."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from fetchonce.client.driver import AsyncSender, Sender

if TYPE_CHECKING:
    from fetchonce.client.gateway import Gateway
    from fetchonce.core.messages import Reply
    from fetchonce.core.steps import Background, Prepare, Send


class CurlSender(Sender):
    _is_loaded = False

    def prepare(self, step: Prepare) -> None:
        self._is_loaded = self._is_loaded or bool(import_module("fetchonce.net.blocking"))

    def send(self, step: Send) -> Reply:
        if step.options.render:
            from fetchonce.net.browser import rendering

            return rendering.send(step)
        from fetchonce.net.blocking import send

        return send(step)


class AsyncCurlSender(AsyncSender):
    _is_loaded = False

    async def prepare(self, step: Prepare) -> None:
        AsyncCurlSender._is_loaded = self._is_loaded or bool(import_module("fetchonce.net.evented"))

    async def send(self, step: Send) -> Reply:
        if step.options.render:
            from fetchonce.net.browser import rendering

            return await rendering.send_async(step)
        from fetchonce.net.evented import send

        return await send(step)

    def in_background(self, step: Background, gateway: Gateway) -> None:
        # A task would be cancelled when `asyncio.run` returns.
        SENDER.in_background(step, gateway)


SENDER = CurlSender()
ASYNC_SENDER = AsyncCurlSender()
