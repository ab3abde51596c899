"""Checking a body and taking values out of it: the same for a download and for an existing file."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypedDict

from xxhash import xxh3_64_hexdigest

from fetchonce.extras import needs_extra
from fetchonce.pipeline.css import CssSelector, parse_html
from fetchonce.pipeline.errors import Failure
from fetchonce.pipeline.paths import JsonPath
from fetchonce.pipeline.values import WrittenFloat, as_text, field_text

with needs_extra("pipeline"):
    import orjson

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from fetchonce.pipeline.config import Check, Item, Selector
    from fetchonce.pipeline.templates import Values

_JSON_OPENING = re.compile(rb'\s*+[\[{][\s\[{]*+"')


class Reading(TypedDict, total=False):
    """What a body says. It holds only text, so no number is rounded on its way from a worker."""

    rows: list[list[Sequence[str | None]]]
    """For each of the item's extractions and each match, the fields that the config uses."""
    next: str
    cursor: str
    is_last: bool
    fingerprint: str
    """Equal for a page that the server repeats."""


class Reader:
    def __init__(self, item: Item, fields: dict[str, list[str]], *, is_rendered: bool) -> None:
        self._item, self._fields = item, fields
        self.reads_html = any(isinstance(selector, CssSelector) for selector in item.selectors)
        self._has_paths = any(isinstance(selector, JsonPath) for selector in item.selectors)
        if item.output:
            is_named_json = item.output.text.lower().endswith(".json")
        else:
            is_named_json = not (self.reads_html or is_rendered)
        self.reads_json = self._has_paths or is_named_json
        # moofetch calls every format `.json`, so the default name alone promises nothing.
        self._takes_any_format = not (item.output or self._has_paths)

    def read(self, body: bytes, values: Values) -> Reading:
        """Raises `Failure` for a body that does not pass."""
        item = self._item
        if not body:
            raise Failure("the body is empty")
        if len(body) < item.min_bytes:
            raise Failure(f"the body has {len(body)} bytes; sanityCheckSize is {item.min_bytes}")
        data = self._parse_json(body) if self.reads_json else None
        if not item.selectors:
            return {}
        page = parse_html(body) if self.reads_html else None

        def find(selector: Selector) -> list[Any]:
            return selector.find(page if isinstance(selector, CssSelector) else data)  # type: ignore[arg-type]

        for check in item.checks:
            _apply(check, find(check.selector), values)
        reading = self._paging(find, body) if item.paging.is_open else {}
        reading["rows"] = [
            [[field_text(match, field) for field in fields] for match in find(selector)]
            if (fields := self._fields.get(name))
            else []
            for name, selector in item.extractions
        ]
        return reading

    def _parse_json(self, body: bytes) -> object:
        if not self._has_paths:
            # It is four times as fast, but rounds large numbers and refuses a byte order mark.
            with suppress(ValueError):
                return orjson.loads(body)
        try:
            return json.loads(body, parse_float=WrittenFloat)
        except RecursionError:
            raise Failure("the body is nested too deeply to be read as JSON") from None
        except ValueError as error:
            if self._takes_any_format and not _is_broken_json(body, error):
                return None
            raise Failure(f"the body is not JSON ({str(error).partition(';')[0]})") from None

    def _paging(self, find: Callable[[Selector], list[Any]], body: bytes) -> Reading:
        paging, reading = self._item.paging, Reading()
        if paging.next and paging.next != "link" and (links := _present(find(paging.next))):
            if not isinstance(links[0], str):
                raise Failure(f'{paging.next.text} is no URL; for a number or token, use "cursor"')
            reading["next"] = links[0]
        if paging.cursor and (cursors := _present(find(paging.cursor))):
            reading["cursor"] = as_text(cursors[-1])
        if while_ := paging.while_:
            matches = find(while_)
            reading["is_last"] = not (matches if while_.is_list else _present(matches))
            # Rows tell a repeated page even if it has a timestamp. A flag is alike on all pages.
            if isinstance(while_, JsonPath) and while_.is_list:
                body = ascii(find(while_.row_path)).encode()
            reading["fingerprint"] = xxh3_64_hexdigest(body)
        return reading


def _is_broken_json(body: bytes, error: ValueError) -> bool:
    """Whether it sets out as JSON and never completes a value. JSON Lines complete one."""
    is_unfinished = isinstance(error, json.JSONDecodeError) and error.msg != "Extra data"
    return is_unfinished and _JSON_OPENING.match(body) is not None


def _present(matches: list[Any]) -> list[Any]:
    """Less the values by which APIs say that there is no more."""
    return [match for match in matches if match is not False and match not in (None, "", [], {})]


def _apply(check: Check, matches: list[Any], values: Values) -> None:
    if not matches:
        raise Failure(f"check failed: {check.selector.text} matches nothing")
    if check.equals and (wanted := check.equals.fill(values, {})) not in map(as_text, matches):
        found = as_text(matches[0])[:100]
        raise Failure(f"check failed: {check.selector.text} is {found!r}, not {wanted!r}")
