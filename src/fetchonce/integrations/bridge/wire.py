"""Headers to and from pairs of bytes, as httpx and aiohttp keep them."""

from __future__ import annotations

from collections.abc import Iterable

from fetchonce.core.headers import Headers


def raw_headers(headers: Headers) -> list[tuple[bytes, bytes]]:
    lines = headers.block.encode("latin-1").split(b"\n")[1:]
    return [line.partition(b":")[::2] for line in lines]


def from_raw(pairs: Iterable[tuple[bytes, bytes]]) -> Headers:
    return Headers.of((name.decode("latin-1"), value.decode("latin-1")) for name, value in pairs)
