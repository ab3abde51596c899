"""A request of aiohttp, converted for the flow, and its answer converted back."""

from __future__ import annotations

import asyncio
import copy
from collections.abc import Mapping
from contextlib import suppress
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import aiohttp
from aiohttp import ClientRequest, ClientResponse
from aiohttp.client import DEFAULT_TIMEOUT
from aiohttp.http import SERVER_SOFTWARE

from fetchonce.client.senders import ASYNC_SENDER
from fetchonce.core.certificates import Certificate
from fetchonce.integrations.aiohttp.content import RelayedContent, Source
from fetchonce.integrations.aiohttp.stored import StoredResponse, as_latin_1, as_utf_8, header_proxy
from fetchonce.integrations.bridge.async_hop import AsyncHop, read_to_end
from fetchonce.integrations.bridge.body import AsyncBody, Head
from fetchonce.integrations.bridge.callers import session_of
from fetchonce.integrations.bridge.hop import Edits, flow_request
from fetchonce.integrations.bridge.tls import Tls, tls_of
from fetchonce.integrations.bridge.wire import from_raw, raw_headers

if TYPE_CHECKING:
    from fetchonce.core.messages import Request
    from fetchonce.core.response import Response
    from fetchonce.core.steps import Background, Send
    from fetchonce.integrations.bridge.terms import Bridge

_DEFAULT_HEADERS = frozenset(
    [*ClientRequest.DEFAULT_HEADERS.items(), ("User-Agent", SERVER_SOFTWARE)]
)
_LOCAL_CONNECTORS = (aiohttp.UnixConnector, aiohttp.NamedPipeConnector)
_LASTING_ERRORS = (TimeoutError, aiohttp.ClientSSLError)
_NOTHING_SENT: Any = SimpleNamespace(output_size=0)
_RECEIVED = (
    *("version", "status", "reason", "content"),
    *("_headers", "_raw_headers", "_raw_cookie_headers"),
)
_GRACE_SECONDS = 0.25
"""aiohttp never says whether a body will be read. One that arrives this soon is stored anyway."""


class AiohttpHop(AsyncHop[ClientResponse]):
    def __init__(
        self, bridge: Bridge, request: ClientRequest, send: aiohttp.ClientHandlerType, limit: int
    ) -> None:
        """`send` must leave bodies as they were sent. `limit` is the size of the read buffer."""
        self._bridge = bridge
        self.owner = request.session
        self._request = request
        self._send = send
        self._limit = limit

    async def respond(self, given: Mapping[str, object], *, decodes: bool) -> ClientResponse:
        """`given` are this call's options. `decodes` is for a request that is left alone."""
        request = self._request
        self.terms = self._bridge.terms(given, tls_for(request.session, request.ssl), None)
        body: Any = request.body
        if body:
            body = await body.as_bytes() if isinstance(body, aiohttp.BytesPayload) else None
        if (asked := self._asked(body)) is not None:
            return await self.answer(asked, session_of(request.session.cookie_jar))
        live = await self.pass_on(request.method, str(request.url))
        if decodes and "Content-Encoding" in live.headers and live.status != 101:
            relayed = self.open_body(live)
            relayed.give_up()
            return self.with_body(live, relayed)
        return live

    def _asked(self, body: Any) -> Request | None:
        request = self._request
        if isinstance(request.session.connector, _LOCAL_CONNECTORS):
            return None  # The URL does not say who answers.
        headers = own_headers(request.headers)
        incidental = self.terms.options.incidental
        return flow_request(request.method, str(request.url), headers, body, incidental=incidental)

    async def transmit(self, edits: Edits) -> ClientResponse:
        request = self._request
        if edits:
            request = copy.copy(request)
            request.headers = request.headers.copy()
            for name, value in edits.items():
                request.headers.popall(name, None)
                if value is not None:
                    request.headers[name.title()] = as_utf_8(value)
        with request._timer:  # Else a total timeout while connecting would be a cancellation here.
            live = await self._send(request)
        if edits:
            live._request_info = self._request.request_info
        return live

    def is_network_error(self, error: Exception) -> bool:
        return isinstance(error, aiohttp.ClientError | OSError)

    def is_lasting(self, error: Exception) -> bool:
        return isinstance(error, _LASTING_ERRORS)

    def open_body(self, live: ClientResponse) -> AsyncBody:
        headers = from_raw(live.raw_headers)
        head = Head(live.method, live.status, as_latin_1(live.reason or ""), headers)
        body = AsyncBody(head, self.terms.max_body, aiohttp.ClientPayloadError, in_memory=False)
        self._source = Source(live.content)
        body.receive, body.sender = self._source.receive, ASYNC_SENDER
        return body

    async def read_ahead(self, step: Send, body: AsyncBody) -> None:
        if self._reads_ahead(step, body):
            await read_to_end(body)
        elif body.is_arriving and self._is_read(step):
            with suppress(TimeoutError):
                async with asyncio.timeout(_GRACE_SECONDS):
                    await read_to_end(body)

    async def refresh(self, step: Background) -> None:
        # The timer of the call that started it has been stopped.
        async with asyncio.timeout(self._request.session.timeout.total or DEFAULT_TIMEOUT.total):
            await super().refresh(step)

    async def close_live(self, live: ClientResponse) -> None:
        live.release()

    def with_body(self, live: ClientResponse, body: AsyncBody) -> ClientResponse:
        live.content = RelayedContent(self._source, body, self._limit, self._request.loop)
        if body.decodes:
            live._headers = header_proxy(body.headers)
            live._raw_headers = tuple(raw_headers(body.headers))
            live._cache.clear()
        return live

    def rebuilt(self, response: Response) -> ClientResponse:
        request, info = self._request, self._request.request_info
        stored = StoredResponse(
            response, request.method, lambda: info, request.session, self._limit
        )
        stored._traces = request._traces
        return stored if request.response_class is ClientResponse else self._as_own_class(stored)

    def _as_own_class(self, stored: StoredResponse) -> ClientResponse:
        """For a session with a `response_class`."""
        request = self._request
        own = request.response_class(
            request.method,
            request.original_url,
            writer=None,
            continue100=None,
            timer=request._timer,
            request_info=stored.request_info,
            traces=request._traces,
            loop=request.loop,
            session=request.session,
            stream_writer=_NOTHING_SENT,
        )
        for name in _RECEIVED:
            setattr(own, name, getattr(stored, name))
        return own


def own_headers(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    """A request's headers, less those that aiohttp adds by itself."""
    return [
        (name, as_latin_1(str(value)))
        for name, value in headers.items()
        if (name, value) not in _DEFAULT_HEADERS
    ]


def tls_for(session: aiohttp.ClientSession, setting: object) -> Tls:
    """`setting` is the `ssl` argument of a call."""
    if setting is True:
        setting = getattr(session._connector, "_ssl", True)
    if isinstance(setting, aiohttp.Fingerprint):  # It trusts that one certificate, and no CA.
        return Tls(False, Certificate(setting.fingerprint.hex()))
    return tls_of(setting)
