"""The cached clients, less their library's base class."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from http.cookiejar import CookieJar
from typing import TYPE_CHECKING, Any, ClassVar

from fetchonce.integrations.bridge.callers import retire
from fetchonce.integrations.bridge.terms import Bridge, take_options, take_own
from fetchonce.integrations.httpx_family.hop import EXTENSION
from fetchonce.integrations.httpx_family.shortcut import hit_for

if TYPE_CHECKING:
    from fetchonce.integrations.httpx_family.transports import (
        AsyncCachingTransportBase,
        CachingTransportBase,
    )

_CALLS = (
    *("build_request", "request", "stream"),
    *("head", "options", "post", "put", "patch", "delete", "query"),
)


class _Client:
    _transport_class: ClassVar[type[CachingTransportBase | AsyncCachingTransportBase]]
    _cookies: Any
    _transport: Any

    def __init_subclass__(cls) -> None:
        if "_transport_class" in vars(cls):
            for name in _CALLS:
                if hasattr(cls, name):
                    setattr(cls, name, _taking_options(getattr(cls, name)))

    def __init__(self, **options: Any) -> None:
        library = self._transport_class._library
        own = take_own(options, library.module.Client)
        self._bridge = Bridge(options)
        if own.get("mounts"):
            own["mounts"] = {
                pattern: transport and self._behind_cache(transport)
                for pattern, transport in own["mounts"].items()
            }
        super().__init__(**own)
        self._cookies = library.cookies(self._cookies.jar)
        self._own_jar = None if isinstance(own.get("cookies"), CookieJar) else self._cookies.jar
        # A subclass, a mount or a transport with options of its own may have a say in any request.
        is_uniform = "_transport_class" in vars(type(self)) and not own.get("mounts")
        transport = self._transport
        is_uniform &= transport._bridge is self._bridge and not transport._route.is_local
        self._only_transport = transport if is_uniform else None

    # Passing `transport=` to the library instead would turn off proxies from the environment.
    def _init_transport(self, *_: Any, **arguments: Any) -> Any:
        if (transport := arguments.pop("transport")) is not None:
            return self._behind_cache(transport)
        return self._transport_class.sharing(self._bridge, **arguments)

    def _init_proxy_transport(self, *proxy: Any, **arguments: Any) -> Any:
        return self._transport_class.sharing(self._bridge, proxy=proxy[0], **arguments)

    def _behind_cache(self, transport: object) -> object:
        if isinstance(transport, self._transport_class):
            return transport
        return self._transport_class.sharing(self._bridge, transport)

    def _hit(self, url: Any, named: dict[str, Any]) -> Any:
        transport = self._only_transport
        if transport is None or transport is not self._transport:
            return None
        return hit_for(self, transport._library, self._bridge, transport._route, url, named)


class CachedClientBase(_Client):
    def get(self, url: Any, **named: Any) -> Any:
        return self._hit(url, named) or super().get(url, **_with_extension(named))  # type: ignore[misc]

    def close(self) -> None:
        retire(self._own_jar)
        super().close()  # type: ignore[misc]

    def __exit__(self, *exception: Any) -> None:
        retire(self._own_jar)
        super().__exit__(*exception)  # type: ignore[misc]


class AsyncCachedClientBase(_Client):
    async def get(self, url: Any, **named: Any) -> Any:
        return self._hit(url, named) or await super().get(url, **_with_extension(named))  # type: ignore[misc]

    async def aclose(self) -> None:
        retire(self._own_jar)
        await super().aclose()  # type: ignore[misc]

    async def __aexit__(self, *exception: Any) -> None:
        retire(self._own_jar)
        await super().__aexit__(*exception)  # type: ignore[misc]


def _taking_options(call: Callable[..., Any]) -> Callable[..., Any]:
    """A client's method, made to take the options beside its own arguments."""

    def method(*arguments: Any, **named: Any) -> Any:
        return call(*arguments, **_with_extension(named))

    async def async_method(*arguments: Any, **named: Any) -> Any:
        return await call(*arguments, **_with_extension(named))

    return functools.wraps(call)(async_method if inspect.iscoroutinefunction(call) else method)


def _with_extension(named: dict[str, Any]) -> dict[str, Any]:
    if given := take_options(named):
        extensions = named.get("extensions") or {}
        named["extensions"] = {**extensions, EXTENSION: extensions.get(EXTENSION, {}) | given}
    return named
