"""The cache behind httpx2."""

from fetchonce.extras import needs_extra
from fetchonce.integrations.httpx_family.clients import AsyncCachedClientBase, CachedClientBase
from fetchonce.integrations.httpx_family.library import library_named
from fetchonce.integrations.httpx_family.transports import (
    AsyncCachingTransportBase,
    CachingTransportBase,
)

with needs_extra("httpx2"):
    import httpx2

__all__ = ["AsyncCachedClient", "AsyncCachingTransport", "CachedClient", "CachingTransport"]


class CachingTransport(CachingTransportBase, httpx2.BaseTransport):
    """Puts a transport behind the cache: the one given, or an `HTTPTransport`."""

    _library = library_named("httpx2")


class AsyncCachingTransport(AsyncCachingTransportBase, httpx2.AsyncBaseTransport):
    """Puts a transport behind the cache: the one given, or an `AsyncHTTPTransport`."""

    _library = library_named("httpx2")


class CachedClient(CachedClientBase, httpx2.Client):
    """An `httpx2.Client` behind the cache. It takes the options, and so does each call."""

    _transport_class = CachingTransport


class AsyncCachedClient(AsyncCachedClientBase, httpx2.AsyncClient):
    """An `httpx2.AsyncClient` behind the cache. It takes the options, and so does each call."""

    _transport_class = AsyncCachingTransport
