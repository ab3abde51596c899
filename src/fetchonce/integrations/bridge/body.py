"""A live body on its way to the caller: decoded, and stored once it is whole."""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from fetchonce.client.driver import AsyncSender, Sender, run, run_async
from fetchonce.core.decoding import Decoder
from fetchonce.core.errors import BodyTooLarge, DecodingError
from fetchonce.core.headers import Headers
from fetchonce.core.messages import Reply
from fetchonce.core.options import Options
from fetchonce.core.units import format_size
from fetchonce.integrations.bridge.watchdog import watch

if TYPE_CHECKING:
    from fetchonce.client.gateway import Gateway
    from fetchonce.core.response import StreamingResponse
    from fetchonce.core.steps import Flow

_ENDLESS_TYPES = ("text/event-stream", "multipart/x-mixed-replace")
_BOMB_RATIO = 200
"""Text and JSON inflate 5 to 50 times, and gzip's limit is 1,032."""


class Head(NamedTuple):
    """A live response, less its body."""

    method: str
    status: int
    reason: str
    headers: Headers

    @property
    def has_body(self) -> bool:
        return self.method != "HEAD" and self.status not in (204, 304)


class Body:
    """What reading a body involves, but for the waiting, which its two subclasses do."""

    def __init__(
        self, head: Head, limit: int, undecodable: Callable[[str], Exception], *, in_memory: bool
    ) -> None:
        """`undecodable` makes the library's error. `in_memory` says that the caller joins it."""
        self.head = head
        self.ready: deque[bytes] = deque()
        """Decoded, and not yet read by the caller."""
        self.received = 0
        self.has_ended = False
        self.failure: Exception | None = None
        """What ended a read ahead. The caller meets it where it would have without the cache."""
        self._limit = limit
        self._undecodable = undecodable
        self._in_memory = in_memory
        self._pieces: Iterator[bytes] = iter(())
        self._pending: tuple[StreamingResponse, Gateway, weakref.ref[Any]] | None = None
        try:
            self._decoder = Decoder(head.headers)
        except DecodingError as error:
            self._decoder, self.failure = Decoder(Headers()), undecodable(str(error))
        self.decodes = self._decoder.decodes
        self.headers = self._decoder.stream_headers() if self.decodes else head.headers
        length = (head.headers.get("content-length") or "") if head.has_body else "0"
        self._promised = int(length) if length.isdecimal() and len(length) < 19 else None
        is_endless = (head.headers.get("content-type") or "").lower().startswith(_ENDLESS_TYPES)
        fits = not (head.has_body and is_endless) and (self._promised or 0) <= limit
        self._kept: list[bytes] | None = [] if fits else None

    @property
    def is_arriving(self) -> bool:
        """Whether more is to come of a body that may yet be stored."""
        return self._kept is not None and not self.has_ended and self.failure is None

    @property
    def is_untouched(self) -> bool:
        """Whether the caller can read the library's own stream instead."""
        is_begun = self.received or self.has_ended or self.failure
        return self._kept is None and not (is_begun or self.decodes)

    def reply(self) -> Reply:
        """For the flow. It has the body if all of that was read ahead."""
        content = None
        if self.has_ended and self._kept is not None:
            content, self._kept = b"".join(self._kept), None
            self.ready = deque([content] if content else [])
        return Reply(self.head.status, self.headers, content, self.head.reason)

    def store_when_whole(self, response: StreamingResponse, gateway: Gateway, own: object) -> None:
        """Take over a response's flow and lease. `own` is the library's response."""
        self._pending = response, gateway, weakref.ref(own)
        if response.finish is None or self._kept is None:
            self.give_up()
        elif response.lease is not None:
            watch(self, response.lease, may_be_endless=self._promised is None)

    def give_up(self) -> None:
        """Store nothing more, and let the next caller fetch."""
        pending, self._pending, self._kept = self._pending, None, None
        if pending is not None:
            response, _, own = pending
            if response.lease is not None:
                response.lease.release()
            response.finish, response.lease, response.content = None, None, b""
            if (marked := own()) is not None:
                marked.changed = response.changed

    def _is_starved(self) -> bool:
        if self.has_ended or self.failure is not None:
            return False
        # A caller who knows the length may never ask for the end, so that is read with the rest.
        return not self.ready or (self.received == self._promised and not self.decodes)

    def _decode_piece(self) -> bool:
        """Make one more piece ready, unless that needs more from the network."""
        try:
            piece = next(self._pieces, None)
        except DecodingError as error:
            raise self._undecodable(str(error)) from error
        if piece is None:
            return False
        self.ready.append(piece)
        if self._decoder.size > self._limit:
            self.give_up()
            self._refuse_bomb()
        elif self._kept is not None:
            self._kept.append(piece)
        return True

    def _refuse_bomb(self) -> None:
        size = self._decoder.size
        if self._in_memory and size > max(Options.max_body, _BOMB_RATIO * self.received):
            self.ready.clear()
            raise BodyTooLarge(
                f"{format_size(self.received)} of compressed body inflate to more than "
                f"{format_size(size)}; read it as a stream, or raise max_body"
            )

    def _feed(self, data: bytes) -> None:
        """Take the next bytes from the network. No bytes are its end."""
        if data:
            self.received += len(data)
            self._pieces = self._decoder.feed(data)
            return
        try:
            headers = self._decoder.finish()
        except DecodingError as error:
            raise self._undecodable(str(error)) from error
        if self.decodes:  # They now have a length.
            self.headers = headers.without(("transfer-encoding",))
        if self._promised not in (None, self.received):  # Not every adapter checks.
            self.give_up()
        self.has_ended = True

    def _storing(self) -> tuple[Flow[object], Gateway] | None:
        if not self.has_ended or self._pending is None or self._kept is None:
            return None
        response, gateway, _ = self._pending
        content, self._kept = b"".join(self._kept), None
        return (response.finish(self.headers, content), gateway) if response.finish else None

    def _next_ready(self) -> bytes:
        if self.ready:
            return self.ready.popleft()
        if self.failure is not None:
            raise self.failure
        return b""


class BlockingBody(Body):
    receive: Callable[[], bytes]
    """Gives the next bytes as they were sent, and none at the end."""

    def step(self) -> None:
        if not self._decode_piece():
            self._feed(self.receive())

    def read(self) -> bytes:
        """The next decoded piece, or nothing at the end. The body is stored before its end."""
        try:
            while self._is_starved():
                self.step()
            if storing := self._storing():
                run(*storing, Sender())
                self.give_up()
            return self._next_ready()
        except BaseException:
            self.give_up()
            raise


class AsyncBody(Body):
    receive: Callable[[], Awaitable[bytes]]
    sender: AsyncSender

    async def step(self) -> None:
        if not self._decode_piece():
            self._feed(await self.receive())

    async def read(self) -> bytes:
        """See `BlockingBody.read`. A read that is cancelled can be made again."""
        try:
            while self._is_starved():
                await self.step()
            if storing := self._storing():
                await run_async(*storing, self.sender)
                self.give_up()
            return self._next_ready()
        except Exception:
            self.give_up()
            raise
