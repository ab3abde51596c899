"""The cookie rules: which cookies count in a key, and who may be handed a stored one.

A hit replays `Set-Cookie`, so that a session's second run hits all the way. Five rules keep
that from showing one user another's pages, or breaking a login.

1. A cookie counts in the key by its value, unless it is a visitor id: a long opaque value that
   a page gave to a plain GET. A 200 is never missed over a cookie that it set itself.
2. A write that sends or gets cookies is mixed into the jar's later keys for that site.
3. In a process, a stored cookie is handed to one live jar, and another jar misses.
4. The first write that sends a cookie claims it in the store. From then on, entries that hand it
   out are misses, and its other holders stop sending it.
5. A write that sends a page's token back expires that page, since no other session can use it.

A cookie is known by its mark: a hash of its site, name and value.
"""

from __future__ import annotations

import os
from collections import OrderedDict, deque
from functools import lru_cache
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from fetchonce.core.jar import SetCookie, parent_domains, split_cookies
from fetchonce.core.messages import Entry
from fetchonce.core.redirects import named_url_if_valid
from fetchonce.core.signs import (
    is_opaque,
    is_personal,
    is_session_like,
    may_complete_sign_in,
    submits_login,
)
from fetchonce.core.traits import (
    COOKIE,
    COOKIE_KINDS,
    SUPPLIED_COOKIE,
    VISITOR_ID,
    Trait,
    short_hash,
    split_traits,
)
from fetchonce.core.units import FOREVER

if TYPE_CHECKING:
    from fetchonce.core.headers import Headers
    from fetchonce.core.keys import Query
    from fetchonce.core.pool import Pool
    from fetchonce.core.steps import Flow
    from fetchonce.core.urls import Url

MAX_GRANTS = 20_000

_COMMON = b"common"
"""In place of a claim: the server gives this very value to everybody."""

_PAGES = frozenset({200, 203, 204, 404, 410})
_TEMPORARY_REDIRECTS = frozenset({302, 303, 307})
_RECENT_PAGES = 8
_NO_PAGES: deque[bytes] = deque(maxlen=0)


class _Grant:
    """How a jar came by a cookie."""

    __slots__ = ("__weakref__", "domain", "holder", "needs", "shared", "source", "vouches")

    def __init__(self, holder: bytes, domain: str, source: bytes) -> None:
        self.holder = holder
        self.domain = domain
        self.source = source
        """The key of the response that set it."""
        self.needs: frozenset[str] | None = None
        """For a visitor id, the credentials that it was given under. Without them, it counts."""
        self.vouches = False
        """Whether it may stand for an account."""
        self.shared = False
        """Whether the store could hand it to another jar as well."""


_holders: WeakValueDictionary[tuple[object, str], _Grant] = WeakValueDictionary()


class Session:
    """What the flow must remember about one cookie jar. Make one for each jar."""

    pool: Pool | None = None
    """The jars among which this one is picked at random, if it is."""

    def __init__(self, *, lasting: bool = True) -> None:
        self.lasting = lasting
        """False for a jar that ends with its call, and so never writes with what it was handed."""
        self.grants: OrderedDict[str, _Grant] = OrderedDict()
        self.writes: dict[str, str] = {}
        """By domain, what is mixed into keys."""
        self.lost: set[str] = set()
        self.trails: dict[str, list[tuple[bytes, Entry | None]]] = {}
        """See `redirects`."""
        self.borrowed: deque[str] | None = None
        """Marks of other sessions whose forms this jar was shown."""
        self.recent = deque(maxlen=_RECENT_PAGES) if lasting else _NO_PAGES
        """The keys of the pages that it saw last."""
        self._id = b""

    @property
    def id(self) -> bytes:
        self._id = self._id or os.urandom(16)
        return self._id

    def mix(self, url: Url) -> str:
        """Rule 2: what this jar's writes add to the key of a URL."""
        if not self.writes:
            return ""
        return "".join([self.writes.get(domain, "") for domain in parent_domains(url.hostname)])


