"""Redirects: the next hop, and what storing a hop must take care of."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fetchonce.core.errors import InvalidURL
from fetchonce.core.messages import REDIRECTS, Entry, Request
from fetchonce.core.secrets import MASK, mask_values, may_be_secret
from fetchonce.core.urls import Url

if TYPE_CHECKING:
    from fetchonce.core.headers import Headers
    from fetchonce.core.keys import Query
    from fetchonce.core.options import Options
    from fetchonce.core.steps import Flow

MAX_REDIRECTS = 20
_MAX_TRAILS = 256


def named_url(base: Url, headers: Headers, field: str = "location") -> Url | None:
    """The URL that a header names. Raises `InvalidURL` if it is not one that may be fetched."""
    values = headers.get_list(field)
    if not values:
        return None
    # Browsers send the header's bytes on as they came, whatever their encoding.
    return Url(re.sub(r"[\x80-\xff]", lambda byte: f"%{ord(byte[0]):02X}", values[0]), base)


def named_url_if_valid(base: Url, headers: Headers, field: str = "location") -> Url | None:
    try:
        return named_url(base, headers, field)
    except InvalidURL:
        return None


def next_request(request: Request, status: int, target: Url, options: Options) -> Request:
    """The request that follows a redirect, by the rules of the Fetch standard."""
    method, body, headers = request.method, request.body, request.headers
    if (status == 303 and method != "HEAD") or (status in (301, 302) and method == "POST"):
        method, body = "GET", b""
        headers = [pair for pair in headers if not pair[0].lower().startswith("content-")]
    if not keeps_credentials(request.url, target):
        text = body.decode(errors="replace") if body and options.secrets else ""
        if mask_values(text, options.secrets) != text:
            raise InvalidURL(
                f"{options.shown(request.url)} redirects to {target.origin}, "
                "where the secret in the request's body may not follow"
            )
        headers = [
            (name, value)
            for name, value in headers
            if name.lower() not in ("cookie", "host")
            and not may_be_secret(name)
            and mask_values(value, options.secrets) == value
        ]
    target.fragment = target.fragment or request.url.fragment
    return Request(method, target, headers, body, request.holds_file)


def keeps_credentials(source: Url, target: Url) -> bool:
    """Whether both are one origin, or the target is the same host's move to https."""
    is_upgrade = target.secure and source.host == target.host == target.hostname
    return is_upgrade or source.origin == target.origin


def is_worth_storing(query: Query, headers: Headers) -> bool:
    """False for a redirect that would replay as a loop, or that holds the caller's secret."""
    url, location = query.request.url, headers.get("location") or ""
    target = named_url_if_valid(url, headers)
    if target is not None and target.href == url.href and query.request.method in ("GET", "HEAD"):
        return headers.sets_cookie
    hidden = hide_echoed_secrets(query, headers).get("location") or location
    return mask_values(hidden, query.options.secrets) == hidden


def hide_echoed_secrets(query: Query, headers: Headers) -> Headers:
    """Servers copy a query into `Location`. Its secrets and ignored values are not stored."""
    location = hidden = headers.get("location") or ""
    for written in _private_parameters(query):
        hidden = _swap_parameter(hidden, written, _masked(written))
    return headers if hidden == location else headers.replacing([("Location", hidden)])


def restore_echoed_secrets(query: Query, headers: Headers) -> Headers:
    """Put this request's own values where `hide_echoed_secrets` took others out."""
    location = headers.get("location") or ""
    if MASK not in location:
        return headers
    for written in _private_parameters(query):
        location = _swap_parameter(location, _masked(written), written)
    return headers.replacing([("Location", location)])


def _private_parameters(query: Query) -> list[str]:
    options = query.options
    return [
        written
        for name, written in query.request.url.parameters()
        if may_be_secret(name)
        or (options.ignore is not None and options.ignore(name))
        or mask_values(written, options.secrets) != written
    ]


def _masked(written: str) -> str:
    return f"{written.partition('=')[0]}={MASK}"


def _swap_parameter(url: str, old: str, new: str) -> str:
    return re.sub(rf"(?<=[?&]){re.escape(old)}(?=$|[&#])", lambda _: new, url, count=1)


def extend_trail(query: Query, headers: Headers, key: bytes, replaced: Entry | None) -> None:
    """Remember the stored redirects that lead to a URL, in case `reject` refuses the page there.

    The flow sees one hop at a time, because other libraries follow redirects themselves.
    """
    trails, url = query.session.trails, query.request.url
    if target := named_url_if_valid(url, headers):
        trails[target.href] = [*trails.pop(url.href, ())[-MAX_REDIRECTS:], (key, replaced)]
        for oldest in list(trails)[:-_MAX_TRAILS]:
            trails.pop(oldest, None)


def retract_trail(query: Query) -> Flow[None]:
    """Unstore the redirects that led to a rejected page, and put back the pages they replaced."""
    for key, replaced in query.session.trails.pop(query.request.url.href, ()):
        yield ("delete", key)
        if replaced is not None and replaced.status not in REDIRECTS:
            yield ("save", replaced, query.policy.lifetime(replaced))
