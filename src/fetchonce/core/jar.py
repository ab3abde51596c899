"""`Set-Cookie` lines, and the jar that fetchonce's own clients keep them in (RFC 6265)."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from fetchonce.core.units import FOREVER

if TYPE_CHECKING:
    from fetchonce.core.urls import Url

# §6.1. A server cannot make a jar, or the requests sent from it, grow without end.
MAX_COOKIE_LENGTH = 8192
MAX_COOKIES_PER_DOMAIN = 180

# Suffixes such as co.uk, under which sites have nothing to do with each other.
_REGISTRY = r"(ac|co|com|edu|go|gob|gov|mil|ne|net|or|org)\.[a-z]{2}|[^.]*"


class SetCookie:
    """One `Set-Cookie` line (§5.2)."""

    __slots__ = ("_attributes", "line", "name", "value")

    def __init__(self, line: str) -> None:
        self.line = line
        pair, _, self._attributes = line.partition(";")
        name, equals, value = pair.partition("=")
        self.name = name.strip(" \t") if equals else ""
        self.value = value.strip(" \t")

    def attributes(self) -> Mapping[str, str]:
        return _parse_attributes(self._attributes)

    def domain(self, url: Url) -> str | None:
        """The domain whose hosts get it, "" if only this host does, or None if it is refused."""
        domain, hostname = self.attributes().get("domain", "").lstrip(".").lower(), url.hostname
        if not domain:
            return ""
        if domain not in parent_domains(hostname):
            return None
        if re.fullmatch(_REGISTRY, domain):
            return "" if domain == hostname else None
        return domain

    def with_value(self, value: str) -> str:
        return f"{self.name}={value};{self._attributes}".removesuffix(";")


@lru_cache(maxsize=64)
def _parse_attributes(text: str) -> Mapping[str, str]:
    parts = [part.partition("=") for part in text.split(";")]
    return {name.strip().lower(): value.strip() for name, _, value in parts}


@lru_cache(maxsize=256)
def parent_domains(hostname: str) -> tuple[str, ...]:
    """A host's name and each domain above it (§5.1.3)."""
    labels = hostname.split(".")
    if labels[-1].isdigit():
        return (hostname,)
    return tuple(".".join(labels[start:]) for start in range(len(labels)))


def split_cookies(header: str) -> list[tuple[str, str]]:
    """The names and values in a `Cookie` header."""
    parts = [part.partition("=") for part in header.split(";") if part.strip()]
    return [(name.strip(" \t"), value.strip(" \t")) for name, _, value in parts]


class _Cookie:
    __slots__ = ("expires", "host_only", "http_only", "name", "path", "secure", "value")

    def __init__(self, given: SetCookie, url: Url, host_only: bool, now: float) -> None:
        attributes = given.attributes()
        self.name, self.value, self.host_only = given.name, given.value, host_only
        path = attributes.get("path", "")
        self.path = path if path.startswith("/") else url.path.rpartition("/")[0] or "/"
        self.secure, self.http_only = "secure" in attributes, "httponly" in attributes
        self.expires = FOREVER
        if re.fullmatch(r"-?[0-9]{1,18}", attributes.get("max-age", "")):
            self.expires = now + int(attributes["max-age"])
        elif (expires := _cookie_date(attributes.get("expires", ""))) is not None:
            self.expires = expires

    def applies(self, path: str) -> bool:
        """§5.1.4."""
        return path == self.path or path.startswith(self.path.removesuffix("/") + "/")


@lru_cache(maxsize=256)
def _cookie_date(text: str) -> float | None:
    if not text:
        return None
    from email.utils import mktime_tz, parsedate_tz

    try:
        parts = parsedate_tz(text)
        return None if parts is None else mktime_tz(parts)
    except (ValueError, OverflowError):
        return None


class Jar(Mapping[str, str]):
    """The cookies that servers have set. As a mapping, it gives their values by name."""

    def __init__(self) -> None:
        self.by_domain: dict[str, dict[tuple[str, str], _Cookie]] = {}

    def receive(self, url: Url, lines: list[str], sent_at: float, now: float) -> None:
        """Take a response's cookies. A replayed one lives as long as it did when it was sent."""
        for line in lines:
            given = SetCookie(line)
            domain = given.domain(url)
            if not given.name or domain is None or len(line) > MAX_COOKIE_LENGTH or "\r" in line:
                continue
            cookie = _Cookie(given, url, not domain, sent_at)
            cookie.expires += now - sent_at if cookie.expires > sent_at else -FOREVER
            # Changed as a copy, so that other threads can go on reading.
            cookies = dict(self.by_domain.get(domain or url.hostname, {}))
            cookies[cookie.name, cookie.path] = cookie
            live = [item for item in cookies.items() if item[1].expires > now]
            self.by_domain[domain or url.hostname] = dict(live[-MAX_COOKIES_PER_DOMAIN:])

    def for_url(self, url: Url, now: float) -> list[tuple[str, str]]:
        """§5.4."""
        hostname, path, secure = url.hostname, url.path, url.secure
        cookies = [
            cookie
            for domain in parent_domains(hostname)
            if domain in self.by_domain
            for cookie in self.by_domain[domain].values()
            if cookie.expires > now
            and (domain == hostname or not cookie.host_only)
            and (secure or not cookie.secure)
            and cookie.applies(path)
        ]
        cookies.sort(key=lambda cookie: -len(cookie.path))
        return [(cookie.name, cookie.value) for cookie in cookies]

    def http_only(self) -> frozenset[str]:
        """The names of the cookies that scripts may not read."""
        return frozenset(cookie.name for cookie in self._all() if cookie.http_only)

    def _all(self) -> list[_Cookie]:
        return [cookie for group in list(self.by_domain.values()) for cookie in group.values()]

    def _values(self) -> dict[str, str]:
        return {cookie.name: cookie.value for cookie in self._all()}

    def __getitem__(self, name: str) -> str:
        return self._values()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values())

    def __len__(self) -> int:
        return len(self._values())
