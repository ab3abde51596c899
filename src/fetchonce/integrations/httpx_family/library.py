"""The parts that must be made from httpx's or httpx2's own classes, and facts about them."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator, Callable, Iterator
from datetime import timedelta
from functools import cache
from importlib import import_module
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex

from fetchonce.integrations.bridge.tls import Tls, tls_of
from fetchonce.integrations.bridge.wire import raw_headers

if TYPE_CHECKING:
    import httpx

    from fetchonce.core.response import Response
    from fetchonce.integrations.bridge.body import AsyncBody, BlockingBody

_MAX_WRAPPERS = 3


class _Stream:
    """A live response's stream, read through its `Body`."""

    def __init__(self, live: httpx.SyncByteStream, body: BlockingBody) -> None:
        self._live = live
        self._body = body

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._body.read, b"")

    def close(self) -> None:
        self._body.give_up()
        self._live.close()


class _AsyncStream:
    def __init__(self, live: httpx.AsyncByteStream, body: AsyncBody) -> None:
        self._live = live
        self._body = body

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            while piece := await self._body.read():
                yield piece
        finally:
            self._body.give_up()  # After a cancelled read, the live stream seems to have ended.

    async def aclose(self) -> None:
        self._body.give_up()
        await self._live.aclose()


def sets_cookie(response: httpx.Response) -> bool:
    """To find that out, httpx builds two urllib messages, which takes longer than a hit."""
    return b"set-cookie" in b" ".join([field[1] for field in response.headers._list])


class _QuickCookies:
    def extract_cookies(self, response: httpx.Response) -> None:
        if sets_cookie(response):
            super().extract_cookies(response)  # type: ignore[misc]


class _UnbuiltRequest:
    """A hit's request, which becomes an ordinary one when it is first looked at."""

    def __init__(self, build: Callable[[], object]) -> None:
        self._build = build

    def __getattr__(self, name: str) -> Any:
        self._become_built()
        return getattr(self, name)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        self._become_built()
        return self.__reduce_ex__(protocol)

    def _become_built(self) -> None:
        built = self._build()
        vars(self).update(vars(built) | vars(self))
        self.__class__ = type(built)  # type: ignore[assignment]
        vars(self).pop("_build", None)


class Library:
    """httpx or httpx2."""

    def __init__(self, name: str) -> None:
        self.module: Any = import_module(name)
        self.stream = type("Stream", (_Stream, self.module.SyncByteStream), {})
        self.async_stream = type("AsyncStream", (_AsyncStream, self.module.AsyncByteStream), {})
        self.cookies = type("Cookies", (_QuickCookies, self.module.Cookies), {})
        self.unbuilt_request = type("Request", (_UnbuiltRequest, self.module.Request), {})
        self._default_fields = frozenset(self.module._client.BaseClient().headers._list)
        self.client_classes = self.module._client.Client, self.module._client.AsyncClient
        self.opened = self.module._client.ClientState.OPENED
        self.logger = logging.getLogger(name)

    def is_stock(self, method: object) -> bool:
        """Whether a client's method is the library's, and not a subclass's or a patch."""
        return getattr(method, "__globals__", None) is self.module._client.__dict__

    def own_headers(self, fields: list[tuple[bytes, bytes, bytes]]) -> list[tuple[str, str]]:
        """From a request's `Headers._list`, less what the library adds by itself."""
        return [
            (field[0].decode("latin-1"), field[2].decode("latin-1"))
            for field in fields
            if field not in self._default_fields
        ]

    def stored_response(
        self, response: Response, request: httpx.Request, *, read_since: float | None
    ) -> httpx.Response:
        """Given the time at which its request began, it is as after `read()`."""
        content, reason = response.content, response.reason.encode("latin-1", "replace")
        own: httpx.Response = self.module.Response(
            response.status_code,
            stream=self.module.ByteStream(content),
            request=request,
            extensions={"http_version": b"HTTP/1.1", "reason_phrase": reason},
        )
        pairs = raw_headers(response.headers)
        own.headers._list = [(name, name.lower(), value) for name, value in pairs]
        if read_since is not None:
            mark_as_read(own, content)
            own.elapsed = timedelta(0, perf_counter() - read_since)
        return own


def mark_as_read(response: httpx.Response, content: bytes) -> None:
    """What `read()` would do, without its layers of generators."""
    response._content, response._num_bytes_downloaded = content, len(content)
    response.is_stream_consumed = response.is_closed = True


@cache
def library_named(name: str) -> Library:
    return Library(name)


class Route(NamedTuple):
    """How a transport reaches servers."""

    verify: object = True
    is_local: bool = False
    """Through a Unix socket, where a URL does not say who answers."""

    @property
    def tls(self) -> Tls:
        return tls_of(self.verify)


DIRECT = Route()


def route_of(transport: object, depth: int = 0) -> Route:
    """The route of an `HTTPTransport`, or of the one that a transport wraps."""
    if (pool := getattr(transport, "_pool", None)) is not None:
        context = getattr(pool, "_ssl_context", None)
        return Route(context or True, getattr(pool, "_uds", None) is not None)
    for part in getattr(transport, "__dict__", {}).values() if depth < _MAX_WRAPPERS else ():
        is_transport = hasattr(part, "handle_request") or hasattr(part, "handle_async_request")
        if is_transport and (route := route_of(part, depth + 1)) is not DIRECT:
            return route
    return DIRECT
