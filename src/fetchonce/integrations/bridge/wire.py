"""Headers to and from pairs of bytes, as httpx and aiohttp keep them."""

from __future__ import annotations

from collections.abc import Iterable

from fetchonce.core.headers import Headers


def raw_headers(headers: Headers) -> list[tuple[bytes, bytes]]:
    lines = headers.block.encode("latin-1").split(b"\n")[1:]
    return [line.partition(b":")[::2] for line in lines]


def from_raw(pairs: Iterable[tuple[bytes, bytes]]) -> Headers:
    block = b"".join([b"\n%b:%b" % (name, value.replace(b"\n", b" ")) for name, value in pairs])
    return Headers(block.decode("latin-1"))
