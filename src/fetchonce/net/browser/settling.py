"""When a page has settled. It is told what happens and the time, and does no waiting itself."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

PATIENCE_SECONDS = 2.5
"""How long timers and polling may go on without adding text."""
_BLANK_SECONDS = 4.5
"""How long they may take to give a blank page its first text."""
# It is polling once so many answers, of one path or of paths with other numbers, added no text.
_POLLING_REPEATS, _NUMBERED_REPEATS = 3, 10
# The browser never reports the end of a response that goes unread, or goes to a worker.
_UNREPORTED_SECONDS = 1.0


@dataclass(frozen=True)
class Report:
    """What a page says of itself, over all its frames."""

    is_parsing: bool
    is_still: bool
    next_timer: float | None
    """Seconds until the first timer is due."""
    text_length: int
    has_match: bool
    is_blank: bool


@dataclass
class _Awaited:
    address: str
    until: float
    is_poll: bool


class Activity:
    def __init__(self, now: float, request_seconds: float) -> None:
        """A request that is silent for `request_seconds` is taken for a long poll."""
        self._request_seconds = request_seconds
        self._progress_at = self._loaded_at = now
        self._longest_text = 0
        self._has_grown = False
        self._answered: Counter[str] = Counter()
        self._fruitless: Counter[str] = Counter()
        """The answers since the text last grew, by address and by its pattern."""
        self._awaited: dict[str, _Awaited] = {}

    @property
    def is_idle(self) -> bool:
        return not self._awaited and max(self._answered.values(), default=0) < _POLLING_REPEATS

    def began(self, request: str, url: str, now: float) -> None:
        address = url.partition("?")[0]
        is_poll = (
            self._fruitless[address] >= _POLLING_REPEATS
            or self._fruitless[_pattern(address)] >= _NUMBERED_REPEATS
        )
        self._awaited[request] = _Awaited(address, now + self._request_seconds, is_poll)

    def answered(self, request: str, now: float) -> None:
        if request in self._awaited:
            self._awaited[request].until = now + _UNREPORTED_SECONDS

    def ended(self, request: str, now: float) -> None:
        if awaited := self._awaited.pop(request, None):
            self._answered[awaited.address] += 1
            self._fruitless.update([awaited.address, _pattern(awaited.address)])
            if self._answered[awaited.address] == 1 and not awaited.is_poll:
                self._progress_at = now

    def loaded(self, now: float) -> None:
        self._progress_at = self._loaded_at = now

    def pause(self, report: Report, now: float) -> float | None:
        """How long nothing is expected of the page, or None if it has settled."""
        # A clock or a carousel changes the text for ever, but soon stops making it longer.
        if report.text_length > self._longest_text:
            self._has_grown = self._longest_text > 0
            self._longest_text, self._progress_at = report.text_length, now
            self._fruitless.clear()
        patience = self._progress_at + PATIENCE_SECONDS - now
        if report.is_blank and not self._has_grown:
            patience = max(patience, self._loaded_at + _BLANK_SECONDS - now)
        pauses = [
            patience if awaited.is_poll else awaited.until - now
            for awaited in self._awaited.values()
        ]
        pauses = [pause for pause in pauses if pause > 0]
        if not report.is_still and patience > 0:
            pauses.append(0.0)
        if report.next_timer is not None and max(report.next_timer, 0) < patience:
            pauses.append(max(report.next_timer, 0))
        if report.is_parsing or not report.has_match:
            pauses.append(PATIENCE_SECONDS)
        return min(pauses, default=None)


def _pattern(address: str) -> str:
    return "like " + re.sub(r"\d+", "0", address)
