"""A request of httpx, converted for the flow, and its answer converted back."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any

from fetchonce.client.driver import AsyncSender
from fetchonce.integrations.bridge.async_hop import AsyncHop
from fetchonce.integrations.bridge.body import AsyncBody, BlockingBody, Body, Head
from fetchonce.integrations.bridge.callers import send_call, session_of
from fetchonce.integrations.bridge.hop import Edits, Hop, adds_credentials, flow_request
from fetchonce.integrations.bridge.wire import from_raw, raw_headers
from fetchonce.integrations.httpx_family.library import mark_as_read

if TYPE_CHECKING:
    import httpx

    from fetchonce.core.cookies import Session
    from fetchonce.core.messages import Request
    from fetchonce.core.response import Response
    from fetchonce.core.steps import Send, Sleep
    from fetchonce.integrations.bridge.terms import Bridge, Terms
    from fetchonce.integrations.httpx_family.library import Library, Route

EXTENSION = "fetchonce"
"""The request extension that holds the options of one call."""


class _Conversions:
    terms: Terms
    in_memory: bool
    gained_credentials: bool

    def __init__(
        self,
        bridge: Bridge,
        library: Library,
        transport: object,
        send: Callable[[httpx.Request], Any],
        request: httpx.Request,
    ) -> None:
        """`send` is the transport's way to the network."""
        self._bridge = bridge
        self.owner = transport
        self._library = library
        self._send = send
        self._request = request
        self._start = perf_counter()

    def _asked(self, route: Route) -> Request | None:
        request, library = self._request, self._library
        extensions, url = request.extensions, request.url
        timeout = extensions["timeout"].get("read") if "timeout" in extensions else None
        self.terms = terms = self._bridge.terms(extensions.get(EXTENSION), route.tls, timeout)
        if route.is_local or "target" in extensions:  # The URL does not say what is asked for.
            return None
        headers = library.own_headers(request.headers._list)
        body = request.read() if isinstance(request.stream, library.module.ByteStream) else None
        incidental = terms.options.incidental
        return flow_request(request.method, str(url), headers, body, incidental=incidental)

    def _session(self, client_class: type) -> Session:
        call = send_call(client_class)
        if call is None:
            return session_of(self.owner)
        self.in_memory = call.get("stream") is False
        return session_of(call["self"].cookies.jar)

    @contextmanager
    def _outgoing(self, edits: Edits) -> Iterator[httpx.Request]:
        request, own_headers = self._edited(edits), self._library.own_headers
        before = own_headers(request.headers._list)
        yield request
        self.gained_credentials = adds_credentials(before, own_headers(request.headers._list))

    def _edited(self, edits: Edits) -> httpx.Request:
        if not edits:
            return self._request
        pairs = self._request.headers.raw
        pairs = [pair for pair in pairs if pair[0].decode("latin-1").lower() not in edits]
        pairs += [
            (name.title().encode(), value.encode("latin-1"))
            for name, value in edits.items()
            if value is not None
        ]
        # A copy made by `copy` would lose its stream.
        request: httpx.Request = object.__new__(type(self._request))
        vars(request).update(vars(self._request), headers=self._library.module.Headers(pairs))
        return request

    def is_network_error(self, error: Exception) -> bool:
        module = self._library.module
        is_misuse = isinstance(error, module.LocalProtocolError | module.UnsupportedProtocol)
        return isinstance(error, module.TransportError) and not is_misuse

    def is_lasting(self, error: Exception) -> bool:
        module = self._library.module
        return isinstance(error, module.TimeoutException | module.DecodingError)

    def is_made_up(self, live: httpx.Response) -> bool:
        return "network_stream" not in live.extensions

    def _body_arguments(self, live: httpx.Response) -> tuple[Head, int, Callable[[str], Exception]]:
        headers = from_raw(live.headers.raw)
        if live.is_stream_consumed and "content-encoding" in headers:  # And so decoded.
            headers = headers.without(("content-encoding", "content-length"))
        head = Head(self._request.method, live.status_code, live.reason_phrase, headers)
        return head, self.terms.max_body, self._library.module.DecodingError

    def _reading_from(self, live: httpx.Response, body: Body, stream: Any) -> httpx.Response:
        if self.in_memory and body.has_ended:
            mark_as_read(live, b"".join(body.ready))
            live.elapsed = timedelta(0, perf_counter() - self._start)
        else:
            live.stream = stream(live.stream, body)
        if body.decodes:
            live.headers = self._library.module.Headers(raw_headers(body.headers))
        return live

    def rebuilt(self, response: Response) -> httpx.Response:
        since = self._start if self.in_memory else None
        return self._library.stored_response(response, self._request, read_since=since)


class HttpxHop(_Conversions, Hop["httpx.Response"]):
    def respond(self, route: Route) -> httpx.Response:
        asked = self._asked(route)
        if asked is None:
            return self.pass_on(self._request.method, str(self._request.url))
        return self.answer(asked, self._session(self._library.module.Client))

    def transmit(self, edits: Edits) -> httpx.Response:
        with self._outgoing(edits) as request:
            return self._send(request)  # type: ignore[no-any-return]

    def open_body(self, live: httpx.Response) -> BlockingBody:
        body = BlockingBody(*self._body_arguments(live), in_memory=self.in_memory)
        source: Any = [live.content] if live.is_stream_consumed else live.stream
        body.receive = partial(next, filter(None, source), b"")
        return body

    def close_live(self, live: httpx.Response) -> None:
        live.close()

    def with_body(self, live: httpx.Response, body: BlockingBody) -> httpx.Response:
        if self.in_memory and body.has_ended:
            live.close()
        return self._reading_from(live, body, self._library.stream)


class _AnyLoop(AsyncSender):
    """httpx runs under trio too."""

    async def sleep(self, step: Sleep) -> None:
        import anyio

        await anyio.sleep(step.seconds)

    async def in_thread(self, function: Any, *arguments: object) -> object:
        from anyio.to_thread import run_sync

        return await run_sync(function, *arguments)


ANY_LOOP = _AnyLoop()


class AsyncHttpxHop(_Conversions, _AnyLoop, AsyncHop["httpx.Response"]):
    async def respond(self, route: Route) -> httpx.Response:
        asked = self._asked(route)
        if asked is None:
            return await self.pass_on(self._request.method, str(self._request.url))
        return await self.answer(asked, self._session(self._library.module.AsyncClient))

    async def transmit(self, edits: Edits) -> httpx.Response:
        with self._outgoing(edits) as request:
            return await self._send(request)  # type: ignore[no-any-return]

    def open_body(self, live: httpx.Response) -> AsyncBody:
        body = AsyncBody(*self._body_arguments(live), in_memory=self.in_memory)
        stream: Any = live.stream
        source = aiter(
            self._library.module.ByteStream(live.content) if live.is_stream_consumed else stream
        )

        async def receive() -> Any:
            while (data := await anext(source, None)) == b"":
                pass
            return data or b""

        body.receive, body.sender = receive, ANY_LOOP
        return body

    async def read_ahead(self, step: Send, body: AsyncBody) -> None:
        await super().read_ahead(step, body)
        if self.in_memory and body.has_ended and self.live is not None:
            await self.live[0].aclose()

    async def close_live(self, live: httpx.Response) -> None:
        await live.aclose()

    def with_body(self, live: httpx.Response, body: AsyncBody) -> httpx.Response:
        return self._reading_from(live, body, self._library.async_stream)
