"""Frees the leases of streams that would keep other callers waiting.

The caller of a stream decides when it is read, and may leave it open for ever. Its body is still
stored if it does end.
"""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from fetchonce.store.forks import ForkSafeLock, at_fork

if TYPE_CHECKING:
    from fetchonce.core.store import Lease
    from fetchonce.integrations.bridge.body import Body

PATIENCE_SECONDS = 2.0
_ROUND_SECONDS = 0.1


@dataclass
class _Watch:
    lease: Lease
    may_be_endless: bool
    received: int
    deadline: float


_lock = ForkSafeLock()
_watches: WeakKeyDictionary[Body, _Watch] = WeakKeyDictionary()
_threads: list[threading.Thread] = []


def watch(body: Body, lease: Lease, *, may_be_endless: bool) -> None:
    """Release the lease once the body has stood still, or if it may be endless, in any case."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    with _lock:
        _watches[body] = _Watch(lease, may_be_endless, body.received, deadline)
        if not _threads:
            _threads.append(threading.Thread(target=_patrol, name="fetchonce-leases", daemon=True))
            _threads[0].start()


def _patrol() -> None:
    while True:
        time.sleep(_ROUND_SECONDS)
        for lease in _take_overdue():
            lease.release()
        with _lock:
            if not _watches:
                _threads.clear()
                return


def _take_overdue() -> list[Lease]:
    now, overdue = time.monotonic(), []
    with _lock:
        for body, watched in list(_watches.items()):
            if body.received > watched.received and not watched.may_be_endless:
                watched.received, watched.deadline = body.received, now + PATIENCE_SECONDS
            elif now > watched.deadline:
                overdue.append(_watches.pop(body).lease)
    return overdue


def _forget_parent() -> None:
    _watches.clear()
    _threads.clear()


at_fork(child=_forget_parent)
