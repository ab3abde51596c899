"""Strict parsers for the header fields that caching depends on."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache

Directives = Mapping[str, str | None]
"""`Cache-Control` by lower-cased name. A directive without an argument has None."""

_MAX_DELTA = 2**31  # RFC 9111 §1.2.2
_DIRECTIVE = r'([^\s,="]+)(?:=(?:"((?:[^"\\]|\\.)*+)"|([^\s,]*+)))?[^,]*+'
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_TIME = r"(?P<h>\d\d):(?P<m>\d\d):(?P<s>\d\d)"
_DATE_FORMATS = (  # RFC 9110 §5.6.7
    rf"[a-z]{{3}}, (?P<day>\d\d) (?P<month>[a-z]{{3}}) (?P<year>\d{{4}}) {_TIME} gmt",
    rf"[a-z]{{3,6}}day, (?P<day>\d\d)-(?P<month>[a-z]{{3}})-(?P<year>\d\d) {_TIME} gmt",
    rf"[a-z]{{3}} (?P<month>[a-z]{{3}}) (?P<day>[ \d]\d) {_TIME} (?P<year>\d{{4}})",
)


@lru_cache(maxsize=256)
def parse_directives(value: str) -> Directives:
    """RFC 9111 §5.2. Of a repeated directive the first counts (§4.2.1)."""
    directives: dict[str, str | None] = {}
    for found in re.finditer(_DIRECTIVE, value):
        directives.setdefault(found[1].lower(), found[2] if found[2] is not None else found[3])
    return directives


def parse_delta(value: str | None) -> int | None:
    """RFC 9111 §1.2.2: whole seconds, or None if it is anything else."""
    if value is None or not (value.isascii() and value.isdigit()):
        return None
    digits = value.lstrip("0") or "0"
    return _MAX_DELTA if len(digits) > 10 else min(int(digits), _MAX_DELTA)


@lru_cache(maxsize=256)
def parse_date(value: str | None) -> float | None:
    """An HTTP date as a Unix time, in any letter case (RFC 9111 §4.2), or None."""
    for date_format in _DATE_FORMATS if value else ():
        if parts := re.fullmatch(date_format, str(value).lower(), re.ASCII):
            year = int(parts["year"])
            if len(parts["year"]) == 2:
                year += 2000 if year < 70 else 1900
            try:
                month = _MONTHS.index(parts["month"]) + 1
                day = datetime(year, month, int(parts["day"]), tzinfo=UTC)
                minute = day.replace(hour=int(parts["h"]), minute=int(parts["m"]))
            except ValueError:
                return None
            return minute.timestamp() + int(parts["s"])
    return None


def parse_retry_after(value: str | None, date: str | None, now: float) -> float | None:
    """RFC 9110 §10.2.3: seconds to wait, or None."""
    if value is not None and re.fullmatch(r"[0-9]{1,10}(\.[0-9]+)?", value):
        return float(value)
    if (moment := parse_date(value)) is None:
        return None
    # By the server's clock. `Date` is cut to whole seconds, which errs on the long side.
    return max(0.0, moment - (parse_date(date) or now))
