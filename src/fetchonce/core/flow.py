"""The caching flow for one hop, written once. It yields steps, and a driver performs them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fetchonce.core import causes, cookies, origin
from fetchonce.core.asked import CONDITIONS
from fetchonce.core.entries import stored_response
from fetchonce.core.errors import NotCached
from fetchonce.core.headers import Headers
from fetchonce.core.keys import Query
from fetchonce.core.lookup import admit, choose, find, find_imported, hand_over
from fetchonce.core.messages import Entry
from fetchonce.core.response import Response
from fetchonce.core.steps import CLOCK, Background, Flow, Sleep
from fetchonce.log import is_debugging

if TYPE_CHECKING:
    from fetchonce.core.messages import Request
    from fetchonce.core.options import Options

_FIRST_POLL, _LAST_POLL = 0.001, 0.05
_UNSHARED_SECONDS = 10.0
_SPECIAL_ENTRIES = Entry.RECEIPT | Entry.HAS_TOKEN
_SPECIAL_FIELDS = CONDITIONS | {"range"}


def exchange(
    request: Request, options: Options, session: cookies.Session, now: float
) -> Flow[Response]:
    """Answer one request, from the cache or from the server. Redirects are not followed."""
    query = Query(request, options, session)
    entry = (yield ("load", query.key, query.policy.seconds)) if query.may_be_served else None
    return (entry and plain_hit(query, entry, now)) or (yield from decide(query, entry, now))


def plain_hit(query: Query, entry: Entry, now: float) -> Response | None:
    """The entry as the answer, if it is fresh and no other rule has a say, as with most hits.

    It is no generator, so that a driver can try it first: running one costs a third of a hit.
    """
    options, policy = query.options, query.policy
    if (
        entry.status == 200
        and entry.traits == query.traits
        and not (entry.expired or entry.flags & _SPECIAL_ENTRIES or entry.headers.sets_cookie)
        and not (options.refresh or options.reject or "no-cache" in query.directives)
        and (not query.fields or _SPECIAL_FIELDS.isdisjoint(query.fields))
        and policy.overdue(query, entry, now) < 0
        and (not policy.follows_http or policy.may_store(query, 200, entry.headers))
        and not (options.listener or is_debugging())
    ):
        return stored_response(query, entry, "hit", now)
    return None


def decide(query: Query, entry: Entry | None, now: float) -> Flow[Response]:
    """The rest of `exchange`, given what is stored under the request's own key."""
    if query.may_be_served:
        entry = (yield from choose(query, entry)) or (yield from find_imported(query))
        if entry is not None and (response := (yield from _reuse(query, entry, now))):
            return response
        if query.options.verify is False and (response := (yield from _reuse_verified(query, now))):
            return response
    elif query.is_read:
        query.cause = causes.NO_STORE
    return (yield from _miss(query, entry, now))


def _reuse(query: Query, entry: Entry, now: float) -> Flow[Response | None]:
    """The entry as the answer, if the server need not be asked first."""
    policy = query.policy
    overdue = policy.overdue(query, entry, now)
    is_fresh = overdue < 0 and not entry.expired
    if not query.options.offline:
        cause = _insists_on_server(query)
        if not (cause or is_fresh or _may_refresh_later(query, entry, overdue)):
            cause = causes.WRITTEN if entry.expired else causes.TOO_OLD
        if cause:
            query.cause = cause
            return None
    response = yield from admit(query, entry, "hit" if is_fresh else "stale", now)
    if response is None:
        return None
    if _is_watched(query):
        yield from _tell(query, response.cache_status, entry, now)
    if not (is_fresh or query.options.offline):
        yield Background(query.key, _refresh(query, entry))
    return hand_over(query, entry, response)


def _reuse_verified(query: Query, now: float) -> Flow[Response | None]:
    """A verified copy serves a caller who does not verify, but is never renewed by one."""
    if not query.request.url.secure:
        return None
    strict = Query(query.request, query.options.overridden({"verify": True}), query.session)
    entry = yield from find(strict)
    if entry is None:
        return None
    is_fresh = not entry.expired and strict.policy.overdue(strict, entry, now) < 0
    return (yield from _reuse(strict, entry, now)) if is_fresh or query.options.offline else None


