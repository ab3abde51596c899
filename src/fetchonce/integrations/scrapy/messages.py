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
    headers = scrapy.http.Headers(answer.headers.multi_items(), encoding="latin-1")
    headers.encoding = "utf-8"
    return responsetypes.from_args(headers=headers, url=url, body=body)(
        url,
        status=answer.status_code,
        headers=headers,
        body=body,
        flags=["cached"] if answer.from_cache else live and live.flags,
        certificate=live and live.certificate,
        ip_address=live and live.ip_address,
        protocol=live and live.protocol,
    )


def _pairs(headers: scrapy.http.Headers) -> list[tuple[str, str]]:
    return [
        (name.decode("latin-1"), value.decode("latin-1"))
        for name, values in dict.items(headers)
        for value in values
    ]
