"""`rm` and `gc`: removing entries at the user's word."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, NamedTuple

from fetchonce.client.inspection.progress import Progress, batches
from fetchonce.client.inspection.selection import checked, is_response
from fetchonce.core.units import FOREVER, parse_duration, parse_size
from fetchonce.store.retention import UNUSED_SECONDS

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from fetchonce.client.inspection.selection import Selection
    from fetchonce.core.catalog import Catalog, Removable


class Collected(NamedTuple):
    """What `gc` did, or in a dry run, would do."""

    checked: int
    """The entries and earlier versions whose checksums were verified."""
    damaged: int
    """Those of them that failed, and were removed."""
    removed: int
    """The sound entries that were removed."""
    size_before: int
    size_after: int
    """In a dry run, an estimate."""
    max_size: int


def remove(catalog: Catalog, selection: Selection) -> int:
    removed = 0
    with Progress() as progress:
        matches = progress.over(selection.all_rows(catalog), "removing")
        for rows in batches(matches, lambda row: row.stored_size):
            catalog.remove([row.key for row in rows if not is_response(row)])
            removed += catalog.remove([row.key for row in rows if is_response(row)])
    catalog.compact()
    return removed


def collect(catalog: Catalog, max_size: object, older_than: object, dry_run: bool) -> Collected:
    limit = checked("max_size", max_size, parse_size) or catalog.max_size()
    max_age = checked("older_than", older_than, parse_duration)
    size_before, entries = catalog.size(), catalog.totals().entries
    sweep = _Sweep(catalog, FOREVER if max_age is None else max_age, dry_run)
    checked_count = damaged = 0
    with Progress() as progress:
        verdicts = catalog.verify(repair=not dry_run)
        for is_sound in progress.over(verdicts, "verifying", lambda done: done / (entries or 1)):
            checked_count += 1
            damaged += not is_sound
        sweep.remove(filter(sweep.is_garbage, progress.over(sweep.candidates(), "collecting")))
        if sweep.size() > limit:
            sweep.shrink(progress.over(sweep.candidates(), "shrinking"), limit)
    if not dry_run:
        catalog.compact()
    return Collected(checked_count, damaged, sweep.removed, size_before, sweep.size(), limit)


class _Sweep:
    def __init__(self, catalog: Catalog, max_age: float, dry_run: bool) -> None:
        self._catalog, self._max_age, self._dry_run = catalog, max_age, dry_run
        self._now = time.time()
        self._spared_bytes = 0.0
        self.removed = 0

    def candidates(self) -> Iterator[Removable]:
        return self._catalog.removable(self._now)

    def is_garbage(self, entry: Removable) -> bool:
        age = self._now - entry.fetched_at
        is_forgotten = age >= entry.keep and self._now - entry.used_at >= UNUSED_SECONDS
        return is_forgotten or age >= self._max_age

    def size(self) -> int:
        return max(0, round(self._catalog.size() - self._spared_bytes))

    def remove(self, entries: Iterable[Removable]) -> None:
        for batch in batches(entries, lambda entry: entry.weight):
            if self._dry_run:
                self.removed += len(batch)
                self._spared_bytes += sum(entry.weight for entry in batch)
            else:
                self.removed += self._catalog.remove([entry.key for entry in batch])

    def shrink(self, candidates: Iterator[Removable], limit: int) -> None:
        left = (entry for entry in candidates if not self.is_garbage(entry))
        # Weights are estimates, so measure again after taking what should have been enough.
        while (excess := self.size() - limit) > 0 and (first := next(left, None)):
            self.remove(_enough(first, left, excess))


def _enough(first: Removable, rest: Iterator[Removable], excess: float) -> Iterator[Removable]:
    entry: Removable | None = first
    while entry is not None:
        yield entry
        excess -= entry.weight
        entry = next(rest, None) if excess > 0 else None
