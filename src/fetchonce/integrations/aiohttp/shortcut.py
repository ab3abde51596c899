"""Answers a plain hit before aiohttp builds a request for it, which takes longer than the hit."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from aiohttp import ClientRequest, ClientResponse, ClientSession, RequestInfo, TCPConnector

from fetchonce.integrations.aiohttp.hop import own_headers, tls_for
from fetchonce.integrations.aiohttp.stored import StoredResponse
from fetchonce.integrations.bridge.callers import session_of
from fetchonce.integrations.bridge.hop import flow_request
from fetchonce.integrations.bridge.marks import marked
from fetchonce.integrations.bridge.shortcut import is_sent_as_written, quick_hit

if TYPE_CHECKING:
    from yarl import URL

    from fetchonce.integrations.bridge.terms import Bridge

_UNDERSTOOD = frozenset({"allow_redirects", "headers", "params", "timeout"})


def hit_for(
    session: ClientSession,
    bridge: Bridge,
    target: Any,
    named: Mapping[str, Any],
    given: Mapping[str, object],
) -> ClientResponse | None:
    """For a GET with these keyword arguments and options. None if it must go the whole way."""
    if bridge.is_missing or not (_UNDERSTOOD.issuperset(named) and _adds_nothing(session)):
        return None
    params, headers = named.get("params"), named.get("headers")
    if params or type(target) is not str or not is_sent_as_written(target):
        try:
            target = _url(session, target, params)
        except ValueError:
            return None
    if headers or session._default_headers:
        headers = session._prepare_headers(headers)
    terms = bridge.terms(given, tls_for(session, True), None)
    incidental = terms.options.incidental
    pairs = own_headers(headers) if headers else ()
    asked = flow_request("GET", str(target), pairs, b"", incidental=incidental)
    if asked is None or asked.url.userinfo:
        return None
    response = quick_hit(asked, terms, session_of(session._cookie_jar))
    if response is None:
        return None

    def request_info() -> RequestInfo:
        url = _url(session, target, None)
        return ClientRequest("GET", url, headers=headers, loop=session._loop).request_info

    own = StoredResponse(response, "GET", request_info, session, session._read_bufsize)
    return marked(own, response)


def _adds_nothing(session: ClientSession) -> bool:
    """Whether the session would send a request as it is given, and show nobody the response."""
    return (
        isinstance(session._connector, TCPConnector)
        and not session._connector.closed
        and not (session._middlewares or session._trace_configs or len(session._cookie_jar))
        and not (session._default_auth or session._trust_env or session._skip_auto_headers)
        and not callable(session._raise_for_status)
        and session._request_class is ClientRequest
        and session._response_class is ClientResponse
    )


def _url(session: ClientSession, target: Any, params: Any) -> URL:
    url = session._build_url(target)
    return url.extend_query(params) if params else url
