"""Which entries a pattern and filters mean. Listing, removing and exporting all ask here."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, TypedDict, TypeVar

from fetchonce.core.catalog import Filter
from fetchonce.core.errors import InvalidURL, UsageError
from fetchonce.core.keys import resource_of
from fetchonce.core.messages import Entry
from fetchonce.core.secrets import MASK, mask_text, may_be_secret
from fetchonce.core.ttl import glob_pattern
from fetchonce.core.units import FOREVER, parse_duration
from fetchonce.core.urls import Url, split_query

if TYPE_CHECKING:
    from fetchonce.core.catalog import Catalog, Row
    from fetchonce.core.options import Duration, Options

T = TypeVar("T")

_ESCAPED = r'[^!-~]|["<>]'


class Filters(TypedDict, total=False):
    host: str | None
    """A host's name, with a port or for any port. `*` matches any text."""
    status: int | str | None
    """Such as 404, or "4xx"."""
    older_than: Duration | None
    newer_than: Duration | None


class Place:
    """One URL, whose entries may have been stored with some of its values masked."""

    def __init__(self, text: str, options: Options) -> None:
        self.url = Url(text)
        self.resource = resource_of(self.url, options)[0]
        self.page, _, query = options.shown(self.url).partition("?")
        self._shown = split_query(query)

    def holds(self, row: Row) -> bool:
        if row.key.startswith(self.resource):
            return True
        page, _, query = row.url.partition("?")
        stored = split_query(query)
        if page != self.page or len(stored) != len(self._shown):
            return False
        asked = [written for _, written in self.url.parameters()]
        for (name, written), (_, shown), given in zip(stored, self._shown, asked, strict=False):
            if written != shown and written != f"{shown.partition('=')[0]}={MASK}":
                return False
            # A masked value was either ignored, or it counts in the key, which did not match.
            if written != given and may_be_secret(name) and not row.flags & Entry.NAMED:
                return False
        return True


class Selection:
    def __init__(
        self, pattern: str | None, filters: Mapping[str, object], options: Options
    ) -> None:
        if unknown := sorted(filters.keys() - Filters.__annotations__.keys()):
            known = ", ".join(Filters.__annotations__)
            raise UsageError(f"unknown filter {unknown[0]!r}; there are: {known}")
        self._tests: list[Callable[[Row], object]] = []
        now, narrowing = time.time(), Filter()
        older = checked("older_than", filters.get("older_than"), parse_duration)
        newer = checked("newer_than", filters.get("newer_than"), parse_duration)
        self._narrowing = Filter(
            checked("status", filters.get("status"), parse_status) or narrowing.statuses,
            (
                -FOREVER if newer is None else now - newer,
                FOREVER if older is None else now - older,
            ),
            self._match_host(checked("host", filters.get("host"), _text)),
            self._match_url(checked("pattern", pattern, _text), options),
        )

    def _match_host(self, host: str | None) -> str:
        """Gives some text that every matching host has."""
        if host is None:
            return ""
        host = _normal_host(host.rpartition("//")[2].rstrip("/"))
        glob = re.compile(rf"https?://(?=[^/]*/)(?:{glob_pattern(host)})(?::\d+)?/")
        self._tests.append(lambda row: glob.fullmatch(row.url, 0, row.url.find("/", 8) + 1))
        return max(host.split("*"), key=len)

    def _match_url(self, pattern: str | None, options: Options) -> str:
        """Gives some text that every matching URL has."""
        if pattern is None:
            return ""
        if "*" in pattern:
            scheme, host, rest = re.split(r"^(\w+://)?([^/]*)", pattern)[1:]
            # Without a path, the text between stars may as well be part of one.
            host = _normal_host(host) if scheme or not host.startswith("*") else _escaped(host)
            pattern = (scheme or "").lower() + host + _escaped(rest)
            glob = re.compile("(?:https?://)?" + glob_pattern(pattern))
            self._tests.append(lambda row: glob.fullmatch(row.url))
            return max(pattern.split("*"), key=len)
        if re.match(r"\w+://", pattern):
            place = Place(pattern, options)
            self._tests.append(place.holds)
            return place.page
        pattern = _escaped(pattern)
        words = re.compile(f"(?<!{_kind(pattern[0])}){re.escape(pattern)}(?!{_kind(pattern[-1])})")
        self._tests.append(lambda row: words.search(row.url))
        return pattern

    def rows(self, catalog: Catalog) -> Iterator[Row]:
        return filter(is_response, self.all_rows(catalog))

    def all_rows(self, catalog: Catalog) -> Iterator[Row]:
        """With what was made of the responses."""
        (lowest, highest), (earliest, latest) = self._narrowing[:2]
        rows: Iterator[Row] = (
            row
            for row in catalog.rows(self._narrowing)
            if lowest <= row.status <= highest and earliest <= row.fetched_at <= latest
        )
        for test in self._tests:
            rows = filter(test, rows)
        return rows


def is_response(row: Row) -> bool:
    return not row.flags & Entry.PARSED


def checked(name: str, value: object, parse: Callable[[object], T]) -> T | None:
    """An argument's parsed value, or None if it was not given."""
    try:
        return None if value is None else parse(value)
    except ValueError as error:
        raise UsageError(f"{name} cannot be {mask_text(repr(value)[:200])}: give {error}") from None


def parse_status(value: object) -> tuple[int, int]:
    text = str(value).strip().lower()
    if not re.fullmatch(r"[1-9](xx|[0-9]{2})", text):
        raise ValueError('a status such as 404, or a class such as "4xx"')
    return int(text.replace("x", "0")), int(text.replace("x", "9"))


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("some text")
    return value.strip()


def _kind(char: str) -> str:
    """The characters that would make a word, or a number, go on from this one."""
    return "[A-Za-z]" if char.isalpha() else "[0-9]" if char.isdigit() else "(?!)"


def _normal_host(host: str) -> str:
    if host.isascii():
        return host.lower()
    try:
        return Url(f"http://{host}").host
    except InvalidURL:
        return _escaped(host)


def _escaped(text: str) -> str:
    """Text as it stands in a stored URL."""
    return re.sub(
        _ESCAPED, lambda char: "%" + char[0].encode(errors="replace").hex("%").upper(), text
    )
