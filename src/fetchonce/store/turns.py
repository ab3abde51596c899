"""Even spacing of requests to a host: GCRA with a burst of one."""

from __future__ import annotations

import time

from fetchonce.core.store import RESERVATION_SECONDS
from fetchonce.store.forks import ForkSafeLock

COLD_START_SECONDS = 0.025
"""A request after a pause arrives late, over a new connection, and would crowd the next ones."""


def next_turn(last: float | None, interval: float, now: float) -> tuple[bool, float, float]:
    """Whether the turn after `last` is near enough to grant, its time, and the next `last`."""
    leeway = 2 * RESERVATION_SECONDS
    if last is None or not last - leeway <= now <= last + interval + leeway:
        return True, now, now + COLD_START_SECONDS  # A pause, or the clock was set back.
    turn = max(now, last + interval)
    return turn - now <= RESERVATION_SECONDS, turn, turn


class LocalTurns:
    """Pacing within this process, for when a store cannot do it."""

    _MAX_HOSTS = 10_000

    def __init__(self) -> None:
        self._last: dict[str, float] = {}
        self._held_until: dict[str, float] = {}
        self._lock = ForkSafeLock()

    def take_turn(self, host: str, interval: float) -> tuple[bool, float]:
        with self._lock:
            now = time.monotonic()
            is_granted, turn, last = next_turn(self._last.get(host), interval, now)
            if is_granted:
                self._remember(self._last, host, last)
            return is_granted, turn - now

    def hold_off(self, host: str, seconds: float) -> None:
        with self._lock:
            seconds = max(seconds, self.held_off(host))
            self._remember(self._held_until, host, time.monotonic() + seconds)

    def held_off(self, host: str) -> float:
        return max(0.0, self._held_until.get(host, 0.0) - time.monotonic())

    def _remember(self, times: dict[str, float], host: str, moment: float) -> None:
        times.pop(host, None)
        times[host] = moment
        if len(times) > self._MAX_HOSTS:
            del times[next(iter(times))]


LOCAL_TURNS = LocalTurns()
