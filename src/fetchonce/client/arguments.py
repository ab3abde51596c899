"""From the arguments of a call, as requests and httpx spell them, to a request."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from fetchonce.core.errors import UsageError
from fetchonce.core.messages import Request
from fetchonce.core.secrets import mask_text
from fetchonce.core.urls import Url

if TYPE_CHECKING:
    from fetchonce.core.jar import Jar

Fields = Mapping[str, Any] | Iterable[tuple[str, Any]]
"""Names and values, as a mapping or as pairs."""

MAX_HEADER_BYTES = 1 << 19
_TOKEN = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"


class Template:
    """What a client adds to each of its requests."""

    def __init__(
        self,
        headers: Fields | None = None,
        params: Fields | str | bytes | None = None,
        auth: object = None,
        cookies: object = None,
    ) -> None:
        self._headers = [] if headers is None else _merged([], _header_pairs(headers))
        self._parameters = [] if params is None else _parameters(params)
        self._auth = auth
        self._cookies = cookies
        self._is_plain = not self._parameters and auth is None and cookies is None

    def request(
        self,
        url: object,
        method: str = "GET",
        jar: Jar | None = None,
        params: Fields | str | bytes | None = None,
        headers: Fields | None = None,
        data: object = None,
        json: object = None,
        files: Fields | None = None,
        auth: object = None,
        cookies: object = None,
    ) -> Request:
        """`jar` has the cookies that servers have set, which replace the client's own."""
        target = Url(url if isinstance(url, str) else _url_text(url))
        if method != "GET":
            method = _method(method)
        pairs = self._headers if headers is None else _merged(self._headers, _header_pairs(headers))
        has_body = data is not None or json is not None or files is not None
        if (
            self._is_plain
            and params is auth is cookies is None
            and not (has_body or target.userinfo)
        ):
            return Request(method, target, pairs)

        target = self._with_parameters(target, params)
        body = b""
        if has_body:
            from fetchonce.client.bodies import encode_body

            body, content_type = encode_body(data, json, files)
            if content_type and not _has(pairs, "content-type"):
                pairs = [*pairs, ("Content-Type", content_type)]
        if (self._cookies is not None or cookies is not None) and not _has(pairs, "cookie"):
            renewed = {} if jar is None else dict(jar.for_url(target, time.time()))
            own = [pair for pair in _cookie_pairs(self._cookies, target) if pair[0] not in renewed]
            if sent := dict(own + _cookie_pairs(cookies, target)):
                pairs = _merged(
                    pairs, _header_pairs({"Cookie": "; ".join(map("=".join, sent.items()))})
                )
        auth = self._auth if auth is None else auth
        if auth is None and target.userinfo and not _has(pairs, "authorization"):
            from urllib.parse import unquote_to_bytes

            auth = tuple(map(unquote_to_bytes, target.userinfo.partition(":")[::2]))
        target.userinfo = ""
        request = Request(method, target, pairs, body)
        return request if auth is None else _authorised(request, auth)

    def _with_parameters(self, url: Url, params: Fields | str | bytes | None) -> Url:
        given = [] if params is None else _parameters(params)
        names = {name for name, _ in given}
        inherited = [pair for pair in self._parameters if pair[0] not in names]
        added = [written for _, written in inherited + given if written]
        if not added:
            return url
        extended = Url(f"{url.page}?" + "&".join([url.query, *added] if url.query else added))
        extended.userinfo, extended.fragment = url.userinfo, url.fragment
        return extended


def named_values(fields: Any, argument: str) -> list[tuple[Any, Any]]:
    """The pairs of a mapping or a list, repeats included."""
    items = getattr(fields, "multi_items", None) or getattr(fields, "items", None)
    try:
        pairs = list(items() if items else fields)
        if not any(isinstance(pair, str | bytes) for pair in pairs):
            return [(name, value) for name, value in pairs]
    except (TypeError, ValueError):
        pass
    raise UsageError(
        f"{argument} must be a mapping or a list of pairs, not {type(fields).__name__}"
    )


def form_fields(fields: object, argument: str) -> list[tuple[str, bytes | None]]:
    """Each value of a query or form as bytes. A list repeats its name, and None sends nothing."""
    return [
        (_as_bytes(name).decode(errors="replace"), None if value is None else _as_bytes(value))
        for name, values in named_values(fields, argument)
        for value in (values if _is_list(values) else [values])
    ]


def url_encoded(name: str, value: bytes | None) -> str:
    import urllib.parse

    quote = urllib.parse.quote_plus
    return "" if value is None else f"{quote(name)}={quote(value)}"


def _is_list(value: object) -> bool:
    return not isinstance(value, str | bytes | bytearray) and isinstance(value, Iterable)


def _as_bytes(value: object) -> bytes:
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text.encode(errors="replace")


