"""An item's `uri`, filled in so that a value stays data.

An address is a URL in which each variable is still a mark. So it holds no secret, and can be
logged, noted and sent to a worker.
"""

from __future__ import annotations

import re
from contextlib import suppress
from enum import Enum, auto

from fetchonce.core.secrets import mask_text
from fetchonce.core.urls import Url
from fetchonce.pipeline.errors import Failure
from fetchonce.pipeline.templates import Template, Values, percent_encoded

# A character for private use, which is percent-encoded wherever a download supplies it.
_MARK = "\ue000"
_MARKED = re.compile(rf"{_MARK}([=%])(\w+){_MARK}")
_AUTHORITY = re.compile(rf"(?:https?://|{_MARK})[^/?#]*", re.IGNORECASE)
_DOTS = re.compile(r"(?<=[/\\])(?:\.|%2e){2}(?=[/\\]|\Z)", re.IGNORECASE)


class _Place(Enum):
    LINK = auto()
    HOST = auto()
    PATH = auto()
    QUERY = auto()
    """And the user info: all that has a meaning in a URL is encoded."""


class UriTemplate:
    def __init__(self, template: Template) -> None:
        """Raises `ValueError` if no values could make it a URL."""
        self.template = template
        self._places: list[_Place] = []
        self._marks: list[str | None] = []
        self._written_origin: str | None = None
        """The address up to the end of its host, if no reference has a say in that."""
        self._link_follows_host = False
        before, has_open_host = "", False
        for index, slot in enumerate(template.slots):
            before += template.literals[index]
            place = _place_of(before, template.literals[index + 1], slot.is_variable)
            if place is _Place.LINK and before and not (slot.is_variable or has_open_host):
                self._written_origin, self._link_follows_host = before, True
            elif place in (_Place.LINK, _Place.HOST) and not slot.is_variable:
                has_open_host = True
            how = "=" if place in (_Place.LINK, _Place.HOST) else "%"
            mark = f"{_MARK}{how}{slot.name}{_MARK}" if slot.is_variable else None
            self._places.append(place)
            self._marks.append(mark)
            is_rest = place is _Place.LINK and not slot.is_variable
            before += mark or (("/x" if before else "http://x/x") if is_rest else "0")
        before += template.literals[-1]
        if not (has_open_host or self._link_follows_host) and (found := _AUTHORITY.match(before)):
            self._written_origin = found[0]
        if not before.startswith(_MARK):
            Url(_MARKED.sub("0", before) if "://" in before else template.text)
        self._written_dots = len(_DOTS.findall(before.partition("?")[0]))

    def origin(self, variables: Values) -> str | None:
        """The origin that the config spells out, if it does."""
        written = self._written_origin
        return None if written is None else Url(revealed(written, variables)).origin

    def fill(self, values: Values) -> str:
        """Raises `Failure` for a value that would lead the request somewhere else."""
        slots = zip(self.template.slots, self._places, self._marks, strict=True)
        address = self.template.join(
            [mark or self._encoded(values[slot.name], place) for slot, place, mark in slots]
        )
        path = address.partition("?")[0]
        if (".." in path or "%" in path) and len(_DOTS.findall(path)) > self._written_dots:
            raise Failure("a value would form a .. segment in the path")
        return address

    def _encoded(self, value: str, place: _Place) -> str:
        if place is _Place.PATH:
            if "." in value and "." in value.split("/"):
                raise Failure("a value would form a . segment in the path")
            return percent_encoded(value, "/")
        if place is _Place.QUERY:
            return percent_encoded(value)
        if place is _Place.HOST:
            if not re.fullmatch(r"[\w.:\[\]-]+", value):
                raise Failure(f"{value[:80]!r} cannot be part of a host")
            return value
        link = as_link(value)
        if self._link_follows_host and link[:1] not in ("/", "?", "#", ""):
            raise Failure("a value that follows the host must begin with /, or it changes the host")
        return link

    def as_given(self, values: Values) -> str:
        """With the values neither encoded nor checked, and the variables by name."""
        return self.template.join(
            [str(slot) if slot.is_variable else values[slot.name] for slot in self.template.slots]
        )


def _place_of(before: str, after: str, is_variable: bool) -> _Place:
    if not before:
        return _Place.LINK
    if "?" in before or "#" in before:
        return _Place.QUERY
    if not _AUTHORITY.fullmatch(before):
        return _Place.PATH
    if re.match(r"[^/?#]*@", after) or (is_variable and after == ":"):
        return _Place.QUERY
    is_inside = before[-1] in "/.:-@" or re.match(r"[\w.:-]+/", after)
    return _Place.HOST if is_inside else _Place.LINK


def as_link(text: str) -> str:
    """A downloaded link, less what a browser ignores, so that it is checked as it will be read."""
    text = re.sub(r"[\t\r\n]", "", text).strip("".join(map(chr, range(0x21))))
    return re.sub(rf"[{_MARK}\ud800-\udfff]", lambda char: percent_encoded(char[0]), text)


def revealed(address: str, variables: Values) -> str:
    if _MARK not in address:
        return address
    return _MARKED.sub(
        lambda mark: variables[mark[2]] if mark[1] == "=" else percent_encoded(variables[mark[2]]),
        address,
    )


def shown(address: str) -> str:
    return mask_text(_MARKED.sub(r"${\2}", address))


def has_variable(address: str) -> bool:
    return _MARK in address


def followed(address: str, link: str) -> str:
    """Where a link leads from an address. It stays relative if a variable holds the host."""
    from urllib.parse import urljoin

    link = as_link(link).partition("#")[0]
    with suppress(ValueError):  # The download will say what is wrong with it.
        return urljoin(address, link)
    return link


def with_variables_of(first: str, address: str) -> str:
    """Servers leave the API key out of their links, so its parameter is put back."""
    origins = [_AUTHORITY.match(either) for either in (first, address)]
    if not first.startswith(_MARK) and len({found and found[0].lower() for found in origins}) > 1:
        return address
    names = {pair.partition("=")[0] for pair in address.partition("?")[2].split("&")}
    for pair in first.partition("#")[0].partition("?")[2].split("&"):
        if _MARK in pair and pair.partition("=")[0] not in names:
            address += ("&" if "?" in address else "?") + pair
    return address
