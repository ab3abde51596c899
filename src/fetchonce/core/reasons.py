"""The flow's decisions in words, for `why` and for the debug log."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from fetchonce import log
from fetchonce.core import causes
from fetchonce.core.catalog import NEIGHBOURS, Row
from fetchonce.core.entries import validators
from fetchonce.core.errors import InvalidURL
from fetchonce.core.headers import Headers
from fetchonce.core.messages import Entry
from fetchonce.core.secrets import MASK, may_be_secret
from fetchonce.core.store import FAMILY_BYTES, PAGE_BYTES, RESOURCE_BYTES
from fetchonce.core.units import DAY, FOREVER, HOUR, MINUTE, format_duration
from fetchonce.core.urls import Url
from fetchonce.terminal import printable

if TYPE_CHECKING:
    from fetchonce.core.keys import Query
    from fetchonce.core.steps import Flow

_NOTHING = "nothing is stored for this URL"


class Decision(NamedTuple):
    """What the flow decided about one hop."""

    method: str
    url: str
    outcome: str
    """The `cache_status` that it leads to, unless the server confirms an expired copy."""
    reason: str

    def __str__(self) -> str:
        return f"{self.outcome}: {self.reason}"


def tell(query: Query, outcome: str, entry: Entry | None, now: float) -> Flow[None]:
    """Give the decision that the flow has just made to whoever listens."""
    request, options = query.request, query.options
    if outcome in ("hit", "stale") and entry is not None:
        reason = _served(query, entry, outcome, now)
    elif not query.is_read:
        reason = query.cause or _not_a_read(request.method)
    elif query.cause == causes.NO_STORE:
        reason = query.cause
    elif entry is not None:
        reason = _passed_over(query, entry, now)
    else:
        reason = yield from _absent(query)
    if options.offline and outcome in ("miss", "bypass"):
        outcome, reason = "miss", f"{reason}; offline, so the fetch fails"
    decision = Decision(request.method, options.shown(request.url), outcome, printable(reason))
    (options.listener or _log)(decision)


def _log(decision: Decision) -> None:
    log.debug(f"{decision.method} {decision.url}: {decision}")


def _served(query: Query, entry: Entry, outcome: str, now: float) -> str:
    reason = _age(query, entry, now) + (", imported" if entry.flags & Entry.IMPORTED else "")
    if outcome == "hit":
        return reason
    if query.options.offline:
        return f"{reason}; offline, so any copy will do"
    return f"{reason}; served while it is refreshed in the background"


def _passed_over(query: Query, entry: Entry, now: float) -> str:
    if query.cause not in (causes.TOO_OLD, causes.WRITTEN, causes.NO_CACHE):
        return query.cause
    asks = "; the server is asked whether it has changed" if validators(entry) else ""
    return f"{query.cause}, {_age(query, entry, now)}{asks}"


def _age(query: Query, entry: Entry, now: float) -> str:
    policy = query.policy
    lifetime = policy.lifetime(entry)
    age = f"{format_duration(policy.age(entry, now))} old"
    if not policy.follows_http:
        return f"{age}, ttl {_as_option(lifetime)}"
    asked = ", ".join(query.directives)
    allowed = f"{age}, and the server's headers allow {format_duration(lifetime)}"
    return f"{allowed} (the request says {asked})" if asked else allowed


def _as_option(seconds: float) -> str:
    if seconds == FOREVER:
        return "forever"
    units = (("d", DAY), ("h", HOUR), ("m", MINUTE))
    unit, length = next((u for u in units if seconds and not seconds % u[1]), ("s", 1.0))
    return f"{seconds / length:.12g}{unit}"


def _not_a_read(method: str) -> str:
    hint = "; if it only reads, try `--cache-post`" if method in ("POST", "QUERY") else ""
    return f"{method} is not cached{hint}"


def _absent(query: Query) -> Flow[str]:
    """No entry matched. Say how the nearest one differs."""
    siblings: list[Entry] = (yield ("variants", query.key)) or []
    for name in filter(None, map(query.difference, siblings)):
        shown = name if name.startswith("cookie ") else name.title()
        return f"stored with another {shown}" if query.fields else f"stored with {shown} set"
    if not hasattr(query.options.cache, "neighbours"):
        return "no stored entry matches"
    for prefix in (query.key[:RESOURCE_BYTES], query.key[:PAGE_BYTES]):
        rows: list[Row] = (yield ("neighbours", prefix, NEIGHBOURS)) or []
        rows = [row for row in rows if not row.flags & Entry.PARSED]
        rows = [row for row in rows if row.key[:FAMILY_BYTES] != query.key[:FAMILY_BYTES]]
        if rows:
            rows.sort(key=lambda row: (row.method != query.request.method, -row.fetched_at))
            if len(prefix) == RESOURCE_BYTES:
                return _other_family(query, rows[0])
            return _other_query(query, rows)
    return _NOTHING


def _other_family(query: Query, row: Row) -> str:
    flags = query.entry_flags(Headers(), 0)
    if row.method != query.request.method:
        return f"stored only for {row.method}"
    if (row.flags ^ flags) & Entry.RENDERED:
        return "stored only as rendered" if row.flags & Entry.RENDERED else "stored only unrendered"
    if row.flags & ~flags & Entry.UNVERIFIED:
        return "stored without a check of the server's certificate"
    if query.mix:
        return "this session has written to the site since, as a login does; try `--identity NAME`"
    if (row.flags ^ flags) & Entry.PRIVATE:
        return f"stored {'with' if row.flags & Entry.PRIVATE else 'without'} credentials"
    if flags & ~row.flags & Entry.UNVERIFIED:
        return "only a verified copy is stored, which has expired or is for another request"
    others = ["other credentials or another identity"] if flags & Entry.PRIVATE else []
    others += ["another body"] if query.request.body else []
    others += ["another way of rendering"] if flags & Entry.RENDERED else []
    return f"stored with {', or '.join(others or ['another body or Host'])}"


def _other_query(query: Query, rows: list[Row]) -> str:
    asked = Url(query.options.shown(query.request.url))
    nearest: list[str] | None = None
    for row in rows:
        try:
            names = _differing_parameters(query, asked, Url(row.url))
        except InvalidURL:
            continue
        if row.method == query.request.method and (nearest is None or len(names) < len(nearest)):
            nearest = names
    if nearest is None or len(nearest) > 3:
        return f"{_NOTHING}, only for the same path with other parameters"
    if not nearest and query.options.ignore is not None:
        return "stored before `ignore` was given, so its key still has the ignored parameters"
    if not nearest:
        return "an entry differs only in the order of its parameters"
    from shlex import quote

    listed = ", ".join(f"`{name}`" for name in nearest)
    flags = " ".join(f"--ignore {quote(name)}" for name in nearest)
    plural, they = ("s", "they do") if len(nearest) > 1 else ("", "it does")
    return (
        f"an entry differs only in the parameter{plural} {listed}; "
        f"try `{flags}` if {they} not change the answer"
    )


def _differing_parameters(query: Query, asked: Url, stored: Url) -> list[str]:
    ignore = query.options.ignore
    differing = set(asked.parameters()) ^ set(stored.parameters())
    names = {name for name, _ in differing if not (ignore and ignore(name))}
    # The keys differ, so if nothing else does, a hidden value must.
    hidden = {name for name, written in stored.parameters() if written.endswith(f"={MASK}")}
    return sorted(names or filter(may_be_secret, hidden))
