"""WARC files (ISO 28500). A record that is cut off or altered is an error.

warcio would not do: it takes a `.warc.gz` that is cut early in a record for one that ends there,
and it percent-encodes the header values that it writes, so that a replay would differ.
"""

from __future__ import annotations

import hashlib
import re
import time
from base64 import b32encode
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import TYPE_CHECKING, BinaryIO, NamedTuple
from uuid import uuid4

from fetchonce.client.archives import wire
from fetchonce.client.archives.capture import (
    INCOMPLETE,
    TOO_LARGE,
    Capture,
    Damaged,
    format_time,
    label_of,
    parse_time,
)
from fetchonce.core.version import VERSION

if TYPE_CHECKING:
    from fetchonce.core.messages import Entry

_LABEL = "Fetchonce-Entry"
_MAX_HEAD_BYTES = 4 * 2**20
_PIECE_BYTES = 2**20
_VERSION_LINE = re.compile(rb"WARC/\d\.\d+\r?\n")
_EXCHANGES = ("request", "response", "revisit")
_DIGEST = re.compile(r"(sha-?1|sha-?256|sha-?512|md5):([0-9a-z]+)=*")


def write(entries: Iterable[Entry], emit: Callable[[bytes], object]) -> None:
    about = f"software: fetchonce/{VERSION}\r\nformat: WARC File Format 1.1\r\n".encode()
    kind = "application/warc-fields"
    ids = _new_ids()
    emit(_record("warcinfo", next(ids), kind, {"WARC-Date": format_time(time.time())}, about))
    for entry in entries:
        record_id, body = next(ids), entry.body()
        shared = {"WARC-Date": format_time(entry.fetched_at), "WARC-Target-URI": entry.url}
        fields = shared | {"WARC-Payload-Digest": _digest(body), _LABEL: label_of(entry)}
        block = wire.response_head(entry) + body
        emit(_record("response", record_id, "application/http;msgtype=response", fields, block))
        if entry.method != "GET":  # Without a request, every reader assumes GET.
            fields, block = shared | {"WARC-Concurrent-To": record_id}, wire.request_head(entry)
            emit(_record("request", next(ids), "application/http;msgtype=request", fields, block))


def _record(kind: str, record_id: str, media: str, fields: dict[str, str], block: bytes) -> bytes:
    lines = "".join([f"{name}: {value}\r\n" for name, value in fields.items()])
    head = (
        f"WARC/1.1\r\nWARC-Type: {kind}\r\nWARC-Record-ID: {record_id}\r\n{lines}"
        f"WARC-Block-Digest: {_digest(block)}\r\n"
        f"Content-Type: {media}\r\nContent-Length: {len(block)}\r\n\r\n"
    )
    return b"".join((head.encode(), block, b"\r\n\r\n"))


def _new_ids() -> Iterator[str]:
    """One random UUID with a counter at its end, since drawing one for each record is slow."""
    start = str(uuid4())[:-12]
    return (f"<urn:uuid:{start}{number:012x}>" for number in count())


def _digest(data: bytes) -> str:
    return "sha1:" + hashlib.sha1(data, usedforsecurity=False).hexdigest()


class _Record(NamedTuple):
    fields: dict[str, str]
    """By lower-cased name."""
    block: bytes | None
    """None if it is too large to hold."""

    @property
    def url(self) -> str:
        return self.fields.get("warc-target-uri", "").strip("<>")  # wget writes the brackets.


def read(file: BinaryIO, max_body: int) -> Iterator[Capture | str]:
    # A request stands next to its response: before it from wget, after it from most others.
    held: _Record | None = None
    for record in _records(file, max_body + _MAX_HEAD_BYTES):
        if held is not None and _are_one_exchange(held, record):
            yield _capture(held, record) if _is_request(record) else _capture(record, held)
            held = None
            continue
        if held is not None and not _is_request(held):
            yield _capture(held, None)
        held = record
    if held is not None and not _is_request(held):
        yield _capture(held, None)


