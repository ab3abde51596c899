"""The policy of `ttl="http"`: RFC 9111, with RFC 5861 and RFC 8246."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from fetchonce.core.errors import UsageError
from fetchonce.core.freshness import CLOCK_SKEW, Policy
from fetchonce.core.http_fields import Directives, parse_date, parse_delta, parse_directives
from fetchonce.core.units import FOREVER, parse_duration

if TYPE_CHECKING:
    from datetime import timedelta

    from fetchonce.core.headers import Headers
    from fetchonce.core.keys import Query
    from fetchonce.core.messages import Entry

T = TypeVar("T")

# RFC 9110 §15.1
_HEURISTIC_STATUSES = frozenset({200, 203, 204, 300, 301, 308, 404, 405, 410, 414, 501})
_UNDERSTOOD_STATUSES = _HEURISTIC_STATUSES | {302, 303, 307, 400, 403, 500, 502, 503, 504}
# Each answers one request's conditions or range, or the pace of its client (RFC 6585).
_NEVER_STORED = frozenset({206, 304, 412, 416, 428, 429, 431, 511})
_CARGO_CULT = ("no-cache", "no-store", "must-revalidate")


class HttpRules(Policy):
    """Follow the server's caching headers, as a private cache unless `public_only`."""

    follows_http = True

    def __init__(
        self,
        cache_control: str | None = None,
        public_only: bool = False,
        cache_heuristic: float = 0.1,
        immutable_min_time_to_live: float | timedelta | str = "1d",
        ignore_cargo_cult: bool = False,
    ) -> None:
        self.cache_control = _checked("cache_control", cache_control, _optional_text)
        self.public_only = _checked("public_only", public_only, _boolean)
        self.cache_heuristic = _checked("cache_heuristic", cache_heuristic, _share)
        self.immutable_min_time_to_live = _checked(
            "immutable_min_time_to_live", immutable_min_time_to_live, parse_duration
        )
        self.ignore_cargo_cult = _checked("ignore_cargo_cult", ignore_cargo_cult, _boolean)
        self._default_directives = parse_directives(cache_control or "")

    def directives(self, own: Directives) -> Directives:
        return own or self._default_directives

    def may_store(self, query: Query, status: int, headers: Headers) -> bool:
        """RFC 9111 §3."""
        said = self._said(headers)
        if status < 200 or status in _NEVER_STORED or "*" in headers.members("vary"):
            return False
        if "must-understand" in said:  # §5.2.2.3
            if status not in _UNDERSTOOD_STATUSES:
                return False
        elif "no-store" in said:
            return False
        shareable = self.public_only and "s-maxage" in said
        if self.public_only:
            # §3.5
            allowed = shareable or "public" in said or "must-revalidate" in said
            if "private" in said or (query.has_authorization and not allowed):
                return False
        return (
            status in _HEURISTIC_STATUSES
            or shareable
            or "expires" in headers
            or not said.keys().isdisjoint(("public", "private", "max-age"))
        )

    def age(self, entry: Entry, now: float) -> float:
        """RFC 9111 §4.2.3."""
        # §5.1: of a list the first member counts, and an invalid value is ignored.
        stated = parse_delta(next(iter(entry.headers.members("age")), None)) or 0
        # `Date` is cut to whole seconds, so the time of arrival is too.
        initial = max(entry.fetched_at // 1 - _date_of(entry), stated + entry.latency)
        return initial + super().age(entry, now)

    def lifetime(self, entry: Entry) -> float:
        """RFC 9111 §4.2.1. An invalid lifetime is no lifetime at all."""
        headers = entry.headers
        said = self._said(headers)
        if "no-cache" in said:
            return 0.0
        for name in ("s-maxage", "max-age") if self.public_only else ("max-age",):
            if name in said:
                return parse_delta(said[name]) or 0.0
        # RFC 8246: it will not change, so it is worth keeping even with no lifetime stated.
        least = self.immutable_min_time_to_live if "immutable" in said else 0.0
        if "expires" in headers and not self._is_cargo_cult(said):
            expires = parse_date(headers.get("expires"))  # §5.3
            return 0.0 if expires is None else max(least, expires - _date_of(entry))
        modified = parse_date(headers.get("last-modified"))
        if modified is None:
            return least
        return max(least, (_date_of(entry) - modified) * self.cache_heuristic)  # §4.2.2

    def overdue(self, query: Query, entry: Entry, now: float) -> float:
        """RFC 9111 §4.2 and §5.2.1. Equal is already stale, so max-age=0 is never fresh."""
        if now < entry.fetched_at - CLOCK_SKEW:
            return 0.0
        age, acceptable = self.age(entry, now), self.lifetime(entry)
        asked = query.directives
        if not asked:
            return age - acceptable
        said = self._said(entry.headers)
        if "immutable" in said and age < acceptable and asked.get("max-age") == "0":
            return age - acceptable  # RFC 8246 §2.1: a reload does not revalidate it.
        acceptable -= parse_delta(asked.get("min-fresh")) or 0
        # Given as an option, max-stale is the user's own word, and covers no-cache too.
        overrules = asked is self._default_directives
        if "max-stale" in asked and not self._forbids_stale(said, despite_no_cache=overrules):
            tolerance = asked["max-stale"]
            acceptable += FOREVER if tolerance is None else parse_delta(tolerance) or 0
        if (limit := parse_delta(asked.get("max-age"))) is not None:
            acceptable = min(acceptable, limit)
        return age - acceptable

    def revalidation_window(self, query: Query, entry: Entry) -> float:
        """RFC 5861 §3."""
        window = super().revalidation_window(query, entry)
        if self._may_serve_stale(query, entry):
            stated = self._said(entry.headers).get("stale-while-revalidate")
            return max(window, parse_delta(stated) or 0)
        return window

    def error_window(self, query: Query, entry: Entry, *, disconnected: bool) -> float:
        """RFC 5861 §4, and RFC 9111 §4.2.4 for a cache that cannot reach the server."""
        window = super().error_window(query, entry, disconnected=disconnected)
        if not self._may_serve_stale(query, entry):
            return window
        stated = [
            parse_delta(directives["stale-if-error"]) or 0
            for directives in (self._said(entry.headers), query.directives)
            if "stale-if-error" in directives
        ]
        if disconnected and not stated and not window:
            return FOREVER
        return max([window, *stated])

    def _may_serve_stale(self, query: Query, entry: Entry) -> bool:
        wants_fresh = not query.directives.keys().isdisjoint(("no-cache", "max-age", "min-fresh"))
        return not (wants_fresh or entry.expired or self._forbids_stale(self._said(entry.headers)))

    def _forbids_stale(self, said: Directives, *, despite_no_cache: bool = False) -> bool:
        """RFC 9111 §4.2.4."""
        return (
            "must-revalidate" in said
            or ("no-cache" in said and not despite_no_cache)
            or (self.public_only and ("proxy-revalidate" in said or "s-maxage" in said))
        )

    def _said(self, headers: Headers) -> Directives:
        said = parse_directives(headers.get("cache-control") or "")
        if self._is_cargo_cult(said):
            return {name: value for name, value in said.items() if name not in _CARGO_CULT}
        return said

    def _is_cargo_cult(self, said: Directives) -> bool:
        """Whether the headers are the block that sites paste to forbid everything at once."""
        return self.ignore_cargo_cult and "pre-check" in said and "post-check" in said

    def __str__(self) -> str:
        return "HTTP rules"

    def __repr__(self) -> str:
        fields = (f"{name}={value!r}" for name, value in vars(self).items() if name[0] != "_")
        return f"HttpRules({', '.join(fields)})"


def _date_of(entry: Entry) -> float:
    """RFC 9110 §6.6.1: without a valid `Date`, the time of arrival stands for it."""
    date = parse_date(entry.headers.get("date"))
    return entry.fetched_at if date is None else date


def _checked(name: str, value: object, parse: Callable[[object], T]) -> T:
    try:
        return parse(value)
    except ValueError as error:
        raise UsageError(f"{name} cannot be {value!r}: give {error}") from None


def _optional_text(value: object) -> str | None:
    if value is not None and not isinstance(value, str):
        raise ValueError('a Cache-Control value such as "max-stale=3600"')
    return value


def _boolean(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("True or False")
    return value


def _share(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < FOREVER:
        raise ValueError("a share such as 0.1")
    return value
