"""Crawlee's sessions as the flow's cookie jars."""

from __future__ import annotations

import time
import weakref
from copy import copy
from email.utils import formatdate
from typing import TYPE_CHECKING

from crawlee.sessions import Session, SessionCookies

from fetchonce.core.browse import Visitor
from fetchonce.core.jar import Jar, split_cookies
from fetchonce.core.pool import Pool

if TYPE_CHECKING:
    from http.cookiejar import Cookie

    from fetchonce.core.urls import Url


class SessionJar(Jar):
    """A session's cookies, read and set as Crawlee's own clients do it."""

    def __init__(self, cookies: SessionCookies | None, *, keeps: bool, silent_at: str = "") -> None:
        self._cookies = cookies
        self._keeps = keeps
        self._silent_at = silent_at

    def for_url(self, url: Url, now: float) -> list[tuple[str, str]]:
        if not self._cookies or url.origin == self._silent_at:
            return []
        return split_cookies(self._cookies.get_cookie_string(url.href))

    def receive(self, url: Url, lines: list[str], sent_at: float, now: float) -> None:
        if self._cookies is not None and self._keeps:
            self._cookies.extract_cookies_from_headers(url.href, lines)


class Visitors:
    """What the flow remembers of each session, for as long as that lives."""

    def __init__(self, *, keeps_cookies: bool) -> None:
        self._keeps = keeps_cookies
        self._pool: Pool | None = None
        # A session's hash and equality go by its state, which changes.
        self._by_identity: dict[int, tuple[weakref.ref[Session], Visitor]] = {}

    def of(self, session: Session | None, own_cookies_at: str = "") -> Visitor:
        """At the origin for which a request has its own `Cookie`, the session's are not sent."""
        if session is None:
            visitor = Visitor(lasting=False)
            visitor.jar = SessionJar(None, keeps=False)
            return visitor
        known, identity = self._by_identity, id(session)
        if identity not in known:
            visitor = Visitor()
            visitor.jar = SessionJar(session.cookies, keeps=self._keeps)
            known[identity] = weakref.ref(session, lambda _: known.pop(identity, None)), visitor
        visitor = known[identity][1]
        if own_cookies_at and visitor.id:  # The copy must share the id, which is made lazily.
            visitor = copy(visitor)
            visitor.jar = SessionJar(session.cookies, keeps=self._keeps, silent_at=own_cookies_at)
        return visitor

    def assign(self, session: Session, *, by_chance: bool) -> None:
        """Note whether a crawler picked the session at random, or a request named it."""
        self._pool = self._pool or Pool(time.time())
        visitor = self.of(session)
        visitor.pool = self._pool if by_chance else None
        self._pool.members.add(visitor.id)

    def end_crawl(self) -> None:
        """Let go of the stored cookies that these sessions hold, for the next crawl to have."""
        self._pool = None
        for _, visitor in list(self._by_identity.values()):
            visitor.grants.clear()


class LentSession(Session):
    """A session with a jar of its own, in which it shows what one response has set.

    Crawlee's httpx client moves `Set-Cookie` into the session and out of the response.
    """

    __slots__ = ("_before", "_lent")

    def __init__(self, session: Session | None, *, with_cookies: bool) -> None:
        self.__dict__ = vars(session or Session())
        self._lent = SessionCookies(session.cookies if session and with_cookies else None)
        self._before = {_facts(cookie) for cookie in self._lent.jar}

    @property
    def cookies(self) -> SessionCookies:
        return self._lent

    def new_cookies(self) -> list[Cookie]:
        return [cookie for cookie in self._lent.jar if _facts(cookie) not in self._before]


def set_cookie_line(cookie: Cookie) -> str:
    parts = [f"{cookie.name}={cookie.value or ''}", f"Path={cookie.path}"]
    if cookie.domain_specified and cookie.domain:
        parts.append(f"Domain={cookie.domain}")
    if cookie.expires is not None:
        parts.append(f"Expires={formatdate(min(cookie.expires, 2**35), usegmt=True)}")
    if same_site := cookie.get_nonstandard_attr("SameSite"):
        parts.append(f"SameSite={same_site}")
    parts += ["Secure"] * cookie.secure + ["HttpOnly"] * cookie.has_nonstandard_attr("HttpOnly")
    return "; ".join(parts)


def _facts(cookie: Cookie) -> tuple[str | None, ...]:
    return cookie.domain, cookie.path, cookie.name, cookie.value
