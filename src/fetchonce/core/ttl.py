"""The `ttl` option: from what a caller writes to the policy for a URL."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ada_url import idna_to_unicode

from fetchonce.core.freshness import DEFAULT_TTL, MaxAge, Policy
from fetchonce.core.units import parse_duration
from fetchonce.core.urls import Url


class TtlByUrl:
    """Policies by URL glob. The first glob that matches decides."""

    def __init__(self, policies: Mapping[object, object]) -> None:
        self._rules = [(_url_glob(glob), _policy(ttl)) for glob, ttl in policies.items()]

    def for_url(self, url: Url) -> Policy:
        spellings = [url.href, url.page, url.host, url.hostname]
        if "%" in url.href or "xn--" in url.href:
            spellings += _as_people_write(url)
        for glob, policy in self._rules:
            if any(map(glob.fullmatch, spellings)):
                return policy
        return DEFAULT_TTL


def _as_people_write(url: Url) -> list[str]:
    from urllib.parse import unquote

    hostname = idna_to_unicode(url.hostname)
    encoded = (url.href, url.page, url.host, url.hostname)
    return [unquote(spelling).replace(url.hostname, hostname, 1) for spelling in encoded]


def parse_ttl(value: object) -> Policy | TtlByUrl:
    if not isinstance(value, str) and isinstance(value, Mapping):
        return TtlByUrl(value)
    return _policy(value)


def _policy(value: object) -> Policy:
    if isinstance(value, str) and value.strip().lower() == "http":
        from fetchonce.core.http_rules import HttpRules

        return HttpRules()
    return value if isinstance(value, Policy) else MaxAge(parse_duration(value))


def glob_pattern(glob: str) -> str:
    """A regular expression in which only `*` is special, since URLs hold `?` and `[`."""
    first, *rest = map(re.escape, glob.split("*"))
    # Atomic groups keep a glob with many stars from backtracking on a long URL.
    return (
        first + "".join(f"(?>.*?{part})" for part in rest[:-1]) + (f".*{rest[-1]}" if rest else "")
    )


def _url_glob(glob: object) -> re.Pattern[str]:
    if not isinstance(glob, str):
        raise ValueError('URL globs as its keys, such as "example.org/api/*"')
    site, rest = re.split(r"^((?:\w+://)?[^/]*)", glob)[1:]
    # A host that is named without a port stands for all of them.
    return re.compile(f"(?:https?://)?(?i:{glob_pattern(site)})(?::[0-9]+)?{glob_pattern(rest)}")