def _parameters(params: object) -> list[tuple[str, str]]:
    if isinstance(params, str | bytes):
        return [("", _as_bytes(params).decode(errors="replace").lstrip("?").replace("#", "%23"))]
    return [(name, url_encoded(name, value)) for name, value in form_fields(params, "params")]


def _url_text(url: object) -> Any:
    if isinstance(url, bytes):
        return url.decode(errors="replace")
    return str(url) if hasattr(url, "scheme") and hasattr(url, "host") else url


def _method(method: object) -> str:
    if not isinstance(method, str) or not _is_token(method):
        shown = mask_text(repr(method)[:200])
        raise UsageError(f'method cannot be {shown}: give one such as "GET" or "POST"')
    return method.upper()


@lru_cache(maxsize=256)
def _is_token(text: str) -> bool:
    return re.fullmatch(_TOKEN, text) is not None


def _header_pairs(headers: object) -> list[tuple[str, str | None]]:
    pairs: list[tuple[str, str | None]] = []
    for given_name, given in named_values(headers, "headers"):
        name = given_name.decode("latin-1") if isinstance(given_name, bytes) else given_name
        if not isinstance(name, str) or not _is_token(name):
            shown = repr(name).partition(":")[0][:100]
            raise UsageError(f"{shown} is not a valid header name")
        value = None
        if given is not None:
            value = given.decode("latin-1") if isinstance(given, bytes) else str(given)
            # A token read from a file often ends in a line break.
            value = value.strip(" \t\r\n")
            if not value.isprintable() and re.search(r"[\r\n\0\ud800-\udfff]", value):
                raise UsageError(
                    f"the header {name} has a line break or an invalid character in its value"
                )
            if len(value) > MAX_HEADER_BYTES:
                raise UsageError(f"the header {name} is longer than {MAX_HEADER_BYTES:,} bytes")
        pairs.append((name, value))
    return pairs


def _merged(
    base: list[tuple[str, str]], over: list[tuple[str, str | None]]
) -> list[tuple[str, str]]:
    """`over` replaces headers of the same name, and None removes one."""
    names = {name.lower() for name, _ in over} if base else ()
    kept = [pair for pair in base if pair[0].lower() not in names]
    return kept + [(name, value) for name, value in over if value is not None]


def _has(pairs: list[tuple[str, str]], lowered_name: str) -> bool:
    return any(name.lower() == lowered_name for name, _ in pairs)


def _cookie_pairs(cookies: Any, url: Url) -> list[tuple[str, str]]:
    if cookies is None:
        return []
    jar = getattr(cookies, "jar", cookies)  # httpx wraps the standard jar.
    if hasattr(jar, "add_cookie_header"):
        from urllib.request import Request as JarRequest

        from fetchonce.core.jar import split_cookies

        asking = JarRequest(url.href)
        jar.add_cookie_header(asking)  # The jar knows which sites its cookies are for.
        return split_cookies(asking.get_header("Cookie", ""))
    pairs = [
        (str(name), str(value))
        for name, value in named_values(cookies, "cookies")
        if value is not None
    ]
    for name, value in pairs:
        if ";" in name or "=" in name or ";" in value:
            raise UsageError(
                f"the cookie {name[:100]!r} cannot be sent: percent-encode its ';' or '='"
            )
    return pairs


class _Unsigned:
    """What an `auth` function is given: a request with the attributes of requests' own."""

    def __init__(self, request: Request) -> None:
        self.method, self.url, self.body = request.method, request.url.href, request.body or None
        self.headers = dict(request.headers)

    def __getattr__(self, name: str) -> object:
        raise UsageError(
            f"this auth needs the request's {name!r}, which fetch does not have; "
            "use it with fetchonce.integrations.requests or .httpx"
        )


def _sign_as_httpx(request: _Unsigned, auth: Any) -> None:
    flow = auth.auth_flow(request)
    try:
        next(flow)
        flow.send(None)  # One that only adds headers ends here, with no look at the response.
    except StopIteration:
        return
    except AttributeError:
        pass
    raise UsageError(
        "this auth answers a server's challenge, which fetch cannot do; "
        "use it with fetchonce.integrations.httpx"
    )


def _authorised(request: Request, auth: object) -> Request:
    if callable(auth) or hasattr(auth, "auth_flow"):
        signed = _Unsigned(request)
        if callable(auth):
            auth(signed)
        else:
            _sign_as_httpx(signed, auth)
        return Request(
            request.method,
            Url(signed.url),
            _merged([], _header_pairs(signed.headers)),
            request.body,
        )
    if not (isinstance(auth, tuple | list) and len(auth) == 2):
        raise UsageError(
            "auth must be a (user, password) pair, or a function that adds headers to a request"
        )
    from binascii import b2a_base64

    token = b2a_base64(
        b":".join(_as_bytes("" if part is None else part) for part in auth), newline=False
    )
    return request.with_headers(
        _merged(list(request.headers), [("Authorization", f"Basic {token.decode()}")])
    )
