"""Entries from another program's archive, which match by method and URL.

Such an entry has the key of the bare request. A request with headers, cookies or credentials
falls back on it when it has no entry of its own.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from fetchonce.core.cookies import Session
from fetchonce.core.keys import Query
from fetchonce.core.messages import Entry, Request
from fetchonce.core.options import Options
from fetchonce.core.urls import Url

if TYPE_CHECKING:
    from collections.abc import Callable

    from fetchonce.core.steps import Flow

_NO_SESSION = Session()


def bare_query(request: Request, ignore: Callable[[str], bool] | None) -> Query:
    """The request less all but its method, its URL and, so that searches stay apart, its body."""
    options = Options()
    options.cache_post, options.ignore = True, ignore
    url = Url(request.url.href) if request.url.userinfo else request.url
    typed = [pair for pair in request.headers if request.body and pair[0].lower() == "content-type"]
    return Query(Request(request.method, url, typed, request.body), options, _NO_SESSION)


def find_foreign(query: Query) -> Flow[Entry | None]:
    request, options = query.request, query.options
    if options.render or options.key is not None:
        return None
    # The archive may have been imported with this caller's `ignore`, or with none.
    for ignore in (options.ignore, None) if options.ignore and request.url.query else (None,):
        key = bare_query(request, ignore).key
        if key != query.key or query.traits:
            entry: Entry | None = yield ("load", key, 0.0)
            if entry is not None and entry.flags & Entry.FOREIGN:
                return entry
    return None


def adopted(query: Query, entry: Entry) -> Entry:
    """A foreign entry as this request's own, so that the server's answer to it stays its own."""
    return Entry(
        query.key_for(entry.headers, 0),
        entry.method,
        query.options.shown(query.request.url),
        query.traits,
        entry.status,
        entry.reason,
        entry.headers,
        entry.body(),
        entry.fetched_at,
        entry.latency,
        query.entry_flags(entry.headers, entry.flags & Entry.PRIVATE),
        entry.expired,
    )
