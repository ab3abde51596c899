"""Entries as `client.cache` hands them out, and the way from a URL to its entries."""

from __future__ import annotations

import re
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from fetchonce.client.inspection.selection import Place, is_response
from fetchonce.core.catalog import NEIGHBOURS, Filter
from fetchonce.core.cookies import Session
from fetchonce.core.errors import NotCached, UsageError
from fetchonce.core.keys import Query
from fetchonce.core.messages import REDIRECTS, Entry, Request
from fetchonce.core.redirects import MAX_REDIRECTS, named_url_if_valid
from fetchonce.core.secrets import MASK
from fetchonce.core.store import FAMILY_BYTES, KEY_BYTES, PAGE_BYTES
from fetchonce.core.traits import COOKIE_KINDS, split_traits
from fetchonce.core.urls import Url

if TYPE_CHECKING:
    from collections.abc import Iterator

    from fetchonce.core.catalog import Catalog, Row
    from fetchonce.core.options import Options

_TAGS = {
    Entry.PRIVATE: "private",
    Entry.RENDERED: "rendered",
    Entry.UNVERIFIED: "unverified",
    Entry.RECEIPT: "receipt",
    Entry.IMPORTED: "imported",
}


class Listed:
    """An entry, without its headers and body."""

    __slots__ = ("_row", "method", "size", "status_code", "stored_size", "timestamp", "url")

    def __init__(self, row: Row) -> None:
        self._row = row
        self.method = row.method
        self.url = row.url
        """With its secrets masked."""
        self.status_code = row.status
        self.size = row.size
        """The body's length."""
        self.stored_size = row.stored_size
        """The entry's length after compression, headers included."""
        self.timestamp = row.fetched_at

    @property
    def key(self) -> str:
        """What tells this entry from all others. It may stand for the URL in `show` and `diff`."""
        return self._row.key.hex()

    @property
    def fetched_at(self) -> datetime:
        return datetime.fromtimestamp(self.timestamp, UTC)

    @property
    def age(self) -> float:
        """Seconds since `fetched_at`."""
        return max(0.0, time.time() - self.timestamp)

    @property
    def tags(self) -> list[str]:
        """Any of "private", "rendered", "unverified", "receipt" and "imported"."""
        flags = self._row.flags
        return [tag for flag, tag in _TAGS.items() if flags & flag] if flags else []

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.status_code} {self.method} {self.url}>"


class Stored(Listed):
    """An entry with its headers and body."""

    __slots__ = ("entry", "expired_by_write", "headers", "reason")

    def __init__(self, row: Row, entry: Entry) -> None:
        # The entry may have been replaced since it was listed.
        fields = {"status": entry.status, "fetched_at": entry.fetched_at, "size": entry.size}
        super().__init__(row._replace(flags=entry.flags, **fields))  # type: ignore[arg-type]
        self.entry = entry
        self.reason = entry.reason
        self.headers = entry.headers
        self.expired_by_write = entry.expired

    @property
    def content(self) -> bytes:
        return self.entry.body()

    @property
    def text(self) -> str:
        """The body, decoded as `Response.text` is."""
        return text_of(self.entry)

    @property
    def request_headers(self) -> list[str]:
        """The names of the headers that it was fetched with. Their values are not stored."""
        traits = split_traits(self.entry.traits)
        return sorted({name for kind, _, name in traits if kind not in COOKIE_KINDS})

    @property
    def request_cookies(self) -> list[str]:
        traits = split_traits(self.entry.traits)
        return sorted({name for kind, _, name in traits if kind in COOKIE_KINDS})


def text_of(entry: Entry) -> str:
    from fetchonce.core.options import Options
    from fetchonce.core.response import Response

    status = (entry.status, entry.reason)
    return Response(Url(entry.url), Options(), *status, entry.headers, entry.body(), "hit", 0).text


def variants_of(catalog: Catalog, url: str, options: Options) -> list[Row]:
    if isinstance(url, str) and re.fullmatch(f"[0-9a-f]{{{2 * KEY_BYTES}}}", url):
        return list(filter(is_response, catalog.under(bytes.fromhex(url), 1)))
    place = Place(url, options)
    rows = catalog.under(place.resource, NEIGHBOURS)
    if not rows:  # It may have been stored with `ignore`.
        near = catalog.under(place.resource[:PAGE_BYTES], NEIGHBOURS)
        rows = list(filter(place.holds, near))
        if not rows and MASK in url and len(near) == NEIGHBOURS:
            rows = list(filter(place.holds, catalog.rows(Filter(url_part=place.url.href))))
    # Credentials in a URL are masked, so only the key tells whose entry is whose.
    own = Query(Request("GET", place.url), options, Session()).key[:FAMILY_BYTES]
    return sorted(filter(is_response, rows), key=lambda row: _plainest_first(row, own))


def _plainest_first(row: Row, own_family: bytes) -> tuple[bool, bool, bool, float]:
    is_special = bool(row.flags & (Entry.PRIVATE | Entry.RENDERED)) or any(row.key[FAMILY_BYTES:])
    return row.method != "GET", not row.key.startswith(own_family), is_special, -row.fetched_at


def one_variant(catalog: Catalog, url: str, number: int, options: Options) -> Stored:
    if not isinstance(number, int) or number < 1:
        raise UsageError(f"variant cannot be {number!r}: give a number, from 1")
    rows = variants_of(catalog, url, options)
    if not rows:
        shown = options.shown(Url(url)) if ":" in url else url
        raise NotCached(f"{shown} is not in the cache")
    if number > len(rows):
        raise UsageError(f"there is no variant {number} of {rows[0].url}, only {len(rows)}")
    row = rows[number - 1]
    (entry,) = catalog.entries([row.key])
    if entry is None:
        raise NotCached(f"the entry for {row.url} is damaged; `fetchonce gc` removes it")
    return Stored(row, entry)


def hops(catalog: Catalog, url: str, variant: int, options: Options) -> Iterator[Stored]:
    """A URL's entry, and then each one that a stored redirect leads to."""
    stored = one_variant(catalog, url, variant, options)
    for _ in range(MAX_REDIRECTS):
        yield stored
        target = named_url_if_valid(Url(stored.url), stored.headers)
        if stored.status_code not in REDIRECTS or target is None:
            return
        try:
            stored = one_variant(catalog, target.href, 1, options)
        except NotCached as error:
            raise NotCached(f"{stored.url} redirects, and {error}") from None
    raise NotCached(f"the stored redirects from {stored.url} do not end")


def final_variant(
    catalog: Catalog, url: str, variant: int, options: Options, follow_redirects: bool
) -> Stored:
    if not follow_redirects:
        return one_variant(catalog, url, variant, options)
    return list(hops(catalog, url, variant, options))[-1]
