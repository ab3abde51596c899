"""The flow's way to send when Scrapy is not about to download the request anyway."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from scrapy.http.request import NO_CALLBACK
from scrapy.utils.asyncio import run_in_thread, sleep
from scrapy.utils.defer import deferred_from_coro

from fetchonce.client.background import quiet_refresh
from fetchonce.client.driver import AsyncSender, run_async
from fetchonce.client.senders import ASYNC_SENDER
from fetchonce.core.errors import NetworkError
from fetchonce.integrations.scrapy.messages import edited_headers, reply_of

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.core.engine import ExecutionEngine
    from scrapy.http import Response

    from fetchonce.client.gateway import Gateway
    from fetchonce.core.messages import Reply
    from fetchonce.core.steps import Background, Send, Sleep

OWN_REQUEST = "_fetchonce_own"
"""The meta key of a request that the flow itself sends."""

# One hop, with the cookies that it has. The request that it stands for does the rest.
_ONE_HOP = dict.fromkeys((OWN_REQUEST, "dont_redirect", "dont_retry", "dont_merge_cookies"), True)


class EngineSender(AsyncSender):
    """Sends copies of one request: for rendering, the flow's own retries and its refreshes."""

    def __init__(
        self, engine: ExecutionEngine, request: Request, max_body: int, refreshing: set[bytes]
    ) -> None:
        self._engine = engine
        self._request = request
        self._max_body = max_body
        self._refreshing = refreshing
        self.response: Response | None = None
        """The last one that arrived."""

    async def send(self, step: Send) -> Reply:
        if step.options.render:
            return await ASYNC_SENDER.send(step)
        request = self._request.replace(
            headers=edited_headers(self._request, step.edits),
            meta=self._request.meta | _ONE_HOP,
            callback=NO_CALLBACK,
            errback=None,
        )
        try:
            self.response = await self._engine.download_async(request)
        except Exception as error:
            raise as_network_error(error) from error
        self.response.request = None  # It goes on as the answer to the spider's own request.
        return reply_of(self.response, self._max_body)

    async def sleep(self, step: Sleep) -> None:
        await sleep(step.seconds)

    async def in_thread(self, function: Any, *arguments: object) -> object:
        return await run_in_thread(function, *arguments)

    def in_background(self, step: Background, gateway: Gateway) -> None:
        if step.key not in self._refreshing:
            self._refreshing.add(step.key)
            # The spider is about to get the request, and may change it.
            sender = EngineSender(
                self._engine, self._request.copy(), self._max_body, self._refreshing
            )
            deferred_from_coro(sender._refresh(step, gateway))

    async def _refresh(self, step: Background, gateway: Gateway) -> None:
        try:
            with quiet_refresh():
                await run_async(step.flow, gateway, self)
        finally:
            self._refreshing.discard(step.key)


def as_network_error(cause: Exception) -> NetworkError:
    error = NetworkError(f"the download failed: {type(cause).__name__}")
    error.__cause__ = cause
    return error
