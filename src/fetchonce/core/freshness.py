"""What a freshness policy decides, and the plain one: a copy is good up to a given age."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fetchonce.core.messages import REDIRECTS
from fetchonce.core.units import FOREVER, HOUR, MINUTE, format_duration

if TYPE_CHECKING:
    from fetchonce.core.headers import Headers
    from fetchonce.core.http_fields import Directives
    from fetchonce.core.keys import Query
    from fetchonce.core.messages import Entry
    from fetchonce.core.urls import Url

_STORED_STATUSES = frozenset({200, 203, 204, 404, 410}) | REDIRECTS
CLOCK_SKEW = MINUTE


class Policy:
    """When a response may be stored, and when a stored one may be used."""

    follows_http = False
    """Whether the server's headers rule: `Vary` alone tells variants apart, and hits have `Age`."""
    seconds = 0.0
    """The age up to which the caller takes any copy, which garbage collection respects."""

    def for_url(self, url: Url) -> Policy:
        return self

    def directives(self, own: Directives) -> Directives:
        """The cache instructions of a request that has these in its own headers."""
        return own

    def may_store(self, query: Query, status: int, headers: Headers) -> bool:
        """Also asked of what is stored, which may have been stored under another policy."""
        raise NotImplementedError

    def age(self, entry: Entry, now: float) -> float:
        return max(0.0, now - entry.fetched_at)

    def lifetime(self, entry: Entry) -> float:
        return self.seconds

    def overdue(self, query: Query, entry: Entry, now: float) -> float:
        """Seconds since the entry became too old for this request: below zero while it is not."""
        raise NotImplementedError

    def revalidation_window(self, query: Query, entry: Entry) -> float:
        """How long an overdue entry may be served while it is being refreshed."""
        return query.options.stale_while_revalidate

    def error_window(self, query: Query, entry: Entry, *, disconnected: bool) -> float:
        """How long an overdue entry may stand in for a failure."""
        return query.options.stale_if_error


class MaxAge(Policy):
    """A duration as `ttl`. The response's `Cache-Control` has no say: the user asked."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    def may_store(self, query: Query, status: int, headers: Headers) -> bool:
        return status in _STORED_STATUSES

    def overdue(self, query: Query, entry: Entry, now: float) -> float:
        age = now - entry.fetched_at
        if age < -CLOCK_SKEW and self.seconds < FOREVER:
            return 0.0  # Stored by a clock that was ahead, so its true age is unknown.
        return (age if age > 0 else 0.0) - self.seconds

    def __str__(self) -> str:
        return f"ttl {format_duration(self.seconds)}"


DEFAULT_TTL = MaxAge(HOUR)
