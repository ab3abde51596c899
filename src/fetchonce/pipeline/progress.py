"""A run as a terminal shows it."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING

from fetchonce.core.units import format_duration
from fetchonce.core.wording import counted
from fetchonce.terminal import StatusLine, printable

if TYPE_CHECKING:
    from fetchonce.pipeline.summary import ItemSummary

_MAX_FAILURES_SHOWN = 10


class Progress:
    """A status line for the current item. If `verbose`, each item and failure gets a line."""

    def __init__(self, *, enabled: bool, verbose: bool = False) -> None:
        self._line = StatusLine(enabled=enabled)
        self._verbose = verbose
        self._failures = 0

    def begin(self, number: str, item: ItemSummary) -> None:
        self._number, self._item = number, item
        self._began_at = time.monotonic()

    def update(self, done: int, total: int, workers: int | None) -> None:
        """`done` and `total` count combinations, each of which may have many pages."""
        if not self._line.is_due:
            return
        item = self._item
        facts = [f"{done:,} of {total:,}"] if total > 1 else []
        if item.total > done:
            facts.append(counted(item.total, "page"))
        if item.failed:
            facts.append(f"{item.failed:,} failed")
        if (seconds := self._seconds_left(done, total)) is not None:
            facts.append(f"ETA {format_duration(seconds)}")
        if workers is not None:
            facts.append(counted(workers, "worker"))
        self._line.draw(f"[{self._number}] {', '.join(facts) or 'waiting'}: {item.uri}")

    def _seconds_left(self, done: int, total: int) -> float | None:
        # Existing files take no time, so only downloads tell how long the rest will take.
        item = self._item
        timed = item.total - item.existing or item.total
        if not (done and timed):
            return None
        return (time.monotonic() - self._began_at) / timed * (total - done) * item.total / done

    def failure(self, uri: str, cause: str) -> None:
        self._failures += 1
        if self._failures <= _MAX_FAILURES_SHOWN:
            self._print(f"failed: {uri}: {cause}")

    def end(self) -> None:
        self._print(f"[{self._number}] {self._item}: {self._item.uri}")

    def _print(self, text: str) -> None:
        if self._verbose:
            self._line.clear()
            print(printable(text), file=sys.stderr)

    def close(self) -> None:
        self._line.clear()
