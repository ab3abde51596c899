"""From the rows of a list to the sites that are crawled: repeats, shared hosts and portals."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fetchonce.core.secrets import mask_text
from fetchonce.words.addresses import folder_of, parse_address, place_of, site_host
from fetchonce.words.outcomes import BAD_ROW, SKIPPED

if TYPE_CHECKING:
    from fetchonce.client.work import Json
    from fetchonce.core.urls import Url
    from fetchonce.words.listing import Row

_WHOLE_NUMBER = re.compile(r"(-?[0-9]{1,18})(?:[.,]0+)?")


@dataclass(frozen=True, slots=True)
class Site:
    """One crawl, and one unit of work."""

    url: str
    host: str
    place: str | None = None
    """On a portal, the path that it is confined to."""

    @property
    def unit(self) -> Json:
        return {"url": self.url, "place": self.place}

    @property
    def name(self) -> str:
        return f"{self.url} {self.place}"


@dataclass(slots=True)
class Listed:
    """A checked row. It has a site, or else an outcome."""

    where: str
    website: str
    id: int | None = None
    company_id: int | str | None = None
    site: Site | None = None
    outcome: str = ""
    remark: str = ""
    """What the user is told about the row."""


def plan_sites(rows: list[Row], *, first_row_wins: bool) -> list[Listed]:
    listed = [
        Listed(row.where, mask_text(row.website).encode(errors="replace").decode()) for row in rows
    ]
    taken: dict[int, Listed] = {}
    last_id = max(filter(None, (_number(row.id) for row in rows)), default=0)
    by_host: dict[str, list[tuple[Listed, Url, object]]] = defaultdict(list)
    for row, entry in zip(rows, listed, strict=True):
        try:
            if row.problem:
                raise ValueError(row.problem)
            if row.id is None:
                last_id += 1
            _identify(entry, row, last_id, taken)
            url, was_mended = parse_address(row.website)
        except ValueError as error:
            entry.outcome, entry.remark = BAD_ROW, str(error)
            continue
        if was_mended:
            entry.remark = f"read as {mask_text(url.href)}"
        # Where a list names no companies, each place on a host is taken for one.
        owner = entry.company_id if row.company_id else entry.id if row.id else (place_of(url),)
        by_host[site_host(url.host)].append((entry, url, owner))
    for host, sharing in by_host.items():
        _share_host(host, sharing, first_row_wins)
    return listed


def _number(cell: str | None) -> int | None:
    found = _WHOLE_NUMBER.fullmatch(cell or "")
    return int(found[1]) if found else None


def _identify(entry: Listed, row: Row, next_id: int, taken: dict[int, Listed]) -> None:
    number = next_id if row.id is None else _number(row.id)
    if number is None:
        raise ValueError(f"its id must be a whole number, not {(row.id or '')[:40]!r}")
    if (other := taken.setdefault(number, entry)) is not entry:
        raise ValueError(f"its id, {number}, is already that of {other.where}")
    company = _number(row.company_id)
    entry.id = number
    named = number if row.company_id is None else row.company_id
    entry.company_id = named if company is None else company


def _share_host(host: str, sharing: list[tuple[Listed, Url, object]], first_row_wins: bool) -> None:
    places_by_owner: dict[object, set[str]] = defaultdict(set)
    for _, url, owner in sharing:
        places_by_owner[owner].add(place_of(url))
    # Companies that all name one place have one site, whatever else they name.
    is_portal = not first_row_wins and not set.intersection(*places_by_owner.values())
    folders = Counter(
        folder for places in places_by_owner.values() for folder in set(map(folder_of, places))
    )
    sites: dict[str | None, Site] = {}
    firsts: dict[object, Listed] = {}
    for entry, url, owner in sharing:
        place = place_of(url) if is_portal else None
        if place and folders[folder_of(place)] == 1:
            place = folder_of(place)
        first = firsts.setdefault(None if first_row_wins else (owner, place), entry)
        if first is entry:
            entry.site = sites.setdefault(place, Site(url.href, host, place or None))
        else:
            entry.outcome, entry.remark = SKIPPED, f"it repeats the site of id {first.id}"
