"""The caching transports, less their library's base class."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, Any, ClassVar, Self

from fetchonce.core.errors import UsageError
from fetchonce.integrations.bridge.async_hop import finish_refreshes
from fetchonce.integrations.bridge.terms import Bridge, take_own
from fetchonce.integrations.httpx_family.hop import ANY_LOOP, AsyncHttpxHop, HttpxHop
from fetchonce.integrations.httpx_family.library import Library, Route, route_of

if TYPE_CHECKING:
    import httpx


class _Transport:
    _library: ClassVar[Library]
    _network_class: ClassVar[str]

    def __init__(self, transport: object = None, **options: Any) -> None:
        """Wraps `transport`, or else an HTTP transport, whose arguments it takes too."""
        own = take_own(options, getattr(self._library.module, self._network_class))
        if transport is not None and own:
            raise UsageError(f"give {', '.join(own)} to the transport that is wrapped")
        self._attach(Bridge(options), transport, own)

    @classmethod
    def sharing(cls, bridge: Bridge, transport: object = None, **arguments: Any) -> Self:
        """One of a client's transports, which all use its options."""
        caching = cls.__new__(cls)
        caching._attach(bridge, transport, arguments)
        return caching

    def _attach(self, bridge: Bridge, transport: object, arguments: dict[str, Any]) -> None:
        self._bridge = bridge
        self._wrapped: Any = transport
        self._build: Callable[[], object] = partial(
            getattr(self._library.module, self._network_class), **arguments
        )
        self._built: dict[int, Any] = {}
        """By process, since two on one socket would store each other's responses."""
        self._locks: dict[int, Lock] = {}
        verify = arguments.get("verify", True)
        if transport is not None or arguments.get("cert") or isinstance(verify, str):
            self._route = route_of(self._network())  # Its files may be gone by the first miss.
        else:
            self._route = Route(verify, arguments.get("uds") is not None)

    def _network(self) -> Any:
        """Built on the first miss: loading the CA certificates takes as long as 200 hits."""
        process = os.getpid()
        if self._wrapped is None and process not in self._built:
            with self._locks.setdefault(process, Lock()):
                if process not in self._built:
                    self._built = {process: self._build()}
        return self._opened()

    def _opened(self) -> Any:
        return self._built.get(os.getpid()) if self._wrapped is None else self._wrapped


class CachingTransportBase(_Transport):
    _network_class = "HTTPTransport"

    def handle_request(self, request: Any) -> Any:
        return HttpxHop(self._bridge, self._library, self, self._send, request).respond(self._route)

    def _send(self, request: httpx.Request) -> Any:
        return self._network().handle_request(request)

    def __enter__(self) -> Self:
        if self._wrapped is not None:
            self._wrapped.__enter__()
        return self

    def __exit__(self, *exception: Any) -> None:
        self._bridge.close()
        if (opened := self._opened()) is not None:
            opened.__exit__(*exception)

    def close(self) -> None:
        self._bridge.close()
        if (opened := self._opened()) is not None:
            opened.close()


class AsyncCachingTransportBase(_Transport):
    _network_class = "AsyncHTTPTransport"

    async def handle_async_request(self, request: Any) -> Any:
        hop = AsyncHttpxHop(self._bridge, self._library, self, self._send, request)
        return await hop.respond(self._route)

    def _send(self, request: httpx.Request) -> Any:
        return self._network().handle_async_request(request)

    async def __aenter__(self) -> Self:
        if self._wrapped is not None:
            await self._wrapped.__aenter__()
        return self

    async def __aexit__(self, *exception: Any) -> None:
        await self._close(lambda opened: opened.__aexit__(*exception))

    async def aclose(self) -> None:
        await self._close(lambda opened: opened.aclose())

    async def _close(self, close: Callable[[Any], Any]) -> None:
        try:
            await finish_refreshes(self)
            await ANY_LOOP.in_thread(self._bridge.close)
        finally:
            if (opened := self._opened()) is not None:
                await close(opened)
