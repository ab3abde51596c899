"""The HTTP client that does the sending, and what its own settings mean for the cache.

Crawlee's clients have no public way to read their settings or to stop at a redirect, so this is
the one module that knows their insides.
"""

from __future__ import annotations

import json
import os
from copy import copy
from typing import TYPE_CHECKING, Any

from fetchonce import log
from fetchonce.client.arguments import Template, named_values
from fetchonce.core.decoding import Decoder, decode
from fetchonce.core.errors import BodyTooLarge, DecodingError, UsageError
from fetchonce.core.headers import Headers
from fetchonce.core.redirects import MAX_REDIRECTS
from fetchonce.core.urls import Url
from fetchonce.integrations.bridge.tls import tls_of

if TYPE_CHECKING:
    from crawlee.http_clients import HttpClient, HttpResponse

# These stand in a request's key for settings that its client applies, and are never sent.
# By their names the first always counts, and an `identity` may stand for the second.
SETTINGS_HEADER, CREDENTIALS_HEADER = "fetchonce-settings-key", "fetchonce-client-secret"

_PERSONAL_SETTINGS = ("auth", "params", "cookies", "cookie_jar", "cookie_store")
_GENERATED_HEADERS = ("accept", "accept-language", "user-agent")
_ALWAYS_DECODED = ("gzip", "deflate", "br", "zstd")


class Wire:
    """A client, set to send single hops if it is one of Crawlee's three."""

    def __init__(self, client: HttpClient, *, has_identity: bool) -> None:
        self.client = client
        self.keeps_cookies: bool = getattr(client, "_persist_cookies_per_session", True)
        self.template = Template()
        """Adds the client's own headers and credentials to a request."""
        self.options: dict[str, object] = {}
        self.stops_at_redirects = False
        self.leaves_encoded = False
        """Whether its responses must be read through a `DecodingResponse`."""
        self.max_redirects = MAX_REDIRECTS
        refuse_browsers(client)
        kinds = _kinds(client)
        self._keeps_userinfo = bool(kinds & {"HttpxHttpClient", "CurlImpersonateHttpClient"})
        if kinds & {"ImpitHttpClient", "HttpxHttpClient", "CurlImpersonateHttpClient"}:
            self._take_over(copy(client), kinds, has_identity)

    def loaded_url(self, asked: str, answered: Url) -> str:
        """httpx and curl leave a URL's user and password in it, and relative links inherit them."""
        if self._keeps_userinfo and "@" in asked:
            first = Url(asked)
            if first.userinfo and first.origin == answered.origin:
                return answered.href.replace("//", f"//{first.userinfo}@", 1)
        return answered.href

    def is_decoded(self, headers: Headers) -> bool:
        """Clients leave `Content-Encoding` in place, and differ over the less usual codings."""
        return self.leaves_encoded or headers.get("content-encoding", "gzip") in _ALWAYS_DECODED

    def decoded(self, headers: Headers, body: bytes, limit: int) -> tuple[Headers, bytes]:
        """A body as a client gave it, decoded if it was not, with headers that describe it."""
        if not self.is_decoded(headers):
            try:
                return decode(headers, body, limit)
            except BodyTooLarge:
                return headers, body
            except DecodingError:
                pass  # The client has done it.
        if not Decoder(headers).decodes:
            return headers, body
        headers = Decoder(headers).stream_headers()
        return (headers.plus([("Content-Length", str(len(body)))]) if body else headers), body

    def _take_over(self, client: Any, kinds: set[str], has_identity: bool) -> None:
        """Change a copy, since the caller may use the client elsewhere too."""
        self.client = client
        client._active, client._client_by_proxy_url = False, {}
        client._persist_cookies_per_session = True
        is_curl = "CurlImpersonateHttpClient" in kinds
        attribute = "_async_session_kwargs" if is_curl else "_async_client_kwargs"
        settings = dict(getattr(client, attribute))
        setattr(client, attribute, settings)

        headers = named_values(settings.pop("headers", None) or {}, "headers")
        if getattr(client, "_header_generator", None):  # It overrides these.
            headers = [pair for pair in headers if pair[0].lower() not in _GENERATED_HEADERS]
        auth = settings.pop("auth") if isinstance(settings.get("auth"), tuple) else None
        stand_ins = _stand_ins(settings, has_identity)
        self.template = Template([*headers, *stand_ins], auth=auth)

        verify = getattr(client, "_ssl_context", getattr(client, "_verify", True))
        tls = tls_of(settings.get("verify", verify), settings.get("cert"))
        self.options = {"verify": tls.verifies, "cert": tls.certificate}

        is_impit = "ImpitHttpClient" in kinds
        if not is_impit:
            self.leaves_encoded = _stop_decoding(settings, is_curl)
        switch = "allow_redirects" if is_curl else "follow_redirects"
        follows = client._follow_redirects if is_impit else settings.get(switch, True)
        self.options["follow_redirects"] = bool(follows)
        if stand_ins or follows not in (True, False):
            return  # Only the client knows which of those may follow a redirect.
        self.stops_at_redirects = True
        if is_impit:
            self.max_redirects, client._follow_redirects = client._max_redirects, False
        else:
            self.max_redirects, settings[switch] = settings.get("max_redirects", -1), False


