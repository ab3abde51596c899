"""Turning replies into entries, and entries into responses."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fetchonce.core import cookies, redirects
from fetchonce.core.decoding import too_large
from fetchonce.core.messages import REDIRECTS, CacheStatus, Entry, Reply
from fetchonce.core.response import Response

if TYPE_CHECKING:
    from fetchonce.core.headers import Headers
    from fetchonce.core.keys import Query

# RFC 9111 §3.1
_HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "te", "transfer-encoding", "upgrade", "proxy-connection"}
    | {"proxy-authenticate", "proxy-authentication-info", "proxy-authorization"}
)
# RFC 9111 §3.2: these describe the stored body, which a 304 does not change.
_NOT_UPDATED = frozenset({"content-length", "content-encoding", "content-range"})


def new_entry(query: Query, reply: Reply, body: bytes, sent_at: float, now: float) -> Entry:
    headers = _end_to_end(reply.headers)
    if reply.status in REDIRECTS:
        headers = redirects.hide_echoed_secrets(query, headers)
    flags = Entry.RECEIPT if reply.is_receipt else cookies.session_flags(query, headers, body)
    return Entry(
        query.key_for(headers, flags),
        query.request.method,
        query.options.shown(query.request.url),
        query.traits,
        reply.status,
        reply.reason,
        headers,
        body,
        now,
        max(0.0, now - sent_at),
        query.entry_flags(headers, flags),
    )


def refreshed_entry(entry: Entry, reply: Reply, sent_at: float, now: float) -> Entry:
    """RFC 9111 §4.3.4: an entry with the headers of the 304 that confirmed it."""
    updates = _end_to_end(reply.headers).without(_NOT_UPDATED).multi_items()
    # The old `Date` and `Age` would make a response that was just confirmed look old.
    headers = entry.headers.without(("age", "date")).replacing(updates)
    return Entry(
        entry.key,
        entry.method,
        entry.url,
        entry.traits,
        entry.status,
        entry.reason,
        headers,
        entry.body(),
        now,
        max(0.0, now - sent_at),
        entry.flags,
    )


def validators(entry: Entry) -> dict[str, str | None]:
    """RFC 9111 §4.3.1: the headers that ask whether an entry still holds."""
    conditions: dict[str, str | None] = {}
    if entry.status < 300:
        if tags := entry.headers.get_list("etag"):
            conditions["if-none-match"] = tags[0]
        # A date cannot tell a write from the version before it in the same second.
        if not entry.expired and (dates := entry.headers.get_list("last-modified")):
            conditions["if-modified-since"] = dates[0]
    return conditions


def stored_response(query: Query, entry: Entry, status: CacheStatus, now: float) -> Response:
    headers, body = entry.headers, entry.body()
    if len(body) > query.options.max_body and query.request.holds_file is None:
        raise too_large(query.options.max_body)
    if query.policy.follows_http and status != "revalidated":  # RFC 9111 §4
        headers = headers.replacing([("Age", str(int(query.policy.age(entry, now))))])
    if entry.status in REDIRECTS:
        headers = redirects.restore_echoed_secrets(query, headers)
    response = Response(
        query.request.url,
        query.options,
        entry.status,
        entry.reason,
        headers,
        body,
        status,
        entry.fetched_at,
    )
    response.key = entry.key
    query.session.recent.append(entry.key)
    if entry.flags & Entry.RECEIPT:
        response.is_receipt = True
    return response


def _end_to_end(headers: Headers) -> Headers:
    return headers.without(_HOP_BY_HOP.union(headers.members("connection")))