class Carried:
    """The cookies that one request carries, sorted by rule 1."""

    hides_session = False
    """Whether `identity` stands for one of them."""

    def __init__(self, query: Query, header: str) -> None:
        session, options, hostname = query.session, query.options, query.request.url.hostname
        pairs = split_cookies(header)
        self.marked = {
            mark: pair for pair in pairs if (mark := _mark(hostname, *pair)) not in session.lost
        }
        self.edits: dict[str, str | None] = {}
        """What takes the cookies that were lost to a claim out of the request."""
        if session.lost and len(self.marked) < len(pairs):
            self.edits["cookie"] = "; ".join(map("=".join, self.marked.values())) or None
        grants = {mark: session.grants.get(mark) for mark in self.marked}
        self.credentials = query.credentials | {
            mark for mark, grant in grants.items() if grant is None or grant.vouches
        }
        self.traits: list[Trait] = []
        self.visitor_ids: set[str] = set()
        self.vouching: set[str] = set()
        for mark, (name, value) in self.marked.items():
            grant = grants[mark]
            trait = (SUPPLIED_COOKIE if grant is None else COOKIE, mark, name)
            if grant is not None and grant.needs is not None and not query.mix:
                # Sent beside credentials, it may from now on stand for them at the server.
                grant.needs |= query.sure_credentials
                if grant.needs <= self.credentials:
                    trait = (VISITOR_ID, mark, name)
            if trait[0] == VISITOR_ID:
                self.visitor_ids.add(name)
            elif grant is None or grant.vouches or grant.needs is not None:
                self.vouching.add(name)
            if options.ignore is not None and options.ignore(name):
                continue
            if options.identity and trait[0] != VISITOR_ID and is_session_like(name, value):
                self.hides_session = True
                if grant is None or query.mix:
                    continue
                trait = (COOKIE, "any", name)  # A sign-in by GET: pages after it differ.
            self.traits.append(trait)

    def value_of(self, name: str) -> str | None:
        return next((value for other, value in self.marked.values() if other == name), None)


def differing_cookie(query: Query, entry: Entry, stored: set[Trait], vary: list[str]) -> str | None:
    """Rule 1: the name of a cookie over which the entry is missed, if there is one."""
    asked = set(query.cookies.traits) if query.cookies else set()
    stored = {trait for trait in stored if trait[0] in COOKIE_KINDS}
    asked_names, stored_names = {t[2] for t in asked}, {t[2] for t in stored}
    excused = set()
    if entry.status == 200:
        for mark, cookie in _handed_out(query, entry.headers).items():
            grant = query.session.grants.get(mark)
            is_carried = query.cookies is not None and mark in query.cookies.marked
            # A common value, set over another one, says nothing about the page for its new holder.
            if (
                grant
                and is_carried
                and (
                    cookie.name not in stored_names
                    or grant.source == entry.key
                    or is_opaque(cookie.value)
                )
            ):
                excused.add(cookie.name)
    by_value = "cookie" in vary or entry.flags & Entry.HAS_LOGIN
    pool = _easing_pool(query, entry)
    for kind, mark, name in asked ^ stored:
        is_default = pool and kind == COOKIE and mark in pool.defaults and entry.status in _PAGES
        if is_default and not by_value and name not in asked_names & stored_names:
            continue
        if name not in excused and (
            kind != VISITOR_ID
            or by_value
            # The redirect may have been for want of this cookie.
            or (entry.status in _TEMPORARY_REDIRECTS and name not in stored_names)
            or (
                entry.flags & Entry.HAS_TOKEN
                and not (pool or name in asked_names or _sets(entry, name))
            )
        ):
            return name
    return None


def belongs_to_another(query: Query, entry: Entry) -> Flow[bool]:
    """Rules 3 and 4: whether serving the entry would join this jar to another one's session."""
    session, carried = query.session, query.cookies
    if entry.flags & Entry.HAS_LOGIN and carried and carried.hides_session:
        return True  # The account is the same, but the session may not be.
    marks = {
        mark
        for mark, cookie in _handed_out(query, entry.headers).items()
        if is_personal(cookie.name, cookie.value)
        and not (query.options.identity and query.mix and carried and carried.value_of(cookie.name))
    }
    pool = _easing_pool(query, entry)
    needed = set(marks) if entry.flags & Entry.HAS_TOKEN else set()
    if entry.flags & Entry.HAS_TOKEN:
        marks |= {mark for kind, mark, _ in split_traits(entry.traits) if kind == VISITOR_ID}
    marks -= carried.marked.keys() if carried else set()
    for mark in marks:
        claim = yield ("read_note", _claim_name(mark))
        if claim == _COMMON and pool is not None:
            pool.common.add(mark)
        elif claim not in (_COMMON, session.id) and (
            claim or _is_held_by_another(query, mark, None if mark in needed else pool)
        ):
            return True
    if marks and entry.flags & Entry.HAS_TOKEN:
        session.borrowed = session.borrowed or deque(maxlen=16)
        session.borrowed.extend(marks)
    return False


