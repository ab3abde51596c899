"""A worker's cache, whose turns are always taken in the cluster's Redis."""

from __future__ import annotations

import time
from threading import Lock
from typing import TYPE_CHECKING, Any

from fetchonce.core.errors import StoreError
from fetchonce.store import redis_turns

if TYPE_CHECKING:
    from fetchonce.core.store import Store
    from fetchonce.store.redis_link import RedisLink

_RETRY_SECONDS = 0.25
_MAX_STAGGER_SECONDS = 2.0
_MAX_HOSTS = 10_000


class SharedTurnsStore:
    """A `Store`. What is not defined here is the cache's own."""

    remote = True

    def __init__(self, cache: Store, link: RedisLink) -> None:
        self._cache = cache
        self._link = link
        self._last_retry: dict[str, float] = {}
        self._lock = Lock()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cache, name)

    def take_turn(self, host: str, interval: float) -> tuple[bool, float]:
        try:
            is_granted, wait = redis_turns.take_turn(self._link, host, interval)
        except StoreError:
            # If each worker paced itself meanwhile, the host would get many times its rate.
            return False, _RETRY_SECONDS
        return is_granted, wait if is_granted else self._staggered(host, interval, wait)

    def _staggered(self, host: str, interval: float, wait: float) -> float:
        """Those who were refused come back one at a time, and not all for the next turn."""
        now = time.monotonic()
        with self._lock:
            if len(self._last_retry) > _MAX_HOSTS:
                self._last_retry.clear()
            in_line = self._last_retry.get(host, 0.0) + interval - now
            wait = min(max(wait, in_line), wait + _MAX_STAGGER_SECONDS)
            self._last_retry[host] = now + wait
        return wait

    def hold_off(self, host: str, seconds: float) -> None:
        redis_turns.hold_off(self._link, host, seconds)

    def held_off(self, host: str) -> float:
        return redis_turns.held_off(self._link, host)

    def set_max_size(self, max_bytes: int) -> None:
        """A job has no say in the size of a cache on the worker's own disk."""

    def close(self) -> None:
        """Other units still use the cache. It is closed when the process ends."""
