"""The threads that refresh an entry while its stale copy is served."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING
from weakref import WeakSet

from fetchonce import log
from fetchonce.client.driver import Sender, run
from fetchonce.store.forks import ForkSafeLock, at_fork

if TYPE_CHECKING:
    from fetchonce.client.gateway import Gateway
    from fetchonce.core.steps import Background

_THREADS = 4
_MAX_WAITING = 1000
"""Past this, a stale copy is served without a refresh, and a later use asks again."""

_lock = ForkSafeLock()
_pools: list[ThreadPoolExecutor] = []
_gateways: WeakSet[Gateway] = WeakSet()


def refresh_in_thread(step: Background, gateway: Gateway, sender: Sender) -> None:
    """Start a refresh. The program waits for it before it exits."""
    # A pool takes no work once the interpreter is shutting down.
    with _lock, suppress(RuntimeError):
        if step.key not in gateway.refreshing and len(gateway.refreshing) < _MAX_WAITING:
            if not _pools:
                _pools.append(ThreadPoolExecutor(_THREADS, "fetchonce-refresh"))
            _gateways.add(gateway)
            gateway.refreshing[step.key] = _pools[0].submit(_refresh, step, gateway, sender)


@contextmanager
def quiet_refresh() -> Iterator[None]:
    """Around a refresh in the background. Nobody is waiting for it, and the stale copy stays."""
    try:
        yield
    except Exception as error:
        log.debug(f"a refresh in the background failed: {type(error).__name__}")


def _refresh(step: Background, gateway: Gateway, sender: Sender) -> None:
    try:
        with quiet_refresh():
            run(step.flow, gateway, sender)
    finally:
        with _lock:
            del gateway.refreshing[step.key]


def _forget_parent() -> None:
    _pools.clear()
    for gateway in _gateways:
        gateway.refreshing.clear()


at_fork(child=_forget_parent)
