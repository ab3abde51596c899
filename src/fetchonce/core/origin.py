"""The asking half of the flow: go to the server, and store what may be stored."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fetchonce.core import cookies, redirects
from fetchonce.core.asked import CONDITIONS
from fetchonce.core.entries import new_entry, refreshed_entry, stored_response, validators
from fetchonce.core.errors import NetworkError
from fetchonce.core.http_fields import parse_directives
from fetchonce.core.keys import SAFE_METHODS, Query, resource_of
from fetchonce.core.lookup import admit, follow_trail, hand_over, is_rejected
from fetchonce.core.messages import REDIRECTS, CacheStatus, Entry, Reply, Request
from fetchonce.core.response import Response, StreamingResponse
from fetchonce.core.sending import send
from fetchonce.core.signs import signs_in, submits_login
from fetchonce.core.steps import CLOCK, Flow, Prepare

if TYPE_CHECKING:
    from fetchonce.core.headers import Headers

_GONE = (404, 410)


def read(
    query: Query, old: Entry | None, now: float, *, in_background: bool = False
) -> Flow[Response]:
    """Fetch or revalidate. `old` is the stored variant that could not be served as it is."""
    fallback = None
    if old is not None and not query.options.refresh and CONDITIONS.isdisjoint(query.fields):
        fallback = yield from admit(query, old, "stale", now)
    conditions = validators(old) if old and fallback and "range" not in query.fields else {}
    try:
        reply, sent_at, now = yield from send(query, conditions, in_background)
    except NetworkError:
        if (
            old
            and fallback
            and not in_background
            and _stands_in(query, old, now, disconnected=True)
        ):
            return hand_over(query, old, fallback)
        raise

    if query.cookies and (yield from cookies.drop_claimed(query)) and not in_background:
        # The answer may be from the account of whoever claimed the cookie meanwhile.
        return (yield from read(Query(query.request, query.options, query.session), None, now))
    has_failed = reply.status >= 500 or reply.status == 429
    if has_failed and old and fallback and _stands_in(query, old, now, disconnected=False):
        return fallback if in_background else hand_over(query, old, fallback)
    if reply.headers.sets_cookie:
        yield from cookies.note_common(query, reply.headers)

    if old and conditions and reply.status == 304:
        entry = refreshed_entry(old, reply, sent_at, now)
        if _may_store(query, entry.status, entry.headers, old):
            yield ("save", entry, query.policy.lifetime(entry))
        response = stored_response(query, entry, "revalidated", now)
        if in_background:
            return response
        if not reply.headers.sets_cookie:
            return hand_over(query, entry, response)
        cookies.receive(query, entry.status, entry.headers, entry.key)
        return response

    response = _live_response(
        query, reply, "bypass" if "no-store" in query.directives else "miss", now
    )
    may_store = not reply.is_incomplete and _may_store(query, reply.status, reply.headers, old)
    if reply.headers.sets_cookie and not in_background:
        cookies.receive(query, reply.status, reply.headers, query.key_for(reply.headers, 0))

    def finish(headers: Headers, body: bytes) -> Flow[None]:
        reply.headers = response.headers = headers
        response.content = body
        if is_rejected(query, response):
            response.rejected = True
            yield from redirects.retract_trail(query)
        elif may_store:
            yield from _store(query, response, new_entry(query, reply, body, sent_at, now), old)
        if query.options.reject is not None:
            follow_trail(query, response, old)

    if reply.body is not None:
        yield from finish(reply.headers, reply.body)
    elif isinstance(response, StreamingResponse) and (may_store or query.options.reject):
        response.finish = finish
    return response


def write(query: Query) -> Flow[Response]:
    """Send a request that the cache never answers, and expire what it may have changed."""
    request, options, session = query.request, query.options, query.session
    yield Prepare(request.url.host)  # The session must not change for a write that is only queued.
    is_write = request.method not in SAFE_METHODS or request.body != b"" or signs_in(query)
    if query.cookies and (yield from (cookies.claim if is_write else cookies.drop_claimed)(query)):
        query = Query(request, options, session)
        query.is_read = False
    mixes = cookies.begin_write(query) if is_write else {}
    reply, _, now = yield from send(query, {})
    cookies.receive(query, reply.status, reply.headers, query.key)
    if is_write:
        cookies.end_write(query, mixes, reply.status, reply.headers)
        yield from cookies.expire_spent_pages(query, now)
    response = _live_response(query, reply, "bypass", now)
    if request.method not in SAFE_METHODS and reply.status < 400:
        yield from _expire(query, reply, response, now)
    return response


def _expire(query: Query, reply: Reply, response: Response, now: float) -> Flow[None]:
    """RFC 9111 §4.4."""
    request, url = query.request, query.request.url
    yield ("expire", query.resource, now)
    if query.session.mix(url) and submits_login(query):
        return  # It changed the session, which the key covers, and not the page that it leads to.
    for field in ("location", "content-location"):
        named = redirects.named_url_if_valid(url, reply.headers, field)
        if named is None or named.origin != url.origin:
            continue
        if named.href != url.href:
            yield ("expire", resource_of(named, query.options)[0], now)
        elif field == "content-location" and request.method == "POST" and reply.body is not None:
            yield from _store_as_page(query, reply, response, reply.body)


def _store_as_page(query: Query, reply: Reply, response: Response, body: bytes) -> Flow[None]:
    """RFC 9110 §9.3.3: a POST's answer that names itself as the page, with a lifetime, is it."""
    headers = [pair for pair in query.request.headers if not pair[0].lower().startswith("content-")]
    page = Query(Request("GET", query.request.url, headers), query.options, query.session)
    said = parse_directives(reply.headers.get("cache-control") or "")
    if (
        page.policy.follows_http
        and reply.status == 200
        and ("max-age" in said or "expires" in reply.headers)
        and not reply.headers.sets_cookie
        and _may_store(page, reply.status, reply.headers, None)
        and not is_rejected(page, response)
    ):
        now = yield CLOCK
        yield from _store(page, response, new_entry(page, reply, body, now, now), None)


