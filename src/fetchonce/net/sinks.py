"""Where a response's body goes as it arrives."""

from __future__ import annotations

import io
from typing import Protocol

from fetchonce.core.decoding import Decoder, too_large
from fetchonce.core.headers import Headers
from fetchonce.core.messages import Reply


class Sink(Protocol):
    def begin(self, status: int, headers: Headers) -> None:
        """Called once, before the body. It and `write` may raise to end the transfer."""

    def write(self, data: bytes) -> None: ...

    def finish(self, reason: str) -> Reply:
        """Called once the whole body has been written."""


class MemorySink:
    """Collects a body, decoded, up to a limit."""

    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._body = io.BytesIO()

    def begin(self, status: int, headers: Headers) -> None:
        self._status = status
        self._decoder = Decoder(headers, self._limit)
        self._promised = headers.get("content-length") or ""

    def write(self, data: bytes) -> None:
        if self._promised:  # Not checked in `begin`, since the answer to a HEAD has no body.
            promised, self._promised = self._promised, ""
            if promised.isdecimal() and float(promised) > self._limit:
                raise too_large(self._limit)
        self._body.writelines(self._decoder.feed(data))

    def finish(self, reason: str) -> Reply:
        return Reply(self._status, self._decoder.finish(), self._body.getvalue(), reason)
