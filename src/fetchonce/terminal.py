"""Writing to a terminal: the web's text made harmless, and progress that leaves no trace."""

from __future__ import annotations

import os
import sys
import time

from fetchonce.core.units import format_duration, format_size

_REDRAW_SECONDS = 0.1
_QUIET_SECONDS = 0.5


def printable(text: str, keep: str = "") -> str:
    """`text` with control characters, other than those in `keep`, written as escapes."""
    if text.isprintable():
        return text
    return "".join(
        char if char.isprintable() or char in keep else ascii(char)[1:-1] for char in text
    )


class StatusLine:
    """A line on standard error that rewrites itself. Quick work and pipes never show it."""

    def __init__(self, *, enabled: bool = True) -> None:
        self._enabled = enabled and sys.stderr is not None and sys.stderr.isatty()
        self._due_at = time.monotonic() + _QUIET_SECONDS
        self._width = 0

    @property
    def is_due(self) -> bool:
        """Whether it is time to `draw` again."""
        return self._enabled and time.monotonic() >= self._due_at

    def draw(self, text: str) -> None:
        self._due_at = time.monotonic() + _REDRAW_SECONDS
        columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        self._write(printable(text)[: columns - 1])

    def clear(self) -> None:
        """Call this before anything else is printed."""
        if self._width:
            self._write("")

    def _make_way(self, record: object) -> bool:
        self.clear()
        return True

    def _write(self, text: str) -> None:
        import logging

        logger = logging.getLogger("fetchonce")  # A warning must start on a line of its own.
        (logger.addFilter if text else logger.removeFilter)(self._make_way)
        sys.stderr.write(f"\r{text:{self._width}}" + ("" if text else "\r"))
        sys.stderr.flush()
        self._width = len(text)


class TransferProgress(StatusLine):
    def __init__(self, name: str, *, enabled: bool) -> None:
        super().__init__(enabled=enabled)
        self._name = name
        self._first: tuple[float, int] | None = None

    def show(self, done: int, total: int | None) -> None:
        self._first = self._first or (time.monotonic(), done)
        if not self.is_due:
            return
        speed = max(done - self._first[1], 0) / max(time.monotonic() - self._first[0], 0.001)
        amount, left = format_size(done), ""
        if total:
            amount = f"{done / total:.0%}, {amount} of {format_size(total)}"
            left = f", {format_duration((total - done) / speed)} left" if speed else ""
        self.draw(f"{self._name[:24]}: {amount}, {format_size(speed)}/s{left}")
