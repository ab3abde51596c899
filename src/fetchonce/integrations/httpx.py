"""The cache behind httpx."""

from fetchonce.extras import needs_extra
from fetchonce.integrations.httpx_family.clients import AsyncCachedClientBase, CachedClientBase
from fetchonce.integrations.httpx_family.library import library_named
from fetchonce.integrations.httpx_family.transports import (
    AsyncCachingTransportBase,
    CachingTransportBase,
)

with needs_extra("httpx"):
    import httpx

__all__ = ["AsyncCachedClient", "AsyncCachingTransport", "CachedClient", "CachingTransport"]


class CachingTransport(CachingTransportBase, httpx.BaseTransport):
    """Puts a transport behind the cache: the one given, or an `HTTPTransport`."""

    _library = library_named("httpx")


class AsyncCachingTransport(AsyncCachingTransportBase, httpx.AsyncBaseTransport):
    """Puts a transport behind the cache: the one given, or an `AsyncHTTPTransport`."""

    _library = library_named("httpx")


class CachedClient(CachedClientBase, httpx.Client):
    """An `httpx.Client` behind the cache. It takes the options, and so does each call."""

    _transport_class = CachingTransport


class AsyncCachedClient(AsyncCachedClientBase, httpx.AsyncClient):
    """An `httpx.AsyncClient` behind the cache. It takes the options, and so does each call."""

    _transport_class = AsyncCachingTransport
