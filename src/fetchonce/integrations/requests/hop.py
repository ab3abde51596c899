"""A request of requests, converted for the flow, and its answer converted back."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import requests
from requests.adapters import BaseAdapter, HTTPAdapter
from requests.cookies import extract_cookies_to_jar
from requests.structures import CaseInsensitiveDict
from requests.utils import default_headers, get_encoding_from_headers
from urllib3 import HTTPResponse
from urllib3.exceptions import DecodeError, ReadTimeoutError

from fetchonce.core.headers import Headers
from fetchonce.integrations.bridge.body import BlockingBody, Head
from fetchonce.integrations.bridge.callers import send_call, session_of
from fetchonce.integrations.bridge.hop import Edits, Hop, adds_credentials, flow_request, sending
from fetchonce.integrations.bridge.marks import marked_unstored
from fetchonce.integrations.bridge.tls import VERIFIED, Tls, tls_of
from fetchonce.integrations.requests.raw import READ_SIZE, RelayedRaw, close_raw, stored_raw

if TYPE_CHECKING:
    from fetchonce.core.response import Response
    from fetchonce.integrations.bridge.terms import Bridge

_DEFAULT_HEADERS = frozenset(default_headers().items())
_NETWORK_ERRORS = (requests.ConnectionError, requests.Timeout, requests.exceptions.RetryError)
_LASTING_ERRORS = (requests.Timeout, requests.exceptions.SSLError, ReadTimeoutError, DecodeError)
_SEND_ARGUMENTS = ("stream", "timeout", "verify", "cert", "proxies")

_last_users: WeakKeyDictionary[HTTPAdapter, int] = WeakKeyDictionary()
"""The process that each adapter's connections belong to."""


class RequestsHop(Hop[requests.Response]):
    def __init__(
        self,
        bridge: Bridge,
        adapter: BaseAdapter,
        send: Callable[..., requests.Response],
        request: requests.PreparedRequest,
        arguments: dict[str, Any],
    ) -> None:
        """`send` is the adapter's way to the network, and `arguments` are for it."""
        self._bridge = bridge
        self._adapter = self.owner = adapter
        self._send = send
        self._request = request
        self._arguments = arguments
        self.in_memory = not arguments.get("stream")

    def respond(
        self, session: requests.Session | None = None, given: Mapping[str, object] | None = None
    ) -> requests.Response:
        """`given` are the options of this call."""
        request = self._request
        method, url = request.method or "GET", request.url or ""
        if url[:5].lower() in ("file:", "data:"):
            with sending():  # It needs no network, and so is sent even when offline.
                return marked_unstored(self.transmit({}), "bypass")
        tls = self._tls() if url[:5] != "http:" else VERIFIED
        self.terms = self._bridge.terms(given, tls, _seconds(self._arguments.get("timeout")))
        headers, incidental = _own_headers(request), self.terms.options.incidental
        asked = flow_request(method, url, headers, _content(request.body), incidental=incidental)
        if asked is None:
            return self.pass_on(method, url)
        if session is None and (call := send_call(requests.Session)):
            session = call["self"]
        return self.answer(asked, session_of(self._adapter if session is None else session.cookies))

    def _tls(self) -> Tls:
        tls = tls_of(self._arguments.get("verify", True), self._arguments.get("cert"))
        # Subclasses of the adapter give their TLS settings to its pool.
        manager = getattr(self._adapter, "poolmanager", None)
        pool = getattr(manager, "connection_pool_kw", {})
        own = tls_of(pool.get("ssl_context") or True, pool.get("cert_file"))
        if own is VERIFIED:
            return tls
        return Tls(tls.verifies and own.verifies, tls.certificate or own.certificate)

    def transmit(self, edits: Edits) -> requests.Response:
        request, arguments = self._request, self._arguments
        if edits:
            request = request.copy()
            for name, value in edits.items():
                request.headers.pop(name, None)
                if value is not None:
                    request.headers[name.title()] = value
        if arguments.get("proxies") is not None:
            arguments = arguments | {"proxies": dict(arguments["proxies"])}
        if isinstance(self._adapter, HTTPAdapter):
            _leave_parents_connections(self._adapter)
        before = _own_headers(request)
        live = self._send(request, **arguments)
        self.gained_credentials = adds_credentials(before, _own_headers(live.request or request))
        live.request = self._request
        return live

    def is_network_error(self, error: Exception) -> bool:
        return isinstance(error, _NETWORK_ERRORS)

    def is_lasting(self, error: Exception) -> bool:
        return isinstance(error, _LASTING_ERRORS)

    def open_body(self, live: requests.Response) -> BlockingBody:
        receive: Callable[[], Any]
        if isinstance(live.raw, HTTPResponse) and live._content is False:
            headers = Headers.of(live.raw.headers.iteritems())
            receive = partial(live.raw.read1, READ_SIZE, decode_content=False)
        else:  # Another kind of adapter, or one that has read and decoded the body.
            headers = Headers.of(live.headers.items())
            headers = headers.without(("content-encoding", "content-length"))
            receive = partial(next, iter([live.content or b""]), b"")
        head = Head(self._request.method or "GET", live.status_code, live.reason or "", headers)
        body = BlockingBody(head, self.terms.max_body, DecodeError, in_memory=self.in_memory)
        body.receive = receive
        return body

    def close_live(self, live: requests.Response) -> None:
        close_raw(live.raw)

    def with_body(self, live: requests.Response, body: BlockingBody) -> requests.Response:
        live.raw = RelayedRaw(live, body)
        if body.decodes:
            live.headers = CaseInsensitiveDict(live.raw.headers)
        if self.in_memory and body.has_ended:
            live._content, live._content_consumed = b"".join(body.ready), True
        return live

    def rebuilt(self, response: Response) -> requests.Response:
        own, request = requests.Response(), self._request
        own.raw = raw = stored_raw(response, request.method or "GET")
        own.status_code, own.reason = response.status_code, response.reason
        own.headers.update(raw.headers.itermerged())
        own.encoding = get_encoding_from_headers(own.headers)
        own.url, own.request = request.url or "", request
        own.connection = self._adapter  # type: ignore[assignment]
        extract_cookies_to_jar(own.cookies, request, raw)
        if self.in_memory:
            own._content, own._content_consumed = response.content, True
        return own


def send_arguments(positional: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
    """What follows the request in a call of an adapter's `send`, all by name."""
    return dict(zip(_SEND_ARGUMENTS, positional, strict=False), **named) if positional else named


def _leave_parents_connections(adapter: HTTPAdapter) -> None:
    """After a fork, two processes on one socket would store each other's responses."""
    if _last_users.setdefault(adapter, os.getpid()) != os.getpid():
        _last_users[adapter] = os.getpid()
        adapter.close()


def _own_headers(request: requests.PreparedRequest) -> list[tuple[str, str]]:
    """Less those that requests adds by itself."""
    return [
        (_text(name), _text(value))
        for name, value in request.headers.items()
        if (name, value) not in _DEFAULT_HEADERS
    ]


def _content(body: object) -> bytes | None:
    if body is None or isinstance(body, bytes):
        return body or b""
    return body.encode() if isinstance(body, str) else None


def _text(part: str | bytes) -> str:
    return part.decode("latin-1") if isinstance(part, bytes) else str(part)


def _seconds(timeout: object) -> float | None:
    if isinstance(timeout, tuple) and timeout:
        timeout = timeout[-1]
    return timeout if isinstance(timeout, int | float) else None
