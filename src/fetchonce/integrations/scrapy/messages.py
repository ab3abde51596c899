"""Scrapy's requests and responses as the flow's, and back."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

import scrapy.http
from scrapy.responsetypes import responsetypes
from scrapy.settings import default_settings

from fetchonce.core.decoding import decode
from fetchonce.core.errors import BodyTooLarge, DecodingError
from fetchonce.core.headers import Headers
from fetchonce.core.messages import Reply, Request
from fetchonce.core.urls import Url

if TYPE_CHECKING:
    from fetchonce.core.response import Response

_DEFAULT_HEADERS = frozenset(
    (name.lower(), value)
    for name, value in [
        *default_settings.DEFAULT_REQUEST_HEADERS.items(),
        ("User-Agent", default_settings.USER_AGENT),
    ]
)
_CUT_OFF = frozenset({"dataloss", "download_stopped"})

Edits = Mapping[str, str | None]


def flow_request(request: scrapy.Request, *, bypasses: bool) -> Request:
    """A request that `bypasses` the cache still goes through the flow, as it may be a login."""
    headers = [
        (name, value)
        for name, value in _pairs(request.headers)
        if (name.lower(), value) not in _DEFAULT_HEADERS
    ]
    if bypasses:
        headers.append(("Cache-Control", "no-store"))
    return Request(request.method, Url(request.url), headers, request.body)


def edited_headers(request: scrapy.Request, edits: Edits) -> scrapy.http.Headers:
    headers = request.headers.copy()
    for name, value in edits.items():
        headers.pop(name, None)
        if value is not None:
            headers[name.title()] = value.encode("latin-1")
    return headers


def head_of(response: scrapy.http.Response) -> Reply:
    """A reply whose body the flow does not get, and so cannot store."""
    return Reply(response.status, Headers.of(_pairs(response.headers)), None)


def reply_of(response: scrapy.http.Response, max_body: int) -> Reply:
    reply = head_of(response)
    if is_plain(response) and _CUT_OFF.isdisjoint(response.flags):
        # Scrapy has limits of its own, and salvages what it can.
        with suppress(BodyTooLarge, DecodingError):
            reply.headers, reply.body = decode(reply.headers, response.body, max_body)
    return reply


def is_plain(response: scrapy.http.Response) -> bool:
    """Whether its class is Scrapy's own. Another one carries more than the cache would keep."""
    return type(response).__module__.startswith("scrapy.http.response")


def scrapy_response(
    request: scrapy.Request, answer: Response, live: scrapy.http.Response | None
) -> scrapy.http.Response:
    """`live` is the server's response, if it was asked."""
    if live and not answer.from_cache and b"Content-Encoding" not in live.headers:
        return live
    url, body = request.url.partition("#")[0], answer.content
    headers = scrapy.http.Headers()
    spellings: dict[bytes, list[bytes]] = {}
    # `Headers` would search all its names for each new one, which takes a tenth of a hit.
    for line in answer.headers.block.encode("latin-1", "replace").split(b"\n")[1:]:
        name, _, value = line.partition(b":")
        if (values := spellings.get(name.lower())) is None:
            values = spellings[name.lower()] = dict.setdefault(headers, name, [])
        values.append(value)
    response_class = responsetypes.from_args(headers=headers, url=url, body=body)
    response = response_class(url, status=answer.status_code, body=body)
    response.headers = headers
    if live is not None:
        response.flags, response.protocol = list(live.flags), live.protocol
        response.certificate, response.ip_address = live.certificate, live.ip_address
    if answer.from_cache:
        response.flags.append("cached")
    return response


def _pairs(headers: scrapy.http.Headers) -> list[tuple[str, str]]:
    return [
        (name.decode("latin-1"), value.decode("latin-1"))
        for name, values in dict.items(headers)
        for value in values
    ]
