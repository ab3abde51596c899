"""`stats`: sums that the stores keep as they go, so that a large cache answers at once."""

from __future__ import annotations

import time
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from fetchonce.core.units import DAY, HOUR

if TYPE_CHECKING:
    from fetchonce.core.catalog import Catalog

_HOSTS = 10
_AGES = {"under 1 h": HOUR, "1 h to 1 d": DAY, "1 to 7 d": 7 * DAY, "7 to 30 d": 30 * DAY}


class HostStats(NamedTuple):
    host: str
    entries: int
    stored_size: int


class Stats(NamedTuple):
    location: str
    entries: int
    size: int
    """The bodies, before compression."""
    stored_size: int
    """The entries after compression, headers included."""
    total_size: int
    """With indexes and earlier versions: what counts against `max_size`."""
    max_size: int
    hosts: list[HostStats]
    """The ten that take the most room."""
    ages: dict[str, int]
    """Entries by their age, to within a minute."""


def measure(catalog: Catalog, location: str) -> Stats:
    now, totals = time.time(), catalog.totals()
    younger = [0, *catalog.count_since([now - age for age in _AGES.values()]), totals.entries]
    counts = [max(0, more - fewer) for fewer, more in pairwise(younger)]
    return Stats(
        location,
        *totals,
        catalog.size(),
        catalog.max_size(),
        list(map(HostStats._make, catalog.largest_hosts(_HOSTS))),
        dict(zip([*_AGES, "over 30 d"], counts, strict=True)),
    )
