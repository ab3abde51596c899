"""`WebpageFetch`: a page's text, with an expiry in minutes that sticks to its URL."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fetchonce.client.functions import SETTINGS, fetch
from fetchonce.core.errors import NotCached, UsageError
from fetchonce.core.response import Response, status_error
from fetchonce.core.traits import digest
from fetchonce.core.units import FOREVER, MINUTE
from fetchonce.core.urls import Url

if TYPE_CHECKING:
    from fetchonce.client.gateway import Gateway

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
    return (
        Pages(cacheExpirationIntervalMinDefault, verbose=verboseOutput)
        .fetch(url, expirationIntervalMin, force=bool(forceUpdateCache))
        .text
    )


class Pages:
    """`WebpageFetch` with its settings spelled out, and with the whole response."""

    def __init__(self, default_minutes: float, *, verbose: bool, **options: object) -> None:
        self._default = _seconds("cacheExpirationIntervalMinDefault", default_minutes)
        self._verbose = verbose
        self._options = options

    def fetch(self, url: str, minutes: float | None = None, *, force: bool = False) -> Response:
        wanted = _seconds("expirationIntervalMin", minutes)
        options, gateway = SETTINGS.for_call(self._options)
        address = Url(url)
        interval = _Interval(gateway, address)
        stored = interval.read()
        if wanted and wanted != stored:  # At once, so that it holds even if the fetch fails.
            interval.write(wanted, replace=True)
        ttl = (wanted or self._default) if stored is None else stored
        was_stored = self._verbose and self.is_stored(url)

        response = self._fetch(url, ttl=ttl, refresh=force)
        if self._verbose:
            print(f"{_event(response, force, was_stored)}: {options.shown(address)}")
        if _is_failure(response):
            raise status_error(response)
        if stored is None and not wanted:
            interval.write(ttl, replace=False)
        if wanted > ttl:
            # Garbage collection goes by the longest time that was asked of an entry.
            for hop in (*response.history, response):
                if hop.key is not None:
                    gateway.call(("load", hop.key, wanted))
        return response

    def _fetch(self, url: str, **options: object) -> Response:
        return fetch(url, reject=_is_failure, **self._options | options)  # type: ignore[arg-type]

    def is_stored(self, url: str) -> bool:
        try:
            return not _is_failure(self._fetch(url, offline=True))
        except NotCached:
            return False


class _Interval:
    """A URL's seconds until expiry, kept in the cache beside its page."""

    def __init__(self, gateway: Gateway, url: Url) -> None:
        self._gateway = gateway
        self._name = b"interval " + digest(url.href)

    def read(self) -> float | None:
        note = self._gateway.call(("read_note", self._name))
        return None if note is None else float(note)

    def write(self, seconds: float, *, replace: bool) -> None:
        self._gateway.call(("write_note", self._name, repr(seconds).encode(), FOREVER, replace))


def _is_failure(response: Response) -> bool:
    return not 200 <= response.status_code < 300


def _event(response: Response, force: bool, was_stored: bool) -> str:
    if all(hop.cache_status in ("hit", "stale") for hop in (*response.history, response)):
        return "Cache hit"
    if force:
        return "Update forced"
    return "Cache expired" if was_stored else "Cache miss"


def _seconds(name: str, minutes: object) -> float:
    if minutes is None:
        return 0.0
    is_number = hasattr(minutes, "__float__") and not isinstance(minutes, bool)
    if not (is_number and (seconds := float(minutes) * MINUTE) >= 0):  # type: ignore[arg-type]
        raise UsageError(f"{name} cannot be {minutes!r}: give a number of minutes")
    return seconds
