"""Durations, sizes and rates, as people write and read them."""

from __future__ import annotations

import re
from datetime import timedelta
from functools import lru_cache

FOREVER = float("inf")
MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0

_SECONDS = {
    spelling: seconds
    for spellings, seconds in (
        ("ms", 0.001),
        ("s sec secs second seconds", 1.0),
        ("m min mins minute minutes", MINUTE),
        ("h hr hrs hour hours", HOUR),
        ("d day days", DAY),
        ("w week weeks", 7 * DAY),
        ("y year years", 365 * DAY),
    )
    for spelling in spellings.split()
}
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", start=1)
    for suffix, base in (("", 1024), ("ib", 1024), ("b", 1000))
}
_AMOUNT = re.compile(r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)\s*([a-z]*)\s*")


def parse_duration(value: object) -> float:
    """Seconds, from a number, a `timedelta`, or text such as "90s", "1h30m" or "forever"."""
    seconds: float | None = None
    if isinstance(value, str):
        seconds = _seconds_in(value)
    elif isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif _is_number(value):
        seconds = float(value)  # type: ignore[arg-type]
    if seconds is None or not seconds >= 0:
        raise ValueError('seconds, or a duration such as "90s", "1h", "7d" or "forever"')
    return seconds


@lru_cache(maxsize=128)
def _seconds_in(text: str) -> float | None:
    text = text.strip().lower()
    if text == "forever":
        return FOREVER
    total, position = 0.0, 0
    while part := _AMOUNT.match(text, position):
        unit = part[2] or ("s" if part[0] == text else "")
        if unit not in _SECONDS:
            return None
        total += float(part[1]) * _SECONDS[unit]
        position = part.end()
    return total if text and position == len(text) else None


def parse_size(value: object) -> int:
    """Bytes, from a number or text such as "500MB" or "10GiB"."""
    size = 0.0
    if isinstance(value, str):
        amount = _AMOUNT.fullmatch(value.strip().lower())
        size = float(amount[1]) * _BYTES.get(amount[2], 0) if amount else 0
    elif _is_number(value):
        size = value  # type: ignore[assignment]
    if not 1 <= size < 2**62:
        raise ValueError('bytes, or a size such as "500MB" or "10GiB"')
    return int(size)


def parse_rate(value: object) -> float:
    """Seconds between requests, from "5/s", "60/min", "1/10s", or a number of them a second."""
    count, period = 0.0, None
    if isinstance(value, str):
        left, slash, right = value.strip().lower().partition("/")
        if (amount := _AMOUNT.fullmatch(left)) and not amount[2]:
            count = float(amount[1])
            period = _SECONDS.get(right.strip()) or _seconds_in(right) if slash else 1.0
    elif _is_number(value):
        count, period = value, 1.0  # type: ignore[assignment]
    if not (period and period < FOREVER and 0 < count < FOREVER):
        raise ValueError('a rate such as "5/s" or "60/min"')
    return period / count


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def format_duration(seconds: float) -> str:
    """A rough duration, such as "12 min"."""
    if seconds == FOREVER:
        return "forever"
    for unit, length in (("d", DAY), ("h", HOUR), ("min", MINUTE)):
        if seconds >= 2 * length or (seconds >= length and not seconds % length):
            return f"{seconds // length:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def format_size(size: float) -> str:
    """A rough size, such as "1.5 MiB"."""
    for power, unit in ((4, "TiB"), (3, "GiB"), (2, "MiB"), (1, "KiB")):
        if size >= 1024**power:
            return f"{size / 1024**power:.1f}".removesuffix(".0") + f" {unit}"
    return f"{size:.0f} B"
