"""What looking into a cache needs of a store, beyond what the flow does."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, Protocol

from fetchonce.core.units import FOREVER

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from fetchonce.core.messages import Entry

NEIGHBOURS = 256
"""How many entries of one page are looked through, of the millions that an API may have."""


class Row(NamedTuple):
    """What is known of an entry without reading its body."""

    key: bytes
    method: str
    url: str
    status: int
    flags: int
    fetched_at: float
    size: int
    stored_size: int


class Filter(NamedTuple):
    """What a store can narrow a listing by. It may give more rows than match, but never fewer."""

    statuses: tuple[int, int] = (0, 999)
    fetched: tuple[float, float] = (-FOREVER, FOREVER)
    host_part: str = ""
    url_part: str = ""


class Removable(NamedTuple):
    """An entry that is not kept for ever."""

    key: bytes
    weight: float
    """Its share of `Catalog.size`."""
    fetched_at: float
    used_at: float
    keep: float


class Totals(NamedTuple):
    entries: int
    size: int
    stored_size: int


class Catalog(Protocol):
    """A store's `catalog`. Nothing here counts as a use of an entry, or creates a cache."""

    def rows(self, narrowing: Filter) -> Iterator[Row]:
        """The latest additions first. Entries may be removed while this is read."""

    def under(self, prefix: bytes, limit: int) -> list[Row]:
        """Entries whose keys begin with `prefix`."""

    def entries(self, keys: Sequence[bytes]) -> list[Entry | None]:
        """For each key its entry, or None if that is missing or damaged."""

    def previous(self, key: bytes) -> Entry | None: ...

    def add(self, versions: Sequence[tuple[Entry, Entry | None]]) -> None:
        """Store entries to be kept for ever, each with the version before it if that is given."""

    def remove(self, keys: Sequence[bytes]) -> int:
        """Returns how many there were."""

    def removable(self, now: float) -> Iterator[Removable]:
        """Expired entries first, and then the least recently used."""

    def verify(self, *, repair: bool) -> Iterator[bool]:
        """For each entry and each earlier version, whether it is sound. `repair` drops the rest."""

    def compact(self) -> None:
        """Give back the space of what was removed."""

    def totals(self) -> Totals: ...

    def largest_hosts(self, limit: int) -> list[tuple[str, int, int]]:
        """Host, entries and stored size, for the hosts that take the most room."""

    def count_since(self, moments: Sequence[float]) -> list[int]:
        """For each moment, how many entries were fetched since, to within a minute."""

    def size(self) -> int:
        """The bytes that count against `max_size`."""

    def max_size(self) -> int: ...
