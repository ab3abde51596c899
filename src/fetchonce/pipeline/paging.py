"""One combination's way through its pages. Without paging of unknown length, it has one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from xxhash import xxh3_64_intdigest

from fetchonce.pipeline.addresses import followed, with_variables_of
from fetchonce.pipeline.config import CURSOR, PAGE

if TYPE_CHECKING:
    from collections.abc import Sequence

    from fetchonce.pipeline.config import Item
    from fetchonce.pipeline.names import Name
    from fetchonce.pipeline.reading import Reading


class Walk:
    address = ""
    name: Name
    link: str | None = None
    """Where the page before said that this one is."""
    is_crowded = False
    """Whether another combination has the name of its first page, and so of the later ones."""
    is_adrift = False
    """Whether it has lost the links, so that it can read files but download none."""
    pages = 0
    _seen: set[int] | None = None

    def __init__(self, position: int, values: dict[str, str]) -> None:
        self.position = position
        self.values = values
        self.rows: list[list[list[Sequence[str | None]]]] = []
        """What each page has for the collections."""

    def turn_page(self, item: Item, reading: Reading) -> bool:
        """Move on to the page after the one that said this. False if there is none."""
        paging = item.paging
        self.pages += 1
        if reading.get("is_last") or self.pages == paging.count:
            return False
        if self._seen is None:
            self._seen = {_hash(self.address)}
        if paging.next:
            if not (link := reading.get("next")):
                return False
            sign = self.link = with_variables_of(item.uri.fill(self.values), link)
        elif paging.cursor:
            if not (sign := reading.get("cursor", "")):
                return False
            self.values = self.values | {CURSOR: sign}
        else:
            sign = reading["fingerprint"]
        if _hash(sign) in self._seen:
            return False
        self._seen.add(_hash(sign))
        self.values = self.values | {PAGE: str(paging.start + self.pages * paging.step)}
        return True

    def resolved(self, reading: Reading, redirects: Sequence[str] = ()) -> Reading:
        """The reading with its next link as an address."""
        if link := reading.get("next"):
            base = self.address
            for location in redirects:
                base = followed(base, location)
            reading["next"] = followed(base, link)
        return reading


def _hash(text: str) -> int:
    return xxh3_64_intdigest(text.encode(errors="surrogatepass"))
