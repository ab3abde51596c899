"""A worker's cache, whose turns are always taken in the cluster's Redis."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fetchonce.core.errors import StoreError
from fetchonce.store import redis_turns

if TYPE_CHECKING:
    from fetchonce.core.store import Store
    from fetchonce.store.redis_link import RedisLink

_RETRY_SECONDS = 0.25


class SharedTurnsStore:
    """A `Store`. What is not defined here is the cache's own."""

    remote = True

    def __init__(self, cache: Store, link: RedisLink) -> None:
        self._cache = cache
        self._link = link

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cache, name)

    def take_turn(self, host: str, interval: float) -> tuple[bool, float]:
        try:
            return redis_turns.take_turn(self._link, host, interval)
        except StoreError:
            # If each worker paced itself meanwhile, the host would get many times its rate.
            return False, _RETRY_SECONDS

    def hold_off(self, host: str, seconds: float) -> None:
        redis_turns.hold_off(self._link, host, seconds)

    def held_off(self, host: str) -> float:
        return redis_turns.held_off(self._link, host)

    def set_max_size(self, max_bytes: int) -> None:
        """A job has no say in the size of a cache on the worker's own disk."""
        if self._cache.location == self._link.address.shown:
            self._cache.set_max_size(max_bytes)

    def close(self) -> None:
        """Other units still use the cache. It is closed when the process ends."""
