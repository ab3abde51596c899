"""The flow's sends, made with a Crawlee HTTP client."""

from __future__ import annotations

import asyncio
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any, cast

from crawlee import HttpHeaders
from crawlee.errors import SessionError

from fetchonce.client.background import quiet_refresh
from fetchonce.client.driver import AsyncSender, run_async
from fetchonce.core.decoding import Decoder
from fetchonce.core.errors import InvalidURL, NetworkError
from fetchonce.core.messages import REDIRECTS, Reply
from fetchonce.core.response import Response, StreamingResponse
from fetchonce.core.urls import Url
from fetchonce.integrations.bridge.hop import is_sending
from fetchonce.integrations.crawlee import wire
from fetchonce.integrations.crawlee.responses import (
    ArrivingResponse,
    CachedResponse,
    DecodingResponse,
)
from fetchonce.integrations.crawlee.sessions import LentSession, set_cookie_line

if TYPE_CHECKING:
    from crawlee import Request
    from crawlee._types import HttpMethod
    from crawlee.http_clients import HttpResponse
    from crawlee.proxy_configuration import ProxyInfo
    from crawlee.sessions import Session

    from fetchonce.client.gateway import Gateway
    from fetchonce.core.steps import Background, Flow, Prepare, Send
    from fetchonce.integrations.crawlee.chores import Chores
    from fetchonce.integrations.crawlee.crawler import Attempt
    from fetchonce.integrations.crawlee.options import Choice

_MAX_REFRESHES = 100
"""Past this, a stale copy is served without a refresh, and a later use asks again."""


class ClientFailure(NetworkError):
    """Takes a client's own error, its `__cause__`, through the flow."""