def _stands_in(query: Query, old: Entry, now: float, *, disconnected: bool) -> bool:
    window = query.policy.error_window(query, old, disconnected=disconnected)
    return window > 0 and query.policy.overdue(query, old, now) < window


def _may_store(query: Query, status: int, headers: Headers, old: Entry | None) -> bool:
    options, session = query.options, query.session
    if "no-store" in query.directives or not query.policy.may_store(query, status, headers):
        return False
    if status >= 400 and status not in _GONE and old is not None and old.status < 400:
        return False  # A failure never replaces a good entry.
    if status in REDIRECTS and not redirects.is_worth_storing(query, headers):
        return False
    is_unasked = options.incidental and query.has_credentials and not options.is_given("ttl")
    if is_unasked and "no-store" in parse_directives(headers.get("cache-control") or ""):
        return False
    # The session changed while this was under way, so it is not known whose page it is.
    return query.mix == session.mix(query.request.url) and not (
        query.cookies and not session.lost.isdisjoint(query.cookies.marked)
    )


def _store(query: Query, response: Response, entry: Entry, old: Entry | None) -> Flow[None]:
    if old is not None:
        is_comparable = not (old.flags ^ entry.flags) & Entry.RECEIPT
        response.changed = is_comparable and old.body() != entry.body()
        if old.key == entry.key and old.headers.sets_cookie:
            entry.headers = cookies.inherit_cookies(query, old, entry.headers)
    yield ("save", entry, query.policy.lifetime(entry), old if response.changed else None)
    if old and old.key != entry.key and (old.key == query.key or query.policy.follows_http):
        yield ("delete", old.key)  # It would still be found first.
    response.key = entry.key
    query.session.recent.append(entry.key)


def _live_response(query: Query, reply: Reply, status: CacheStatus, now: float) -> Response:
    response = (StreamingResponse if reply.body is None else Response)(
        query.request.url,
        query.options,
        reply.status,
        reply.reason,
        reply.headers,
        reply.body or b"",
        status,
        now,
    )
    if reply.is_receipt:
        response.is_receipt = True
    return response
