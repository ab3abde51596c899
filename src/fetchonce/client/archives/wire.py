"""HTTP/1.1 messages as bytes, which is how a WARC record holds them."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fetchonce.core.headers import Headers

if TYPE_CHECKING:
    from fetchonce.core.messages import Entry, Pairs

is_length = re.compile("[0-9]{1,18}").fullmatch

PLAIN_GET: tuple[str, Pairs, bytes | None] = ("GET", (), b"")

_HEAD_END = re.compile(rb"\n\r?\n")
_STATUS_LINE = re.compile(r"HTTP/[0-9.]+ +([0-9]{3})(?: (.*))?")
_CHUNK_LINE = re.compile(rb"(?:\r?\n)?([0-9A-Fa-f]{1,15})[^\n]*\n")


def response_head(entry: Entry) -> bytes:
    lines = [line.replace(":", ": ", 1) for line in entry.headers.block.split("\n")[1:]]
    head = "\r\n".join([f"HTTP/1.1 {entry.status} {entry.reason}", *lines, "", ""])
    return head.encode("latin-1", "replace")


def request_head(entry: Entry) -> bytes:
    target = "/" + entry.url.split("/", 3)[-1]
    return f"{entry.method} {target} HTTP/1.1\r\nHost: {entry.host}\r\n\r\n".encode()


def parse_request(message: bytes | None) -> tuple[str, Pairs, bytes | None] | None:
    """The method, the headers, and the body if that is whole."""
    if message is None or (head := _parse_head(message, 0)) is None:
        return None
    line, headers, end = head
    return line.partition(" ")[0], headers.multi_items(), _whole_body(headers, message[end:])


def parse_response(
    message: bytes, method: str, *, is_verbatim: bool
) -> tuple[int, str, Headers, bytes] | None:
    """None unless it is whole. With `is_verbatim`, all that follows the head is the body."""
    end = 0
    while head := _parse_head(message, end):
        line, headers, end = head
        if (parts := _STATUS_LINE.fullmatch(line)) is None:
            break
        if (status := int(parts[1])) >= 200:
            body: bytes | None = message[end:]
            if not (is_verbatim or method == "HEAD" or status in (204, 304)):
                body = _whole_body(headers, message[end:])
            return None if body is None else (status, parts[2] or "", headers, body)
    return None


def unfolded(head: str) -> list[str]:
    """The lines of a head, in which one that is indented goes on from the one before."""
    return head.replace("\r\n ", " ").replace("\r\n\t", " ").split("\n")


def _parse_head(message: bytes, start: int) -> tuple[str, Headers, int] | None:
    if (end := _HEAD_END.search(message, start)) is None:
        return None
    first, *lines = unfolded(message[start : end.start()].decode("latin-1"))
    fields = [line.partition(":") for line in lines]
    headers = Headers.of((name, value) for name, colon, value in fields if name and colon)
    return first.removesuffix("\r"), headers, end.end()


def _whole_body(headers: Headers, rest: bytes) -> bytes | None:
    if "chunked" in headers.members("transfer-encoding"):
        # Some archivers join the chunks, and leave the header.
        return _joined_chunks(rest) if _CHUNK_LINE.match(rest) else rest
    length = next(iter(headers.members("content-length")), "")
    if not is_length(length):
        return rest
    return rest[: int(length)] if len(rest) >= int(length) else None


def _joined_chunks(data: bytes) -> bytes | None:
    chunks: list[bytes] = []
    position = 0
    while line := _CHUNK_LINE.match(data, position):
        if not (size := int(line[1], 16)):
            return b"".join(chunks)
        position = line.end() + size
        chunks.append(data[line.end() : position])
    return None
