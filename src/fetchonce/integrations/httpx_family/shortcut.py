"""Answers a plain hit without the client's machinery, which takes longer than the hit."""

from __future__ import annotations

import logging
from functools import partial
from operator import attrgetter
from time import perf_counter
from typing import TYPE_CHECKING, Any

from fetchonce.integrations.bridge.callers import session_of
from fetchonce.integrations.bridge.hop import flow_request
from fetchonce.integrations.bridge.marks import marked
from fetchonce.integrations.bridge.shortcut import is_sent_as_written, quick_hit
from fetchonce.integrations.httpx_family.library import route_of

if TYPE_CHECKING:
    import httpx

    from fetchonce.integrations.bridge.terms import Bridge
    from fetchonce.integrations.httpx_family.library import Library, Route

_UNDERSTOOD = frozenset({"follow_redirects", "headers", "params", "timeout"})
_STEPS = ("request", "build_request", "_send_single_request", "_transport_for_url")
"""Those between `get` and the transport that mocks replace."""


def hit_for(
    client: Any, library: Library, bridge: Bridge, route: Route, url: Any, named: dict[str, Any]
) -> httpx.Response | None:
    """For `client.get(url, **named)`. None if that must go the whole way."""
    start, hooks, jar = perf_counter(), client._event_hooks, client._cookies.jar
    if (
        bridge.is_missing
        or not _UNDERSTOOD.issuperset(named)
        or client._state is not library.opened
        or client._auth is not None
        or hooks["request"]
        or hooks["response"]
        or not library.is_stock(client.send)
        or not vars(client).keys().isdisjoint(("request", "build_request"))
        or library.logger.isEnabledFor(logging.INFO)
    ):
        return None
    parts = {name: named[name] for name in named if name != "follow_redirects"} if named else named
    is_bare = parts.get("params") is None and not (client._params or jar._cookies)
    if is_bare and type(url) is str and is_sent_as_written(url):
        headers = client._merge_headers(parts["headers"]) if "headers" in parts else client._headers
        fields = headers._list
        timeout = parts.get("timeout", client._timeout)
        timeout = client._timeout if timeout is library.module.USE_CLIENT_DEFAULT else timeout
        request = library.unbuilt_request(partial(_request, library, url, fields[:], timeout))
    else:
        request = client.build_request("GET", url, **parts)
        url, fields = str(request.url), request.headers._list
    terms, pairs = bridge.terms(None, route.tls, None), library.own_headers(fields)
    asked = flow_request("GET", url, pairs, b"", incidental=terms.options.incidental)
    if asked is None or asked.url.userinfo:
        return None
    response = quick_hit(asked, terms, session_of(jar))
    if response is None:
        return None
    own = library.stored_response(response, request, read_since=start)
    own.default_encoding = client._default_encoding
    return marked(own, response)


def hit_for_any_client(
    client: Any, library: Library, bridge: Bridge, url: Any, named: dict[str, Any]
) -> httpx.Response | None:
    """The same under `install()`, for a client whose transport is known to be behind the cache."""
    if type(client) not in library.client_classes:  # A subclass may have a say in any request.
        return None
    steps = attrgetter(*_STEPS)(client)
    if any(client._mounts.values()) or not all(map(library.is_stock, steps)):
        return None
    route = route_of(client._transport)
    return None if route.is_local else hit_for(client, library, bridge, route, url, named)


def _request(
    library: Library, url: str, fields: list[tuple[bytes, bytes, bytes]], timeout: object
) -> Any:
    return library.module.Request(
        "GET",
        url,
        headers=[field[::2] for field in fields],
        extensions={"timeout": library.module.Timeout(timeout).as_dict()},
    )
