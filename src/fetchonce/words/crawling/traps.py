"""Links that never end: paths that grow, calendars, and session ids that have no known name."""

from __future__ import annotations

import re
from collections import Counter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fetchonce.core.urls import Url

_MAX_SEGMENTS, _MAX_REPEATS, _MAX_PARAMETERS = 24, 3, 16
_MAX_ECHOES = 2
_FIRST_OF_A_SHAPE = 25
_PATIENCE, _COST_OF_A_DUPLICATE = 40, 5
"""A family is given up after 40 pages in a row with no new word, or 8 duplicates."""

_DATE = re.compile(
    r"(?i)(?<!\d)(?:19|2\d)\d\d[-/_.]?(?:1[0-2]|0?[1-9])(?:[-/_.][0-3]?\d|[0-3]\d)?(?!\d)(?<!\D\d{5})"
    r"|[ck]alend|[?&/_\[](?:year|month|week|day|date|jahr|monat|datum)\b"
)
_TOKEN = re.compile(
    r"(?i)(?<![a-z\d])(?:(?=\d*[a-z])(?=[a-z]*\d)[a-z\d]{8,}|\d{9,}|(?<=[?&]sid=)\w+)"
)
_NUMBER = re.compile(r"-?\d+")
_VALUE = re.compile(r"=[^&]*")


class Traps:
    def __init__(self) -> None:
        self._shapes: Counter[str] = Counter()
        self._barren: Counter[str] = Counter()

    def refusal(self, url: Url, echoes: int) -> str | None:
        segments = [segment for segment in url.path.split("/") if segment]
        names = [part for part in segments if not part.isdecimal()]
        names += [pair for _, pair in url.parameters()]
        if len(names) > _MAX_REPEATS and max(Counter(names).values()) > _MAX_REPEATS:
            return "a part of its address repeats"
        if url.path.count("/") > _MAX_SEGMENTS or url.query.count("&") >= _MAX_PARAMETERS:
            return "its address keeps growing"
        if echoes > _MAX_ECHOES:
            return "only copies of other pages lead to it"
        return None

    def rank(self, url: Url) -> int:
        """0 for most links. The more of its shape came before, the later a link's turn comes."""
        page, _, query = _TOKEN.sub("*", url.href).partition("?")
        shape = f"{_NUMBER.sub('0', page)}?{_VALUE.sub('', query)}"
        self._shapes[shape] += 1
        return (self._shapes[shape] // _FIRST_OF_A_SHAPE).bit_length()

    def observe(self, url: Url, *, is_duplicate: bool, has_new_words: bool) -> None:
        if (family := _family(url)) is None:
            return
        if has_new_words:
            self._barren[family] = 0
        else:
            self._barren[family] += _COST_OF_A_DUPLICATE if is_duplicate else 1

    def is_exhausted(self, url: Url) -> bool:
        return bool(self._barren) and self._barren[_family(url) or ""] >= _PATIENCE


def _family(url: Url) -> str | None:
    """What URLs share that differ only in a date or an opaque token. None if it has neither."""
    target = url.href[len(url.origin) :]
    masked = _TOKEN.sub("*", target)
    if _DATE.search(target):
        return _NUMBER.sub("0", masked)
    return None if masked == target else masked
