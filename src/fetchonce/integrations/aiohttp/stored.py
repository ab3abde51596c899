"""A `ClientResponse` for a stored response, whose parts are built when they are asked for."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from aiohttp import (
    ClientConnectionError,
    ClientResponse,
    ClientSession,
    HttpVersion11,
    RequestInfo,
    StreamReader,
)
from multidict import CIMultiDict, CIMultiDictProxy

from fetchonce.integrations.aiohttp.content import stored_content
from fetchonce.integrations.bridge.wire import raw_headers

if TYPE_CHECKING:
    from yarl import URL

    from fetchonce.core.headers import Headers
    from fetchonce.core.response import Response


class StoredResponse(ClientResponse):
    version = HttpVersion11
    _has_reader = False

    def __init__(
        self,
        response: Response,
        method: str,
        request_info: Callable[[], RequestInfo],
        session: ClientSession,
        read_bufsize: int,
    ) -> None:
        self._stored = response
        self._build_request_info = request_info
        self._read_bufsize = read_bufsize
        self._cache = {}
        self._traces = []
        self._loop = session._loop
        self._resolve_charset = session._resolve_charset
        self.method = method
        self.status, self.reason = response.status_code, as_utf_8(response.reason)
        if response.headers.sets_cookie:
            self._raw_cookie_headers = tuple(self.headers.getall("Set-Cookie"))

    @cached_property
    def _request_info(self) -> RequestInfo:  # type: ignore[override]
        return self._build_request_info()

    @property
    def _url(self) -> URL:  # type: ignore[override]
        return self._request_info.url

    @property
    def _real_url(self) -> URL:  # type: ignore[override]
        return self._request_info.real_url

    @cached_property
    def _headers(self) -> CIMultiDictProxy[str]:  # type: ignore[override]
        return header_proxy(self._stored.headers)

    @cached_property
    def _raw_headers(self) -> Any:  # type: ignore[override]
        return tuple(raw_headers(self._stored.headers))

    @cached_property
    def content(self) -> StreamReader:  # type: ignore[override]
        self._has_reader = True
        unread = self._stored.content if self._body is None else b""
        reader = stored_content(unread, self._read_bufsize, self._loop)
        if self._released:
            reader.set_exception(ClientConnectionError("Connection closed"))
        return reader

    async def read(self) -> bytes:
        if self._released or self._traces or self._has_reader:
            return await super().read()
        self._body = self._stored.content
        return self._body

    def _notify_content(self) -> None:
        if self._has_reader:
            super()._notify_content()
        self._released = True

    async def __aexit__(self, *exception: object) -> None:
        self._in_context = False
        self._notify_content()  # There is no connection to give back.


def header_proxy(headers: Headers) -> CIMultiDictProxy[str]:
    lines = as_utf_8(headers.block).split("\n")[1:]
    return CIMultiDictProxy(CIMultiDict([line.partition(":")[::2] for line in lines]))


# aiohttp takes headers for UTF-8, where the flow and the other libraries see Latin-1.
def as_utf_8(text: str) -> str:
    if text.isascii():
        return text
    return text.encode("latin-1", "replace").decode(errors="surrogateescape")


def as_latin_1(text: str) -> str:
    return text if text.isascii() else text.encode(errors="surrogateescape").decode("latin-1")