def refuse_browsers(client: HttpClient) -> None:
    if "PlaywrightHttpClient" in _kinds(client):
        raise UsageError("CacheableCrawlee is for HTTP crawlers: a browser sends its own requests")


def _kinds(client: HttpClient) -> set[str]:
    """By name, since each class needs an extra of Crawlee's to be imported."""
    return {
        kind.__name__ for kind in type(client).__mro__ if kind.__module__.startswith("crawlee.")
    }


def _stop_decoding(settings: dict[str, Any], is_curl: bool) -> bool:
    """curl and httpx take some compressed bodies for whole when they were cut off."""
    if is_curl:
        from curl_cffi import CurlOpt

        given = settings.get("curl_options") or {}
        settings["curl_options"] = {**given, CurlOpt.HTTP_CONTENT_DECODING: 0}
        return True
    from httpx2._decoders import IdentityDecoder

    async def leave_encoded(response: Any) -> None:
        response._decoder = IdentityDecoder()

    hooks = settings.get("event_hooks") or {}
    if hooks.get("response"):
        return False  # It may read the body.
    settings["event_hooks"] = {**hooks, "response": [leave_encoded]}
    return True


def _stand_ins(settings: dict[str, Any], has_identity: bool) -> list[tuple[str, str]]:
    personal = {name: settings.get(name) for name in _PERSONAL_SETTINGS}
    personal["event_hooks"] = (settings.get("event_hooks") or {}).get("request")
    readable, unreadable = {}, []
    for name, value in personal.items():
        if value or (value is not None and name.startswith("cookie_")):  # A jar may fill later.
            try:
                readable[name] = json.dumps(value)
            except TypeError:
                unreadable.append(name)
    stand_ins = [(SETTINGS_HEADER, json.dumps(readable))] if readable else []
    if unreadable:
        stand_ins.append((CREDENTIALS_HEADER, os.urandom(16).hex()))
        if not has_identity:
            log.warn(
                f"the HTTP client's {unreadable[0]} may add credentials that the cache cannot see, "
                "so no other run gets its pages; name the account with identity="
            )
    return stand_ins


def headers_of(response: HttpResponse) -> Headers:
    """Crawlee joins repeated headers, but the library's response beneath still has each line."""
    lines = getattr(getattr(_native(response), "headers", None), "raw", None)
    if lines is None:
        return Headers.of(response.headers.items())
    return Headers.of((name.decode("latin-1"), (v or b"").decode("latin-1")) for name, v in lines)


def reason_of(response: HttpResponse) -> str:
    native = _native(response)
    return str(getattr(native, "reason_phrase", "") or getattr(native, "reason", ""))


def url_of(response: HttpResponse, loaded_url: str | None) -> str | None:
    """The URL that answered, as far as the client tells."""
    return loaded_url or str(getattr(_native(response), "url", "")) or None


def _native(response: HttpResponse) -> object:
    return getattr(response, "_response", None)
