"""Jars that are given requests at random, as a crawler's sessions are.

Each page meets another jar on every run, so the rules in `cookies` would miss over what is only
chance. For a jar of a pool that has not written, and for what an earlier run stored, they give:

- A cookie does not count if the site hands that very value to every newcomer.
- A page may have been fetched with a visitor id that another jar of the pool holds now. A cookie
  that it hands out stays with that jar. Login forms and claimed cookies miss as ever.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from fetchonce.core.messages import Entry
from fetchonce.core.traits import COOKIE, split_traits
from fetchonce.core.units import FOREVER

if TYPE_CHECKING:
    from fetchonce.core.keys import Query
    from fetchonce.core.steps import Flow

_MAX_CANDIDATES = 1000


class Pool:
    def __init__(self, began_at: float) -> None:
        self.members: set[bytes] = set()
        """The ids of its sessions."""
        self.defaults: set[str] = set()
        """The marks of cookies that every newcomer gets."""
        self.common: set[str] = set()
        """The marks of cookies that look personal, but that any number of jars may hold."""
        self._began_at = began_at
        self._first_given_by: dict[str, str] = {}

    def eases(self, query: Query, entry: Entry) -> bool:
        return entry.fetched_at < self._began_at and not (
            query.mix or entry.flags & Entry.HAS_LOGIN
        )

    def note_defaults(self, query: Query, marks: Iterable[str]) -> Flow[None]:
        """A value that two pages gave to requests without cookies is no visitor's choice."""
        if query.has_credentials or query.mix:
            return
        page, first_given_by = query.request.url.page, self._first_given_by
        for mark in marks:
            if mark not in self.defaults and first_given_by.setdefault(mark, page) != page:
                self.defaults.add(mark)
                yield ("write_note", _default_name(mark), b"1", FOREVER, True)
        if len(first_given_by) > _MAX_CANDIDATES:
            first_given_by.clear()

    def recall_defaults(self, query: Query, entries: list[Entry]) -> Flow[None]:
        """Find out which of the cookies that tell entries from a request are known as such."""
        asked = split_traits(query.traits)
        differing = {trait for entry in entries for trait in split_traits(entry.traits) ^ asked}
        for kind, mark, _ in differing:
            is_unknown = kind == COOKIE and mark not in self.defaults
            if is_unknown and (yield ("read_note", _default_name(mark))):
                self.defaults.add(mark)


def _default_name(mark: str) -> bytes:
    return b"default cookie " + mark.encode()