def _is_request(record: _Record) -> bool:
    return record.fields["warc-type"] == "request"


def _are_one_exchange(first: _Record, second: _Record) -> bool:
    if _is_request(first) == _is_request(second) or first.url != second.url:
        return False
    links = [record.fields.get("warc-concurrent-to", "") for record in (first, second)]
    ids = [record.fields.get("warc-record-id", "?") for record in (second, first)]
    return not any(links) or any(name in link for name, link in zip(ids, links, strict=True))


def _capture(response: _Record, request: _Record | None) -> Capture | str:
    fields = response.fields
    if response.block is None:
        return TOO_LARGE
    is_partial = "warc-truncated" in fields or "warc-segment-number" in fields
    if is_partial or fields["warc-type"] == "revisit":
        return INCOMPLETE
    asked = wire.PLAIN_GET if request is None else wire.parse_request(request.block)
    if asked is None:
        return INCOMPLETE
    (method, headers, body), label = asked, fields.get(_LABEL.lower(), "")
    if (answer := wire.parse_response(response.block, method, is_verbatim=bool(label))) is None:
        return INCOMPLETE
    fetched_at = parse_time(fields.get("warc-date", ""))
    return Capture(method, response.url, headers, body, *answer, fetched_at, label)


def _records(file: BinaryIO, max_bytes: int) -> Iterator[_Record]:
    for number in count(1):
        while (line := file.readline(64)) in (b"\r\n", b"\n"):
            pass
        if not line and number > 1:
            return
        if not _VERSION_LINE.fullmatch(line):
            if number == 1:
                raise Damaged("it is not a WARC file" if line else "it is empty")
            raise Damaged(f"record {number:,} does not begin where it should")
        try:
            fields = _read_fields(file)
            is_wanted = fields.get("warc-type") in _EXCHANGES
            block = _read_block(file, fields, max_bytes if is_wanted else 0)
        except Damaged as error:
            raise Damaged(f"record {number:,} {error}") from None
        if is_wanted:
            yield _Record(fields, block)


def _read_fields(file: BinaryIO) -> dict[str, str]:
    lines, left = [], _MAX_HEAD_BYTES
    while (line := file.readline(left)) not in (b"\r\n", b"\n"):
        if not line:
            raise Damaged("is cut off" if left else "has a header of over 4 MiB")
        left -= len(line)
        lines.append(line)
    fields: dict[str, str] = {}
    for text in wire.unfolded(b"".join(lines).decode(errors="replace")):
        name, _, value = text.partition(":")
        name = name.lower()
        fields[name] = f"{fields[name]} {value.strip()}" if name in fields else value.strip()
    return fields


def _read_block(file: BinaryIO, fields: dict[str, str], max_bytes: int) -> bytes | None:
    if not wire.is_length(fields.get("content-length", "")):
        raise Damaged("has no valid Content-Length")
    length = left = int(fields["content-length"])
    pieces = []
    while left and (piece := file.read(min(left, _PIECE_BYTES))):
        left -= len(piece)
        if length <= max_bytes:
            pieces.append(piece)
    if (end := file.read(4)) != b"\r\n\r\n":
        raise Damaged("is cut off" if len(end) < 4 else "is not as long as it says")
    if length > max_bytes:
        return None
    block = b"".join(pieces)
    if not _has_digest(block, fields.get("warc-block-digest", "")):
        raise Damaged("does not match its checksum")
    return block


def _has_digest(block: bytes, stated: str) -> bool:
    """True also if none is stated that can be checked."""
    if (parts := _DIGEST.fullmatch(stated.lower())) is None:
        return True
    digest = hashlib.new(parts[1].replace("-", ""), block, usedforsecurity=False).digest()
    if len(parts[2]) == 2 * len(digest):
        return parts[2] == digest.hex()
    return parts[2] == b32encode(digest).decode().rstrip("=").lower()
