"""What `install()` puts in place of each library's methods.

They sit where a library goes to the network, so that mock and in-process transports stay uncached.
Each takes the bridge, the method that it replaces, and that method's arguments. It imports its
integration when it is called, since it may be put in place while that is importing the library.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from functools import lru_cache, partial
from types import MethodType
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from fetchonce.integrations.bridge.hop import finish_refreshes, is_sending, refusal
from fetchonce.integrations.bridge.tls import VERIFIED

if TYPE_CHECKING:
    from fetchonce.integrations.bridge.terms import Bridge

Method = Callable[..., Any]

stand_ins: WeakSet[Method] = WeakSet()
"""The methods that `install()` has put in place."""


def _requests_send(
    bridge: Bridge, send: Method, adapter: Any, request: Any, *rest: Any, **named: Any
) -> Any:
    if is_sending.get():
        return send(adapter, request, *rest, **named)
    from fetchonce.integrations.requests.hop import RequestsHop, send_arguments

    arguments = send_arguments(rest, named)
    return RequestsHop(bridge, adapter, partial(send, adapter), request, arguments).respond()


def _requests_prepare(bridge: Bridge, prepare: Method, session: Any, request: Any) -> Any:
    from fetchonce.integrations.requests.shortcuts import prepared

    return prepared(MethodType(prepare, session), session, request)


def _requests_settings(
    bridge: Bridge, merge: Method, session: Any, *arguments: Any, **named: Any
) -> Any:
    from fetchonce.integrations.requests.shortcuts import settings_for

    return settings_for(MethodType(merge, session), session, *arguments, **named)


def _httpx_send(name: str, bridge: Bridge, send: Method, transport: Any, request: Any) -> Any:
    if is_sending.get():
        return send(transport, request)
    from fetchonce.integrations.httpx_family.hop import AsyncHttpxHop, HttpxHop
    from fetchonce.integrations.httpx_family.library import library_named, route_of

    hop = HttpxHop if hasattr(transport, "handle_request") else AsyncHttpxHop
    sending = partial(send, transport)
    return hop(bridge, library_named(name), transport, sending, request).respond(
        route_of(transport)
    )


def _httpx_get(name: str, bridge: Bridge, get: Method, client: Any, url: Any, **named: Any) -> Any:
    return _httpx_hit(name, bridge, get, client, url, named) or get(client, url, **named)


async def _httpx_async_get(
    name: str, bridge: Bridge, get: Method, client: Any, url: Any, **named: Any
) -> Any:
    return _httpx_hit(name, bridge, get, client, url, named) or await get(client, url, **named)


def _httpx_hit(name: str, bridge: Bridge, get: Method, client: Any, url: Any, named: Any) -> Any:
    from fetchonce.integrations.httpx_family.library import library_named
    from fetchonce.integrations.httpx_family.shortcut import hit_for_any_client

    library, transport = library_named(name), client._transport
    send = getattr(transport, "handle_request", None) or transport.handle_async_request
    is_behind_cache = getattr(send, "__func__", None) in stand_ins
    if is_sending.get() or not (is_behind_cache and library.is_stock(get)):
        return None
    return hit_for_any_client(client, library, bridge, url, named)


def _httpx_extract_cookies(bridge: Bridge, extract: Method, cookies: Any, response: Any) -> None:
    from fetchonce.integrations.httpx_family.library import sets_cookie

    if sets_cookie(response):
        extract(cookies, response)


def _httpx_one_off_client(name: str, bridge: Bridge, client: Method, **named: Any) -> Any:
    """`httpx.get()` makes a client for each call, and would load the CA certificates for each."""
    if named.get("verify") is True and not named.get("cert"):
        trusted = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
        named["verify"] = _default_context(name, named.get("trust_env", True), trusted)
    return client(**named)


@lru_cache(maxsize=4)
def _default_context(library: str, trust_env: bool, variables_that_change_it: object) -> object:
    return sys.modules[library].create_ssl_context(trust_env=trust_env)


def _aiohttp_request(
    bridge: Bridge, request: Method, session: Any, method: str, str_or_url: Any, **named: Any
) -> Any:
    from fetchonce.integrations.aiohttp.session import CachedSession, cached_request

    if isinstance(session, CachedSession):
        return request(session, method, str_or_url, **named)
    return cached_request(partial(request, session), session, bridge, {}, method, str_or_url, named)


def _close(bridge: Bridge, close: Method, owner: object, *arguments: Any, **named: Any) -> None:
    """A refresh in the background needs the connections of the client that started it."""
    finish_refreshes(owner)
    close(owner, *arguments, **named)


async def _async_close(
    bridge: Bridge, close: Method, owner: object, *arguments: Any, **named: Any
) -> None:
    from fetchonce.integrations.bridge import async_hop

    try:
        await async_hop.finish_refreshes(owner)
    finally:
        await close(owner, *arguments, **named)


def _httpx_patches(name: str) -> dict[str, Method]:
    return {
        "_api.Client": partial(_httpx_one_off_client, name),
        "Client.get": partial(_httpx_get, name),
        "AsyncClient.get": partial(_httpx_async_get, name),
        "Cookies.extract_cookies": _httpx_extract_cookies,
        "HTTPTransport.handle_request": partial(_httpx_send, name),
        "HTTPTransport.close": _close,
        "HTTPTransport.__exit__": _close,
        "AsyncHTTPTransport.handle_async_request": partial(_httpx_send, name),
        "AsyncHTTPTransport.aclose": _async_close,
        "AsyncHTTPTransport.__aexit__": _async_close,
    }


PATCHES: dict[str, dict[str, Method]] = {
    "requests": {
        "adapters.HTTPAdapter.send": _requests_send,
        "adapters.HTTPAdapter.close": _close,
        "Session.prepare_request": _requests_prepare,
        "Session.merge_environment_settings": _requests_settings,
    },
    "httpx": _httpx_patches("httpx"),
    "httpx2": _httpx_patches("httpx2"),
    "aiohttp": {"ClientSession._request": _aiohttp_request, "ClientSession.close": _async_close},
}
"""By library, and then by the method's path in it."""


def _refuse_if_offline(bridge: Bridge, send: Method, *arguments: Any, **named: Any) -> Any:
    if bridge.terms(None, VERIFIED, None).options.offline:
        raise refusal(f"this version of {send.__module__.partition('.')[0]} is not cached")
    return send(*arguments, **named)


_SENDING = (".send", ".handle_request", ".handle_async_request", "._request")

PATCHES_IF_TOO_OLD: dict[str, dict[str, Method]] = {
    library: {path: _refuse_if_offline for path in patches if path.endswith(_SENDING)}
    for library, patches in PATCHES.items()
}

OLDEST = {
    "requests": {"requests": "2.32.2", "urllib3": "2.2.2"},
    "httpx": {"httpx": "0.28"},
    "httpx2": {"httpx2": "2.0"},
    "aiohttp": {"aiohttp": "3.14"},
}
"""As in the extras, which a program that already has its library may not have installed."""