def replayed_headers(query: Query, entry: Entry, headers: Headers) -> Headers:
    """A hit's headers, less the cookies that would move the jar into another session."""
    carried, pool = query.cookies, _easing_pool(query, entry)
    if pool is not None:
        held = {
            cookie.line
            for mark, cookie in _handed_out(query, headers).items()
            if _is_held_by_another(query, mark) and mark not in pool.common
        }
        lines = [line for line in headers.get_list("set-cookie") if line not in held]
        headers = _with_set_cookies(headers, lines) if held else headers
    if carried is None:
        return headers
    stored_marks = {mark for _, mark, _ in split_traits(entry.traits)}
    stranded = {
        name
        for mark, (name, value) in carried.marked.items()
        if mark not in stored_marks and is_session_like(name, value)
    }
    lines = headers.get_list("set-cookie")
    kept = [
        cookie.line
        for cookie in map(SetCookie, lines)
        if cookie.name not in stranded or cookie.value == carried.value_of(cookie.name)
    ]
    return headers if kept == lines else _with_set_cookies(headers, kept)


def inherit_cookies(query: Query, old: Entry, headers: Headers) -> Headers:
    """A new version's headers, still handing out what the server gave only to the first visit."""
    lines = headers.get_list("set-cookie")
    renewed = {SetCookie(line).name for line in lines}
    inherited = [
        cookie.with_value(value)
        for cookie in map(SetCookie, old.headers.get_list("set-cookie"))
        if query.cookies is not None
        and cookie.name not in renewed
        and cookie.name in query.cookies.visitor_ids
        and (value := query.cookies.value_of(cookie.name))
    ]
    return _with_set_cookies(headers, lines + inherited) if inherited else headers


def session_flags(query: Query, headers: Headers, body: bytes) -> int:
    """How closely a page is tied to a cookie that it sets, or that its key leaves out."""
    carried = query.cookies
    is_a_visitors = headers.sets_cookie or (carried and carried.visitor_ids)
    if not (is_a_visitors or (carried and carried.hides_session)):
        return 0
    from fetchonce.core.tokens import page_flags

    flags = page_flags(query.request.url, headers, body)
    return flags if is_a_visitors or flags & Entry.HAS_LOGIN else 0


def receive(query: Query, status: int, headers: Headers, source: bytes) -> None:
    """Note how the jar came by each cookie that a response sets."""
    session, carried, url = query.session, query.cookies, query.request.url
    is_plain_get = query.request.method in ("GET", "HEAD") and not may_complete_sign_in(url)
    for mark, cookie in _handed_out(query, headers).items():
        if mark in session.grants:
            session.grants.move_to_end(mark)
            continue
        if carried is not None and mark in carried.marked:
            continue  # The caller supplied it, and still answers for it.
        grant = _Grant(session.id, cookie.domain(url) or url.hostname, source)
        renews_id = carried is not None and cookie.name in carried.visitor_ids
        if carried is not None and cookie.name in carried.vouching:
            grant.vouches = True
        elif (
            is_plain_get
            and is_opaque(cookie.value)
            and (status in _PAGES or (renews_id and status not in _TEMPORARY_REDIRECTS))
        ):
            grant.needs = carried.credentials if carried else query.credentials
        else:
            grant.vouches = is_session_like(cookie.name, cookie.value) and not (
                is_plain_get and status in (301, 308)
            )
        grant.shared = query.is_read and is_personal(cookie.name, cookie.value)
        session.grants[mark] = grant
        if grant.shared and session.lasting:
            _holders.setdefault((query.options.cache, mark), grant)
    for mark in carried.marked if carried else ():
        if mark in session.grants:
            session.grants.move_to_end(mark)
    while len(session.grants) > MAX_GRANTS:
        session.grants.popitem(last=False)


def note_common(query: Query, headers: Headers) -> Flow[None]:
    """Find out from a live response that a cookie which another jar has is nobody's own."""
    if query.session.pool is not None:
        yield from query.session.pool.note_defaults(query, _handed_out(query, headers))
    for mark, cookie in _handed_out(query, headers).items():
        if is_personal(cookie.name, cookie.value) and not (
            query.cookies is not None and mark in query.cookies.marked
        ):
            claim = yield ("read_note", _claim_name(mark))
            if claim not in (_COMMON, query.session.id) and (
                claim or _is_held_by_another(query, mark)
            ):
                yield ("write_note", _claim_name(mark), _COMMON, FOREVER, True)
            query.session.lost.discard(mark)


