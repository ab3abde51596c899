"""What a file cannot say of itself. It is noted in the cache, so that `dataPath` holds only data.

A note that is lost costs a request at most.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from xxhash import xxh3_128_digest

from fetchonce.core.units import DAY

if TYPE_CHECKING:
    from fetchonce.client.gateway import Gateway

_KEEP_SECONDS = 365 * DAY


class Notes:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    def read(self, *about: str) -> str | None:
        note: bytes | None = self._gateway.call(("read_note", _name(about)))
        return None if note is None else note.decode()

    def write(self, *about: str, text: str) -> None:
        self._gateway.call(("write_note", _name(about), text.encode(), _KEEP_SECONDS, True))


def _name(about: tuple[str, ...]) -> bytes:
    return b"pipeline " + xxh3_128_digest(ascii(about).encode())