def _may_refresh_later(query: Query, entry: Entry, overdue: float) -> bool:
    # After a download has returned, nobody is left to put a newer file in its place.
    if entry.expired or query.request.holds_file is not None:
        return False
    return overdue < query.policy.revalidation_window(query, entry)


def _insists_on_server(query: Query) -> str | None:
    """Why no stored copy will do, if that is so."""
    if query.options.refresh:
        return causes.REFRESH
    if "no-cache" in query.directives:
        return causes.NO_CACHE
    # The caller keeps a copy of its own, and wants the server's word on it.
    return None if CONDITIONS.isdisjoint(query.fields) else causes.CONDITIONAL


def _is_watched(query: Query) -> bool:
    return query.options.listener is not None or is_debugging()


def _tell(query: Query, outcome: str, entry: Entry | None, now: float) -> Flow[None]:
    from fetchonce.core.reasons import tell

    return tell(query, outcome, entry, now)


def _miss(query: Query, entry: Entry | None, now: float) -> Flow[Response]:
    request, options = query.request, query.options
    outcome = "miss" if query.is_read and query.cause != causes.NO_STORE else "bypass"
    only_if_cached = query.policy.follows_http and "only-if-cached" in query.directives
    if (options.offline or only_if_cached or not query.is_read) and _is_watched(query):
        yield from _tell(query, outcome, entry, now)
    if options.offline:
        what = "is not in the cache" if query.is_read else "is not a request that is cached"
        raise NotCached(f"offline, and {request.method} {options.shown(request.url)} {what}")
    if only_if_cached:  # RFC 9111 §5.2.1.7
        return Response(request.url, options, 504, "Gateway Timeout", Headers(), b"", "miss", now)
    if not query.is_read:
        return (yield from origin.write(query))
    if query.cookies and (yield from cookies.drop_claimed(query)):
        return (yield from exchange(request, options, query.session, now))

    has_waited = False
    always_asks = not (query.policy.seconds or query.policy.follows_http)
    if not (always_asks or "no-store" in query.directives or _insists_on_server(query)):
        has_waited = yield from _wait_for_lease(query)
        now = yield CLOCK
        imported = entry if entry is not None and entry.flags & Entry.FOREIGN else None
        entry = (yield from find(query)) or imported
        if entry is not None and (response := (yield from _reuse(query, entry, now))):
            return response
    if _is_watched(query):
        yield from _tell(query, outcome, entry, now)
    response = yield from origin.read(query, _own(query, entry), now)
    if has_waited and (response.key is None or entry is not None):
        # Waiting brought nothing twice over, so the rest of the queue need not go one by one.
        yield ("write_note", _unshared_note(query), b"1", _UNSHARED_SECONDS, True)
    return response


def _own(query: Query, entry: Entry | None) -> Entry | None:
    if entry is None or not entry.flags & Entry.FOREIGN:
        return entry
    from fetchonce.core.foreign import adopted

    return adopted(query, entry)


def _wait_for_lease(query: Query) -> Flow[bool]:
    """Single flight. Gives whether another caller was fetching the same key."""
    waited, pause = 0.0, _FIRST_POLL
    while not (yield ("try_lease", query.key)):
        # A holder that is alive but stuck holds up the others for their own timeout at most.
        if waited > sum(query.options.timeout) or (yield ("read_note", _unshared_note(query))):
            return False
        yield Sleep(pause)
        waited, pause = waited + pause, min(pause * 2, _LAST_POLL)
    return waited > 0


def _unshared_note(query: Query) -> bytes:
    return b"unshared " + query.key


def _refresh(query: Query, entry: Entry) -> Flow[None]:
    if (yield ("try_lease", query.key)) and not (yield from cookies.drop_claimed(query)):
        current = (yield from find(query)) or (yield from find_imported(query))
        if current is not None and current.fetched_at == entry.fetched_at:
            yield from origin.read(query, _own(query, entry), (yield CLOCK), in_background=True)
