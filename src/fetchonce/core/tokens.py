"""Recognising tokens that work only in one session: in a page, and in a write that returns one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING
from urllib.parse import unquote

from fetchonce.core.messages import Entry
from fetchonce.core.signs import is_opaque

if TYPE_CHECKING:
    from fetchonce.core.headers import Headers
    from fetchonce.core.keys import Query
    from fetchonce.core.urls import Url

_SEARCHED_BYTES = 1 << 21
_MAX_TOKENS = 16
_SIGNS = (b"csrf", b"xsrf", b"authenticity_token", b"verificationtoken", b"__viewstate")
_NAME = r"(?:[cx]srf|token|nonce|crumb)"
_LONE_TOKEN = rf'\s*\{{\s*"[\w-]*{_NAME}[\w-]*"\s*:\s*"[^"]+"\s*\}}\s*'.encode()
_TOKEN_PATH = rf"(?i)/(?:[\w-]*[cx]srf[\w-]*|(?:get)?{_NAME})/?$"
# A name and its value, in a form, in JSON or in a multipart body.
_FIELD = r'([\w-]{1,60})"?(?:\s{0,9}[=:]\s{0,9}"?|\r\n\r\n)([\w%+/=.~-]{4,})'


def page_flags(url: Url, headers: Headers, body: bytes) -> int:
    """`HAS_TOKEN` for a page with a token, and `HAS_LOGIN` too if it is there for that alone."""
    text = body[:_SEARCHED_BYTES].lower()
    if (
        (b"password" in text and re.search(rb"(?:type|name)=[\"']?password", text))
        or (len(text) < 1024 and re.fullmatch(_LONE_TOKEN, text))
        or re.search(_TOKEN_PATH, url.path)
    ):
        return Entry.HAS_TOKEN | Entry.HAS_LOGIN
    has_token = (
        (b"<form" in text and re.search(rb"method=[\"']?post", text))
        or any(sign in text for sign in _SIGNS)
        or "x-csrf-token" in headers
        or "x-xsrf-token" in headers
    )
    return Entry.HAS_TOKEN if has_token else 0


def sent_tokens(query: Query) -> list[str]:
    """The values in a write that may be tokens, by their names or their looks. Ids are not."""
    tokens = [
        # What is left of a value whichever way the page escaped it.
        max(re.split(r"[^\w-]", unquote(value)), key=len)
        for name, value in _named_values(query)
        if re.search(_NAME, name, re.IGNORECASE)
        or (is_opaque(value[:200]) and not re.search(r"(?i)ids?$", name))
    ]
    return [token for token in tokens if len(token) >= 4][:_MAX_TOKENS]


def _named_values(query: Query) -> Iterator[tuple[str, str]]:
    for name, value in query.fields.items():
        if name.startswith("x-") or "csrf" in name:
            yield name, value
    body = (query.request.body or b"")[: 1 << 14].decode("latin-1")
    yield from re.findall(_FIELD, f"{query.request.url.query}&{body}")


def holds_any(entry: Entry, tokens: list[str]) -> bool:
    """Whether a response gave out one of the tokens, other than in a cookie."""
    text = entry.body()[:_SEARCHED_BYTES] + entry.headers.without(("set-cookie",)).block.encode()
    return any(token.encode() in text for token in tokens)