@dataclass
class CallSender(AsyncSender):
    """Sends the hops of one call."""

    wire: wire.Wire
    chores: Chores
    choice: Choice
    session: Session | None
    proxy_info: ProxyInfo | None
    timeout: timedelta | None
    crawled: Request | None = None
    """The request, if the call is `crawl`."""
    navigation: Attempt | None = None
    """Set if the call is a crawler's own, and not a handler's."""
    streams: AsyncExitStack | None = None
    """What closes the response, if the call is `stream`."""
    unsent: tuple[str, ...] = ()
    """Headers that are for the cache alone."""

    live: HttpResponse | None = None
    """The client's own response to the last send."""
    body: bytes | None = None
    """Its body, if that was read and is not to be stored."""
    redirected_to: str | None = None
    """Where the client ended up, if it followed a redirect by itself."""
    has_sent: bool = False
    _queue: asyncio.Lock | None = None

    async def run(self, flow: Flow[Response]) -> Response:
        try:
            return await run_async(flow, self.choice.gateway, self)
        except ClientFailure as failure:
            error = failure.__cause__ or failure
        finally:
            self._leave_queue()
            if self.navigation is not None:
                await self.navigation.resume_timeout()
        raise error  # Crawlee and its users know the client's own errors.

    def response(self, answer: Response) -> CachedResponse:
        """The flow's answer, for Crawlee."""
        if not isinstance(answer, StreamingResponse) or self.live is None:
            return CachedResponse(answer, self.live)
        release = answer.lease.release if answer.lease else lambda: None
        if self.streams is None or self.body is not None:
            release()
            answer.content = self.body or b""
            return CachedResponse(answer, self.live)
        self.streams.callback(release)

        async def store(body: bytes) -> None:
            if answer.finish is not None:
                await run_async(answer.finish(answer.headers, body), self.choice.gateway, self)
            release()

        is_kept = answer.finish and not self.redirected_to and self.wire.is_decoded(answer.headers)
        limit = self.choice.options.max_body if is_kept else -1
        return ArrivingResponse(answer, self.live, store, limit)

    async def prepare(self, step: Prepare) -> None:
        if self.navigation is not None:
            await self.navigation.pause_timeout()
            # With one page at a time asking for a turn, handlers' own requests are not starved.
            if self.choice.options.rate and self._queue is None:
                await (queue := self.chores.queues[step.host]).acquire()
                self._queue = queue

    def _leave_queue(self) -> None:
        queue, self._queue = self._queue, None
        if queue is not None:
            queue.release()

    async def send(self, step: Send) -> Reply:
        self._leave_queue()
        self.has_sent, self.live, self.body, self.redirected_to = True, None, None, None
        loop = asyncio.get_running_loop()
        began, left = loop.time(), self.timeout
        # A stream's timeout is the client's to interpret.
        limit = None if left is None or self.streams else left.total_seconds()
        token = is_sending.set(True)
        try:
            async with asyncio.timeout(limit):
                return await self._exchange(step)
        except SessionError:
            raise  # Another session or proxy may get through.
        except Exception as error:
            raise ClientFailure(type(error).__name__) from error
        finally:
            is_sending.reset(token)
            if left is not None:
                self.timeout = left - timedelta(seconds=loop.time() - began)

    async def _exchange(self, step: Send) -> Reply:
        headers = self._headers(step)
        # A client that follows redirects by itself must be able to renew cookies on the way.
        uses_jar = not self.wire.stops_at_redirects and self._is_from_jar(step, headers)
        if uses_jar:
            headers.pop("cookie", None)
        session = LentSession(self.session, with_cookies=uses_jar)
        lent = session if self.session or self.wire.stops_at_redirects else None
        live, loaded_url = await self._call_client(step, HttpHeaders(headers), lent)
        fields, status = wire.headers_of(live), live.status_code
        reason = wire.reason_of(live)
        self.live = live = DecodingResponse(live, fields) if self.wire.leaves_encoded else live
        if not self.wire.stops_at_redirects and _is_elsewhere(loaded_url, step.request.url):
            self.redirected_to = loaded_url
            if self.session is not None and self.wire.keeps_cookies:
                self.session.cookies.store_cookies(session.new_cookies())
            fields = fields.without(("set-cookie",))
        elif "set-cookie" not in fields:
            fields = fields.plus(("Set-Cookie", set_cookie_line(c)) for c in session.new_cookies())

        if self.streams is None:
            body = await live.read()
        elif status in REDIRECTS or status == 304:
            body = b"".join([chunk async for chunk in live.read_stream()])
        else:
            fields = Decoder(fields).stream_headers() if self.wire.is_decoded(fields) else fields
            return Reply(status, fields, None, reason)
        fields, body = self.wire.decoded(fields, body, step.options.max_body)
        if self.redirected_to or len(body) > step.options.max_body:
            self.body = body  # To the flow it is a stream, which is never finished.
        return Reply(status, fields, body if self.body is None else None, reason)

    def _headers(self, step: Send) -> dict[str, str]:
        headers = {name.lower(): value for name, value in step.request.headers} | dict(step.edits)
        unsent = (*self.unsent, wire.SETTINGS_HEADER, wire.CREDENTIALS_HEADER)
        return {k: value for k, value in headers.items() if value is not None and k not in unsent}

    def _is_from_jar(self, step: Send, headers: dict[str, str]) -> bool:
        jar = self.session.cookies.get_cookie_string(step.request.url.href) if self.session else ""
        return headers.get("cookie", "") == jar

    async def _call_client(
        self, step: Send, headers: HttpHeaders, session: Session | None
    ) -> tuple[HttpResponse, str | None]:
        client, request = self.wire.client, step.request
        url, method = request.url.href, cast("HttpMethod", request.method)
        message: dict[str, Any] = {"method": method, "headers": headers}
        message["payload"] = request.body or None
        route: dict[str, Any] = {"session": session, "proxy_info": self.proxy_info}
        route["timeout"] = self.timeout
        loaded_url = None
        if self.crawled is not None:
            hop = self.crawled.model_copy(update=message | {"url": url, "loaded_url": None})
            live, loaded_url = (await client.crawl(hop, **route)).http_response, hop.loaded_url
        elif self.streams is not None:
            live = await self.streams.enter_async_context(client.stream(url, **message, **route))
        else:
            live = await client.send_request(url, **message, **route)
        return live, wire.url_of(live, loaded_url)

    async def in_thread(self, function: Any, *arguments: object) -> object:
        return await self.chores.in_thread(function, *arguments)

    def in_background(self, step: Background, gateway: Gateway) -> None:
        refreshing = self.chores.refreshing
        if step.key not in refreshing and len(refreshing) < _MAX_REFRESHES:
            refreshing.add(step.key)
            sender = replace(self, streams=None, navigation=None, _queue=None)
            self.chores.start(sender._refresh(step, gateway))

    async def _refresh(self, step: Background, gateway: Gateway) -> None:
        try:
            with quiet_refresh():
                await run_async(step.flow, gateway, self)
        finally:
            self.chores.refreshing.discard(step.key)


def _is_elsewhere(loaded_url: str | None, asked: Url) -> bool:
    with suppress(InvalidURL):
        return loaded_url is not None and Url(loaded_url).href != asked.href
    return True
