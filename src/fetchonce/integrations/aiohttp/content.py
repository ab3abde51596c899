"""`ClientResponse.content` for a stored body, and for a live one that is decoded or stored."""

from __future__ import annotations

from asyncio import AbstractEventLoop
from collections import deque
from typing import TYPE_CHECKING, Any

from aiohttp import StreamReader

if TYPE_CHECKING:
    from fetchonce.integrations.bridge.body import AsyncBody


class _NoConnection:
    """A reader's protocol, where there is no socket to pause."""

    connected = True

    def pause_reading(self) -> None:
        pass

    def resume_reading(self, resume_parser: bool = True) -> None:
        pass


_NO_CONNECTION: Any = _NoConnection()


def stored_content(content: bytes, limit: int, loop: AbstractEventLoop) -> StreamReader:
    reader = StreamReader(_NO_CONNECTION, limit, loop=loop)
    reader.feed_data(content)
    reader.feed_eof()
    return reader


class Source:
    """A live response's content as a `Body` receives it."""

    def __init__(self, live: StreamReader) -> None:
        self.live = live
        self.chunk_ends: deque[int] = deque()
        """Where HTTP chunks ended, which `iter_chunks` tells its caller."""
        self._position = 0

    async def receive(self) -> bytes:
        while True:
            data, ends_chunk = await self.live.readchunk()
            self._position += len(data)
            if ends_chunk:
                self.chunk_ends.append(self._position)
            if data or self.live.at_eof():
                return data


class RelayedContent(StreamReader):
    """Reads a live response through its `Body`, as its caller asks for more."""

    def __init__(
        self, source: Source, body: AsyncBody, limit: int, loop: AbstractEventLoop
    ) -> None:
        super().__init__(_NO_CONNECTION, limit, loop=loop)
        self._source = source
        self._body = body
        self.begin_http_chunk_receiving()
        while body.ready:
            self._take(body.ready.popleft())
        if body.has_ended:
            self.feed_eof()

    async def _wait(self, func_name: str) -> None:
        try:
            piece = await self._body.read()
        except Exception as error:
            self.set_exception(error)
            raise
        self._take(piece)
        if self._body.has_ended and not self._body.ready:
            self.feed_eof()

    def _take(self, piece: bytes) -> None:
        self._end_chunks()
        self.feed_data(piece)
        self._end_chunks()

    def _end_chunks(self) -> None:
        ends = self._source.chunk_ends
        while ends and (self._body.decodes or ends[0] <= self.total_bytes):
            ends.popleft()
            self.end_http_chunk_receiving()

    async def wait_eof(self) -> None:
        while not self.is_eof():
            await self._wait("wait_eof")

    def set_exception(self, exc: BaseException, *cause: Any) -> None:
        """This is also how the response says that it has been released."""
        self._body.give_up()
        super().set_exception(exc, *cause)
        if not self._source.live.is_eof() and self._source.live.exception() is None:
            self._source.live.set_exception(exc, *cause)
