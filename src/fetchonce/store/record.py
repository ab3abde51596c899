"""The bytes of one entry, the same in every store. `docs/storage.md` describes them."""

from __future__ import annotations

import struct

from xxhash import xxh3_64_digest
from zstandard import ZstdCompressor, ZstdDecompressor, frame_content_size

from fetchonce.core.errors import StoreError
from fetchonce.core.headers import Headers
from fetchonce.core.messages import Entry
from fetchonce.core.store import KEY_BYTES

FORMAT = 1

# Checksum, key, status, flags, whether the body is compressed, time, latency, length of the text.
_HEAD = struct.Struct("<8s32sHH?dfI")
_HEAD_BYTES, _CHECKSUM_BYTES = _HEAD.size, 8
_KEY = slice(_CHECKSUM_BYTES, _CHECKSUM_BYTES + KEY_BYTES)
# Level 3 saves a twentieth more on pages, and takes a third longer.
_LEVEL = 1
# This level leaves out Huffman coding, whose tables take longer to build than a small body to read.
_SMALL_LEVEL, _SMALL_BYTES = -1, 4096

# Contexts are costly to make and cannot be shared by threads, so idle ones wait here.
_compressors: dict[int, list[ZstdCompressor]] = {_LEVEL: [], _SMALL_LEVEL: []}
_decompressors: list[ZstdDecompressor] = []


class DamagedEntry(StoreError):
    """A record does not match its checksum or its key."""


class _CompressedEntry(Entry):
    __slots__ = ()

    def body(self) -> bytes:
        try:
            context = _decompressors.pop()
        except IndexError:
            context = ZstdDecompressor()
        body = context.decompress(self.payload)
        _decompressors.append(context)
        return body

    @property
    def size(self) -> int:
        return frame_content_size(self.payload)


def _stored_body(entry: Entry) -> tuple[bytes, bool]:
    """The body as a record holds it, and whether that is compressed."""
    if type(entry) is _CompressedEntry:
        return entry.payload, True
    body = entry.body()
    level = _LEVEL if len(body) > _SMALL_BYTES else _SMALL_LEVEL
    try:
        context = _compressors[level].pop()
    except IndexError:
        context = ZstdCompressor(level=level)
    compressed = context.compress(body)
    _compressors[level].append(context)
    return (compressed, True) if len(compressed) < len(body) else (body, False)


def pack(entry: Entry) -> bytes:
    body, is_compressed = _stored_body(entry)
    fields = [
        field.replace("\0", " ") for field in (entry.method, entry.url, entry.traits, entry.reason)
    ]
    text = "\0".join([*fields, entry.headers.block]).encode("utf-8", "replace")
    head = _HEAD.pack(
        b"",
        entry.key,
        entry.status,
        entry.flags,
        is_compressed,
        entry.fetched_at,
        entry.latency,
        len(text),
    )
    checked = b"".join((head[_CHECKSUM_BYTES:], text, body))
    return xxh3_64_digest(checked) + checked


def unpack_previous(record: bytes) -> Entry:
    """An earlier version of an entry, which may have had another key."""
    key = record[_KEY] if isinstance(record, bytes) else b""
    return unpack(record, key)


def is_sound(record: bytes, key: bytes | None) -> bool:
    """Whether a record can be served under `key`, or with None, as an earlier version."""
    try:
        unpack_previous(record) if key is None else unpack(record, key)
    except DamagedEntry:
        return False
    return True


def unpack(record: bytes, key: bytes, expired: bool = False) -> Entry:
    """The entry in a record that was found under `key`."""
    try:
        checksum, own_key, status, flags, is_compressed, fetched_at, latency, length = (
            _HEAD.unpack_from(record)
        )
    except (struct.error, TypeError):
        raise DamagedEntry("an entry was damaged") from None
    if own_key != key or checksum != xxh3_64_digest(record[_CHECKSUM_BYTES:]):
        raise DamagedEntry("an entry was damaged")
    end = _HEAD_BYTES + length
    method, url, traits, reason, block = record[_HEAD_BYTES:end].decode().split("\0", 4)
    return (_CompressedEntry if is_compressed else Entry)(
        key,
        method,
        url,
        traits,
        status,
        reason,
        Headers(block),
        record[end:],
        fetched_at,
        latency,
        flags,
        expired,
    )
