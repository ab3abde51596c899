"""From an archive to a cache. All of it is read before any of it is stored."""

from __future__ import annotations

import gzip
import io
import os
import struct
import time
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, BinaryIO, NamedTuple

from fetchonce.client.archives.capture import (
    INCOMPLETE,
    TOO_LARGE,
    Capture,
    Damaged,
    format_of,
    read_label,
)
from fetchonce.client.archives.sharing import with_choices
from fetchonce.client.inspection.progress import Progress, batches
from fetchonce.core import redirects
from fetchonce.core.decoding import decode
from fetchonce.core.entries import new_entry
from fetchonce.core.errors import BodyTooLarge, DecodingError, FileError, InvalidURL, UsageError
from fetchonce.core.foreign import bare_query
from fetchonce.core.messages import REDIRECTS, Entry, Reply, Request
from fetchonce.core.secrets import may_be_secret
from fetchonce.core.urls import Url
from fetchonce.store.record import pack, unpack_previous

if TYPE_CHECKING:
    from fetchonce.core.catalog import Catalog
    from fetchonce.core.options import Options

_NOT_WEB = "not http or https"
_NOT_A_READ = "writes or logins"
_NOT_STORED = "of a status that is not stored"
_OLDER = "older than what is stored"
_SPOOLED = struct.Struct("<Q?")
_DATE_PRECISION = 0.001


class Imported(NamedTuple):
    entries: int
    skipped: dict[str, int]
    """How many were left out, by reason."""


def import_archive(catalog: Catalog, path: object, options: Options) -> Imported:
    name, archive_format = format_of(path)
    skipped: Counter[str] = Counter()
    try:
        with _opened(name) as file, TemporaryFile() as spool, Progress() as progress:
            size = os.fstat(file.fileno()).st_size or 1
            captures = archive_format.read(_inflated(file), options.max_body)
            captures = progress.over(captures, "reading", lambda _: file.tell() / size)
            count = _spool(captures, spool, options, skipped)
            entries = progress.over(_unspool(spool), "storing", lambda done: done / count)
            stored = sum(
                _store(catalog, batch) for batch in batches(entries, lambda e: len(e.payload))
            )
    except (Damaged, EOFError, zlib.error, gzip.BadGzipFile) as error:
        cause = "it is cut off" if isinstance(error, EOFError) else str(error)
        cause = cause if isinstance(error, Damaged | EOFError) else f"its gzip is damaged ({cause})"
        raise UsageError(f"cannot import {name}: {cause}. Nothing was stored.") from None
    except OSError as error:
        raise FileError(f"cannot import {name}: {error.strerror or error}") from error
    skipped[_OLDER] = count - stored
    return Imported(stored, dict(+skipped))


def _opened(name: str) -> BinaryIO:
    try:
        return open(name, "rb")
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None


def _inflated(file: BinaryIO) -> BinaryIO:
    """By its first bytes, since a browser may unpack a download and leave its name."""
    is_gzip = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    # The buffer's `readline` is many times faster than gzip's own.
    return io.BufferedReader(gzip.GzipFile(fileobj=file)) if is_gzip else file


def _spool(
    captures: Iterable[Capture | str], spool: IO[bytes], options: Options, skipped: Counter[str]
) -> int:
    count = 0
    for capture in captures:
        entry = capture if isinstance(capture, str) else _entry(capture, options)
        if isinstance(entry, str):
            skipped[entry] += 1
        else:
            record = pack(entry)
            spool.writelines((_SPOOLED.pack(len(record), entry.expired), record))
            count += 1
    return count


def _unspool(spool: IO[bytes]) -> Iterator[Entry]:
    spool.seek(0)
    while head := spool.read(_SPOOLED.size):
        length, expired = _SPOOLED.unpack(head)
        entry = unpack_previous(spool.read(length))
        entry.expired = expired
        yield entry


def _entry(capture: Capture, options: Options) -> Entry | str:
    """The entry for a capture, or the reason why it gets none."""
    try:
        url = Url(capture.url)
    except InvalidURL:
        return _NOT_WEB
    if len(capture.body) > options.max_body:
        return TOO_LARGE
    if not 200 <= capture.status <= 999:
        return _NOT_STORED
    # An entry from the future would count as expired, and outlast every real one in an import.
    fetched_at = max(0.0, min(capture.fetched_at, time.time()))
    if (label := read_label(capture)) is None:
        return _foreign_entry(capture, url, fetched_at, options)
    return Entry(
        label.key,
        capture.method,
        url.href,
        label.traits,
        capture.status,
        capture.reason,
        with_choices(capture.headers),
        capture.body,
        fetched_at,
        label.latency,
        label.flags | Entry.IMPORTED,
        label.expired,
    )


def _foreign_entry(capture: Capture, url: Url, fetched_at: float, options: Options) -> Entry | str:
    request = Request(capture.method, url, capture.request_headers, capture.request_body)
    query = bare_query(request, options.ignore)
    if not query.is_read or (capture.label and capture.method not in ("GET", "HEAD")):
        return _NOT_A_READ
    # Another program's session must not pass into the jars of those who replay it.
    headers = capture.headers.without(("set-cookie",))
    if not query.policy.may_store(query, capture.status, headers) or (
        capture.status in REDIRECTS and not redirects.is_worth_storing(query, headers)
    ):
        return _NOT_STORED
    try:
        headers, body = decode(headers, capture.body, options.max_body)
    except (DecodingError, BodyTooLarge) as error:
        return TOO_LARGE if isinstance(error, BodyTooLarge) else INCOMPLETE
    reply = Reply(capture.status, headers, body, capture.reason)
    entry = new_entry(query, reply, body, fetched_at, fetched_at)
    entry.flags |= Entry.IMPORTED | Entry.FOREIGN
    names = [name.lower() for name, _ in capture.request_headers]
    if url.userinfo or "cookie" in names or any(map(may_be_secret, names)):
        entry.flags |= Entry.PRIVATE
    return entry


def _store(catalog: Catalog, batch: list[Entry]) -> int:
    """Store each entry unless a newer one stands. What it replaces is kept for `diff`."""
    keys = [entry.key for entry in batch]
    standing = dict(zip(keys, catalog.entries(keys), strict=True))
    versions: list[tuple[Entry, Entry | None]] = []
    for entry in batch:
        old = standing[entry.key]
        if old is None or entry.fetched_at >= old.fetched_at - _DATE_PRECISION:
            is_same = old is None or (old.payload == entry.payload or old.body() == entry.body())
            entry.expired |= is_same and old is not None and old.expired
            versions.append((entry, None if is_same else old))
            standing[entry.key] = entry
    catalog.add(versions)
    return len(versions)
