"""`CachedSession`."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

import aiohttp

from fetchonce.integrations.aiohttp.hop import AiohttpHop
from fetchonce.integrations.aiohttp.shortcut import hit_for
from fetchonce.integrations.bridge.async_hop import finish_refreshes
from fetchonce.integrations.bridge.callers import retire
from fetchonce.integrations.bridge.terms import Bridge, take_options, take_own

_STOCK_REQUEST = aiohttp.ClientSession._request


@dataclass(slots=True)
class _Middleware:
    bridge: Bridge
    given: Mapping[str, object]
    read_bufsize: int
    auto_decompress: bool

    def __call__(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> Any:
        hop = AiohttpHop(self.bridge, request, send, self.read_bufsize)
        return hop.respond(self.given, decodes=self.auto_decompress)


async def cached_request(
    usual: Callable[..., Awaitable[aiohttp.ClientResponse]],
    session: aiohttp.ClientSession,
    bridge: Bridge,
    given: Mapping[str, object],
    method: str,
    url: Any,
    named: dict[str, Any],
    *,
    is_stock: bool = True,
) -> aiohttp.ClientResponse:
    """`usual`, the session's `_request`, behind the cache. `given` are its options.

    A hit may skip `usual` if that `is_stock`, and not a mixin's or a patch.
    """
    if is_stock and method == "GET" and (hit := hit_for(session, bridge, url, named, given)):
        return hit
    decodes, others = named.get("auto_decompress"), named.get("middlewares")
    cache = _Middleware(
        bridge,
        given,
        named.get("read_bufsize") or session._read_bufsize,
        session.auto_decompress if decodes is None else decodes,
    )
    # It comes last, so that it sees the credentials that other middlewares add.
    named["middlewares"] = (*((session._middlewares if others is None else others) or ()), cache)
    named["auto_decompress"] = False
    return await usual(method, url, **named)


class _Subclassable:
    def __init_subclass__(cls) -> None:
        """In place of aiohttp's, which warns of every subclass."""


class CachedSession(_Subclassable, aiohttp.ClientSession):
    """An `aiohttp.ClientSession` behind the cache. It takes the options, and so does each call."""

    ATTRS = aiohttp.ClientSession.ATTRS | {"_bridge", "_own_jar"}
    _connector = None  # For aiohttp's `__del__`, should an option be refused.

    def __init__(self, base_url: Any = None, **options: Any) -> None:
        own = take_own(options, aiohttp.ClientSession)
        self._bridge = Bridge(options)
        super().__init__(base_url, **own)
        self._own_jar = self.cookie_jar if own.get("cookie_jar") is None else None

    def _request(self, method: str, str_or_url: Any, **named: Any) -> Any:
        usual, given = super()._request, take_options(named)
        is_stock = getattr(usual, "__func__", None) is _STOCK_REQUEST
        return cached_request(
            usual, self, self._bridge, given, method, str_or_url, named, is_stock=is_stock
        )

    async def close(self) -> None:
        try:
            await finish_refreshes(self)
            await asyncio.to_thread(self._bridge.close)
        finally:
            retire(self._own_jar)
            await super().close()
