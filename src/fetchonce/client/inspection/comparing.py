"""`diff`: a stored body against the one before it."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple

from fetchonce.client.inspection.matching import hunks
from fetchonce.client.inspection.outline import is_text, outliner
from fetchonce.client.inspection.stored import hops, text_of
from fetchonce.core.errors import UsageError
from fetchonce.core.messages import REDIRECTS, Entry
from fetchonce.core.units import format_size

if TYPE_CHECKING:
    from fetchonce.core.catalog import Catalog
    from fetchonce.core.options import Options

_MAX_BYTES = 32 * 2**20
"""Laid out in lines and matched, two bodies take about twenty times the room of one."""


class Diff(NamedTuple):
    """As text, a unified diff. It is empty if nothing changed."""

    url: str
    changed: bool
    """False if the body has been the same on every fetch."""
    previous_fetched_at: datetime | None
    fetched_at: datetime
    lines: list[str]
    """The hunks, or one sentence where there is no text to compare. They are the web's text."""

    def __str__(self) -> str:
        if self.previous_fetched_at is None:
            return ""
        versions = (("---", self.previous_fetched_at), ("+++", self.fetched_at))
        heads = [f"{sign} {self.url}\t{at:%Y-%m-%d %H:%M:%S} UTC" for sign, at in versions]
        return "\n".join(heads + self.lines)


def compare_versions(
    catalog: Catalog, url: str, variant: int, context: int, options: Options
) -> Diff:
    if not isinstance(context, int) or context < 0:
        raise UsageError(f"context cannot be {context!r}: give a number of lines, 0 or more")
    for stored in hops(catalog, url, variant, options):
        old = catalog.previous(stored.entry.key)
        # A page that has turned into a redirect is itself the change.
        if (old is not None and old.status not in REDIRECTS) or not options.follow_redirects:
            break
    if old is None or old.body() == stored.content:
        return Diff(stored.url, False, None, stored.fetched_at, [])
    lines = _changes(old, stored.entry, context)
    if old.status != stored.status_code:
        lines.insert(0, f"The status changed from {old.status} to {stored.status_code}.")
    before = datetime.fromtimestamp(old.fetched_at, UTC)
    return Diff(stored.url, True, before, stored.fetched_at, lines)


def _changes(old: Entry, new: Entry, context: int) -> list[str]:
    if (old.flags | new.flags) & Entry.RECEIPT:
        return ["The downloaded file changed. It was too large to store, so it cannot be compared."]
    sizes = f"{old.size:,} bytes, then {new.size:,}"
    if max(old.size, new.size) > _MAX_BYTES:
        return [f"The bodies differ, and only {format_size(_MAX_BYTES)} can be compared: {sizes}."]
    texts = text_of(old), text_of(new)
    if not all(map(is_text, texts)):
        return [f"The bodies differ, and are not text: {sizes}."]
    outline = outliner(new.headers.get("content-type") or "", texts[1] or texts[0])
    lines = list(hunks(outline(texts[0]), outline(texts[1]), context))
    return lines or ["The bodies differ only in white space or in their encoding."]
