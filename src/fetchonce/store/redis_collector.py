"""Garbage collection of the Redis store. Redis's own eviction would take a cluster's queue too."""

from __future__ import annotations

import re
import time
from typing import TYPE_CHECKING

from fetchonce import log
from fetchonce.core.errors import StoreError
from fetchonce.core.units import FOREVER, HOUR, MINUTE
from fetchonce.store import redis_scripts as scripts
from fetchonce.store.redis_layout import META
from fetchonce.store.redis_link import Unreachable
from fetchonce.store.retention import eviction_target, eviction_warning

if TYPE_CHECKING:
    from fetchonce.store.redis_link import RedisLink

DEFAULT_MAX_BYTES = 2**30
_STEP_SECONDS = 0.1


def memory_settings(link: RedisLink) -> tuple[int, str]:
    """Redis's `maxmemory`, 0 if it has none, and its `maxmemory-policy`."""
    try:
        fields = dict(re.findall(r"(\w+):(\S+)", link.call("INFO", "memory").decode()))
    except Unreachable:
        raise
    except StoreError:  # An account may be barred from `INFO`.
        fields = {}
    return int(fields.get("maxmemory", 0)), fields.get("maxmemory_policy", "noeviction")


class RedisCollector:
    def __init__(self, link: RedisLink) -> None:
        self._link = link
        self._has_warned = False
        self._due_at = 0.0
        self._sweep_at = 0.0
        self._sweep_place = 0
        self._default_max_bytes = DEFAULT_MAX_BYTES
        self.asked_max_bytes = 0
        """What this process set. It still holds here if Redis restarts without its data."""
        self.max_bytes = DEFAULT_MAX_BYTES
        self.ceiling = FOREVER
        """What the cache never passes, whatever `max_size` is and however much is "forever"."""

    def is_due(self, now: float) -> bool:
        return now >= self._due_at

    def read_limits(self) -> int:
        """Bring `max_bytes` and `ceiling` up to date. Gives the cache's size."""
        max_memory, _ = memory_settings(self._link)
        self._default_max_bytes = max_memory // 2 or DEFAULT_MAX_BYTES
        self.ceiling = max_memory * 0.75 or FOREVER
        size, max_size = self._link.call("HMGET", META, "size", "max_size")
        self.note_max_size(max_size)
        return int(size or 0)

    def note_max_size(self, remembered: bytes | None) -> None:
        wanted = int(remembered or self.asked_max_bytes or self._default_max_bytes)
        # Under the ceiling, so that eviction makes room before a save is refused.
        self.max_bytes = int(min(wanted, self.ceiling * 0.9))

    def step(self, now: float) -> None:
        """Collect for a moment. What is left over makes the next step due at once."""
        deadline = time.monotonic() + _STEP_SECONDS
        size = self.read_limits()
        is_done = now < self._sweep_at or self._sweep(now, deadline)
        if size > self.max_bytes:
            is_done = self._evict(now, deadline + _STEP_SECONDS) and is_done
        self._due_at = now + MINUTE if is_done else now

    def _sweep(self, now: float, deadline: float) -> bool:
        while (place := self._link.run(scripts.SWEEP, now, self._sweep_place)) is not None:
            self._sweep_place = place
            if time.monotonic() > deadline:
                return False
        self._sweep_place, self._sweep_at = 0, now + HOUR
        return True

    def _evict(self, now: float, deadline: float) -> bool:
        """Shrink to under `max_bytes`: expired entries first, then the least recently used."""
        target = eviction_target(self.max_bytes)
        while True:
            size, removed, live = self._link.run(scripts.EVICT, now, target)
            is_stuck = size > self.max_bytes and not removed
            if (is_stuck or live) and not self._has_warned:
                self._has_warned = True
                location = self._link.address.shown
                log.warn(eviction_warning(location, self.max_bytes, is_stuck=is_stuck))
            if size <= target or not removed or time.monotonic() > deadline:
                return is_stuck or size <= self.max_bytes