def drop_claimed(query: Query) -> Flow[bool]:
    """Rule 4, around a read: whether the request carries a cookie that another jar has claimed."""
    session, dropped = query.session, False
    for mark in query.cookies.marked if query.cookies else ():
        grant = session.grants.get(mark)
        if grant is not None and grant.shared:
            claim = yield ("read_note", _claim_name(mark))
            if claim not in (None, _COMMON, session.id):
                session.lost.add(mark)
                dropped = True
    return dropped


def claim(query: Query) -> Flow[bool]:
    """Rule 4, before a write: claim its cookies. Returns whether another jar was first."""
    session, dropped = query.session, False
    # A form from another session may make this write fail. Next time it is fetched anew.
    while session.borrowed and query.cookies:
        yield ("write_note", _claim_name(session.borrowed.pop()), session.id, FOREVER, False)
    for mark, pair in query.cookies.marked.items() if query.cookies else ():
        grant = session.grants.get(mark)
        # A supplied cookie may have been copied from a stored response, but is never dropped.
        if is_personal(*pair) if grant is None else grant.shared:
            first = yield ("write_note", _claim_name(mark), session.id, FOREVER, False)
            if grant is not None and first not in (None, _COMMON, session.id):
                session.lost.add(mark)
                dropped = True
            elif grant is not None:
                grant.shared = False
    return dropped


def expire_spent_pages(query: Query, now: float) -> Flow[None]:
    """Rule 5, after a write."""
    keys = set(query.session.recent)
    if keys and (query.cookies or submits_login(query)):
        from fetchonce.core.tokens import holds_any, sent_tokens

        tokens = sent_tokens(query)
        for key in keys if tokens else ():
            entry = yield ("load", key, 0.0)
            if entry is not None and not entry.expired and holds_any(entry, tokens):
                yield ("expire", key, now)


def begin_write(query: Query) -> dict[str, str]:
    """Rule 2: from now on, what the jar saw before does not count. Returns the earlier mixes."""
    session = query.session
    domains = {query.request.url.hostname} if query.cookies and query.cookies.marked else set()
    for mark in query.cookies.marked if query.cookies else ():
        if grant := session.grants.get(mark):
            domains.add(grant.domain)
    before = {domain: session.writes.get(domain, "") for domain in domains}
    session.writes.update(dict.fromkeys(domains, os.urandom(16).hex()))
    return before


def end_write(query: Query, before: dict[str, str], status: int, headers: Headers) -> None:
    """Rule 2: the mix is new on every run, unless `identity` says whose pages these are."""
    session, url = query.session, query.request.url
    for line in headers.get_list("set-cookie"):
        for domain in (url.hostname, SetCookie(line).domain(url) or url.hostname):
            before.setdefault(domain, session.writes.get(domain, ""))
    outcome = str(status)
    if before and query.options.identity and submits_login(query):
        # Pages seen after a mistyped password must not be served after the right one.
        target = named_url_if_valid(url, headers)
        outcome += f" {target and target.page} {headers.sets_cookie}"
    for domain, mix in before.items():
        if query.options.identity:
            session.writes[domain] = short_hash(f"{mix} {query.resource.hex()} {outcome}")
        else:
            session.writes[domain] = os.urandom(16).hex()


@lru_cache(maxsize=256)
def _mark(hostname: str, name: str, value: str) -> str:
    # The last two labels cover every host that can get the cookie. Libraries differ over quotes.
    site = ".".join(hostname.split(".")[-2:])
    return short_hash(f"{site} {name}=" + value.strip('"'))


def _claim_name(mark: str) -> bytes:
    return b"cookie " + mark.encode()


def _handed_out(query: Query, headers: Headers) -> dict[str, SetCookie]:
    cookies = map(SetCookie, headers.get_list("set-cookie"))
    hostname = query.request.url.hostname
    return {_mark(hostname, c.name, c.value): c for c in cookies if c.name and c.value.strip('"')}


def _sets(entry: Entry, name: str) -> bool:
    return any(SetCookie(line).name == name for line in entry.headers.get_list("set-cookie"))


def _with_set_cookies(headers: Headers, lines: list[str]) -> Headers:
    return headers.without(("set-cookie",)).plus(("Set-Cookie", line) for line in lines)


def _easing_pool(query: Query, entry: Entry) -> Pool | None:
    pool = query.session.pool
    return pool if pool is not None and pool.eases(query, entry) else None


def _is_held_by_another(query: Query, mark: str, but_for: Pool | None = None) -> bool:
    grant = _holders.get((query.options.cache, mark)) if query.session.lasting else None
    if grant is None or (but_for is not None and grant.holder in but_for.members):
        return False
    return grant.holder != query.session.id
