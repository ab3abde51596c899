"""`WebpageFetch`: a page's text, with an expiry in minutes that sticks to its URL."""

from __future__ import annotations

from fetchonce.client.functions import SETTINGS, fetch
from fetchonce.core.errors import UsageError
from fetchonce.core.response import Response, status_error
from fetchonce.core.traits import digest
from fetchonce.core.units import FOREVER, MINUTE, format_duration
from fetchonce.core.urls import Url

__all__ = ["WebpageFetch", "cacheExpirationIntervalMinDefault", "verboseOutput"]

cacheExpirationIntervalMinDefault: float = 1
"""The interval, in minutes, that a URL gets when it is first stored."""
verboseOutput = False
"""Whether to print each hit, miss and expiry."""


def WebpageFetch(
    url: str, expirationIntervalMin: float | None = None, forceUpdateCache: bool = False
) -> str:
    """The text of a page, fetched only if it is unknown, expired or forced.

    `expirationIntervalMin` sticks to the URL, from the next call on. A status other than 2xx
    raises `fetchonce.HTTPStatusError`, and leaves a stored copy as it is.
    """
    return fetch_page(url, expirationIntervalMin, forceUpdateCache).text


def fetch_page(url: str, minutes: float | None, force: bool, cache: str | None = None) -> Response:
    """`WebpageFetch`, with the whole response."""
    wanted = _seconds("expirationIntervalMin", minutes)
    options, gateway = SETTINGS.for_call({"cache": cache})
    note = b"interval " + digest(Url(url).href)
    stored = gateway.call(("read_note", note))
    if stored is None:
        interval = wanted or _seconds(
            "cacheExpirationIntervalMinDefault", cacheExpirationIntervalMinDefault
        )
    else:
        interval = float(stored)
        if wanted:  # At once, so that it holds even if the fetch fails.
            gateway.call(("write_note", note, repr(wanted).encode(), FOREVER, True))

    response = fetch(
        url, cache=options.cache, ttl=interval, refresh=bool(force), reject=_is_failure
    )
    if _is_failure(response):
        raise status_error(response)
    if stored is None:
        gateway.call(("write_note", note, repr(interval).encode(), FOREVER, bool(wanted)))
    if wanted > interval and response.key is not None:
        # Garbage collection goes by the longest time that was asked of an entry.
        for hop in (*response.history, response):
            if hop.key is not None:
                gateway.call(("load", hop.key, wanted))
    if verboseOutput:
        event = _event(response, force, was_known=stored is not None)
        print(f"{event}: {response.masked_url} (interval {format_duration(wanted or interval)})")
    return response


def _is_failure(response: Response) -> bool:
    return not 200 <= response.status_code < 300


def _event(response: Response, force: bool, was_known: bool) -> str:
    if response.cache_status in ("hit", "stale"):
        return "Cache hit"
    if force:
        return "Update forced, fetched again"
    return "Cache expired, fetched again" if was_known else "Cache miss, fetched"


def _seconds(name: str, minutes: object) -> float:
    if minutes is None:
        return 0.0
    if isinstance(minutes, bool) or not isinstance(minutes, int | float) or not minutes >= 0:
        raise UsageError(f"{name} cannot be {minutes!r}: give a number of minutes")
    return minutes * MINUTE
