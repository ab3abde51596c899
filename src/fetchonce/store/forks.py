"""Keeping locks and connections sound across `fork`."""

from __future__ import annotations

import os
from collections.abc import Callable
from threading import RLock

Hook = Callable[[], object]


def at_fork(
    *, before: Hook | None = None, parent: Hook | None = None, child: Hook | None = None
) -> None:
    """Register hooks for the life of the process, on systems that can fork."""
    if hasattr(os, "register_at_fork"):
        hooks = {"before": before, "after_in_parent": parent, "after_in_child": child}
        os.register_at_fork(**{when: hook for when, hook in hooks.items() if hook})


class ForkSafeLock:
    """A lock for a module's own state. A child never inherits it from a thread that it lacks."""

    def __init__(self) -> None:
        self._lock = RLock()
        at_fork(child=self._renew)

    def _renew(self) -> None:
        self._lock = RLock()

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()
