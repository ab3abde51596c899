"""The parts that must be made from httpx's or httpx2's own classes, and facts about them."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from fetchonce.integrations.bridge.tls import VERIFIED, Tls, tls_of

if TYPE_CHECKING:
    import httpx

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
        while piece := await self._body.read():
            yield piece

    async def aclose(self) -> None:
        self._body.give_up()
        await self._live.aclose()


class _QuickCookies:
    """httpx builds two urllib messages from every response, to look for cookies in them."""

    def extract_cookies(self, response: httpx.Response) -> None:
        if "set-cookie" in response.headers or "set-cookie2" in response.headers:
            super().extract_cookies(response)  # type: ignore[misc]


class Library:
    def __init__(self, name: str) -> None:
        self.module: Any = import_module(name)
        self.stream = type("Stream", (_Stream, self.module.SyncByteStream), {})
        self.async_stream = type("AsyncStream", (_AsyncStream, self.module.AsyncByteStream), {})
        self.cookies = type("Cookies", (_QuickCookies, self.module.Cookies), {})
        defaults = self.module._client.BaseClient().headers.raw
        self.default_headers = frozenset(defaults)


@cache
def library_named(name: str) -> Library:
    return Library(name)


class Route(NamedTuple):
    """How a transport reaches servers."""

    verify: object = True
    cert: object = None
    is_local: bool = False
    """Through a Unix socket, where a URL does not say who answers."""

    @property
    def tls(self) -> Tls:
        return VERIFIED if self is DIRECT else tls_of(self.verify, self.cert)


DIRECT = Route()


def route_of(transport: object, depth: int = 0) -> Route:
    """The route of an `HTTPTransport`, or of the one that a transport wraps."""
    if (pool := getattr(transport, "_pool", None)) is not None:
        context = getattr(pool, "_ssl_context", None)
        return Route(context or True, None, getattr(pool, "_uds", None) is not None)
    for part in getattr(transport, "__dict__", {}).values() if depth < _MAX_WRAPPERS else ():
        is_transport = hasattr(part, "handle_request") or hasattr(part, "handle_async_request")
        if is_transport and (route := route_of(part, depth + 1)) is not DIRECT:
            return route
    return DIRECT
