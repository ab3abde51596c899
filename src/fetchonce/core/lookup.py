"""The reading half of the flow: find the entry for a request, and serve it if it may be."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fetchonce.core import causes, cookies, redirects
from fetchonce.core.entries import stored_response
from fetchonce.core.messages import REDIRECTS, CacheStatus, Entry
from fetchonce.core.store import MAX_VARIANTS

if TYPE_CHECKING:
    from fetchonce.core.keys import Query
    from fetchonce.core.response import Response
    from fetchonce.core.steps import Flow


def find(query: Query) -> Flow[Entry | None]:
    """The stored variant that matches the request, of whatever age."""
    return (yield from choose(query, (yield ("load", query.key, query.policy.seconds))))


def choose(query: Query, entry: Entry | None) -> Flow[Entry | None]:
    """`find`, given what is stored under the request's own key."""
    if entry is not None and query.difference(entry) is None:
        return entry
    if not query.may_match_siblings:
        return None
    siblings: list[Entry] = (yield ("variants", query.key)) or []
    if query.session.pool is not None:
        yield from query.session.pool.recall_defaults(query, siblings)
    # RFC 9111 §4.1: of several that match, the most recent.
    key = next((other.key for other in siblings if query.difference(other) is None), None)
    if key is None and len(siblings) < MAX_VARIANTS:
        return None
    entry = yield ("load", key or query.strict_key, query.policy.seconds)
    return entry if entry is not None and query.difference(entry) is None else None


def find_imported(query: Query) -> Flow[Entry | None]:
    """For a request with no entry of its own, one that matches by method and URL alone."""
    options = query.options
    is_bare = not (query.request.headers or query.credentials or query.mix or options.ignore)
    if is_bare and options.verify is not False:
        return None  # `find` has looked under that key.
    from fetchonce.core.foreign import find_foreign

    return (yield from find_foreign(query))


def admit(query: Query, entry: Entry, status: CacheStatus, now: float) -> Flow[Response | None]:
    """The entry as a response, unless something other than its age rules it out."""
    options, request = query.options, query.request
    if entry.flags & Entry.RECEIPT and not (
        request.holds_file and request.holds_file(entry.body())
    ):
        return _refused(query, causes.RECEIPT)
    response = stored_response(query, entry, status, now)
    if not options.offline:
        if not query.policy.may_store(query, entry.status, entry.headers):
            return _refused(query, causes.NOT_STORABLE)
        if options.reject is not None and is_rejected(query, response):
            return _refused(query, causes.REJECTED)
        shares_session = entry.flags & Entry.HAS_TOKEN or entry.headers.sets_cookie
        if shares_session and (yield from cookies.belongs_to_another(query, entry)):
            return _refused(query, causes.OTHER_SESSION)
    if "range" in query.fields and entry.status == 200 and not _cut_to_range(query, response):
        return _refused(query, causes.RANGE)
    return response


def _refused(query: Query, cause: str) -> Response | None:
    query.cause = cause
    return None


def hand_over(query: Query, entry: Entry, response: Response) -> Response:
    """Let the session know of a stored response that its caller is about to get."""
    if response.headers.sets_cookie:
        response.headers = cookies.replayed_headers(query, entry, response.headers)
        cookies.receive(query, entry.status, response.headers, entry.key)
    if query.options.reject is not None:
        follow_trail(query, response, None)
    return response


def follow_trail(query: Query, response: Response, replaced: Entry | None) -> None:
    if response.status_code not in REDIRECTS:
        query.session.trails.pop(query.request.url.href, None)
    elif response.key is not None:
        redirects.extend_trail(query, response.headers, response.key, replaced)


def is_rejected(query: Query, response: Response) -> bool:
    reject = query.options.reject
    is_page = response.status_code not in REDIRECTS and not response.is_receipt
    return reject is not None and is_page and bool(reject(response))


def _cut_to_range(query: Query, response: Response) -> bool:
    from fetchonce.core.ranges import byte_range, partial_headers

    headers, size = response.headers, len(response.content)
    # A server may ignore `Range`, and a hit should look like its answer.
    serves_ranges = query.policy.follows_http or "bytes" in headers.members("accept-ranges")
    part = byte_range(query.fields["range"], query.fields.get("if-range"), headers, size)
    if (
        part is None
        or query.request.method != "GET"
        or not (serves_ranges or query.options.offline)
    ):
        return False
    response.status_code, response.reason = 206, "Partial Content"
    response.headers = partial_headers(headers, part, size)
    response.content = response.content[part.start : part.stop]
    vars(response).pop("_text", None)
    return True
