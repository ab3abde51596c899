"""The flow's responses in the shape of Crawlee's `HttpResponse`."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable
from functools import cached_property
from typing import TYPE_CHECKING

from crawlee import HttpHeaders

from fetchonce.core.decoding import Decoder, decode
from fetchonce.core.units import FOREVER

if TYPE_CHECKING:
    from datetime import datetime

    from crawlee.http_clients import HttpResponse

    from fetchonce.core.headers import Headers
    from fetchonce.core.response import Response

_CHUNK_BYTES = 1 << 16


class DecodingResponse:
    """The response of a client that was told not to decode, as if it had done so strictly."""

    def __init__(self, encoded: HttpResponse, fields: Headers) -> None:
        self._encoded = encoded
        self._fields = fields
        self.status_code = encoded.status_code

    @property
    def http_version(self) -> str:
        return self._encoded.http_version

    @property
    def headers(self) -> HttpHeaders:
        return self._encoded.headers

    async def read(self) -> bytes:
        return decode(self._fields, await self._encoded.read(), FOREVER)[1]

    async def read_stream(self) -> AsyncIterator[bytes]:
        decoder = Decoder(self._fields)
        async for chunk in self._encoded.read_stream():
            for piece in decoder.feed(chunk):
                yield piece
        decoder.finish()


class CachedResponse:
    """A response whose body is all there, with what the cache knows of it."""

    def __init__(self, response: Response, live: HttpResponse | None) -> None:
        self._answer = response
        self._live = live
        self.status_code = response.status_code
        self.from_cache = response.from_cache
        self.cache_status = response.cache_status

    @property
    def fetched_at(self) -> datetime:
        return self._answer.fetched_at

    @property
    def changed(self) -> bool:
        return self._answer.changed

    @property
    def http_version(self) -> str:
        return "HTTP/1.1" if self._live is None else self._live.http_version

    @cached_property
    def headers(self) -> HttpHeaders:
        joined: dict[str, str] = {}
        for name, value in self._answer.headers.multi_items():
            name = name.lower()
            joined[name] = f"{joined[name]}, {value}" if name in joined else value
        return HttpHeaders(joined)

    async def read(self) -> bytes:
        return self._answer.content

    async def read_stream(self) -> AsyncIterator[bytes]:
        body = self._answer.content
        for start in range(0, len(body), _CHUNK_BYTES):
            yield body[start : start + _CHUNK_BYTES]

    def forget(self) -> None:
        """Remove this response, and the redirects that led to it, from the cache."""
        self._answer.forget()

    def __repr__(self) -> str:
        return repr(self._answer)


class ArrivingResponse(CachedResponse):
    """A stream from the network, which is stored if it is read to its end."""

    def __init__(
        self,
        response: Response,
        live: HttpResponse,
        store: Callable[[bytes], Awaitable[None]],
        limit: int,
    ) -> None:
        super().__init__(response, live)
        self._chunks = live.read_stream
        self._store = store
        self._limit = limit

    async def read(self) -> bytes:
        return b"".join([chunk async for chunk in self.read_stream()])

    async def read_stream(self) -> AsyncIterator[bytes]:
        kept, size = [], 0
        async for chunk in self._chunks():
            size += len(chunk)
            if size <= self._limit:
                kept.append(chunk)
            else:
                kept.clear()
            yield chunk
        if size <= self._limit:
            await self._store(b"".join(kept))
