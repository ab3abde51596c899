"""Leases as Redis keys that soon expire, unless their holder's process lives to renew them."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from threading import Thread
from weakref import ref

from fetchonce.core.errors import Error
from fetchonce.store.forks import ForkSafeLock, at_fork
from fetchonce.store.redis_layout import LEASE
from fetchonce.store.redis_link import RedisLink, Script

_LEASE_MILLISECONDS = 7000
_RENEW_EVERY = 1.5

_RELEASE = Script("if redis.call('GET', ARGV[1]) == ARGV[2] then redis.call('DEL', ARGV[1]) end")
_RENEW = Script(f"""
for at = 1, #ARGV, 2 do
  if redis.call('GET', ARGV[at]) == ARGV[at + 1] then
    redis.call('PEXPIRE', ARGV[at], {_LEASE_MILLISECONDS})
  end
end
""")

# Threads change this without a lock, since a lease may be released by the garbage collector.
_held: dict[str, ref[RedisLease]] = {}
_lock = ForkSafeLock()
_renewer: Thread | None = None

at_fork(child=_held.clear)


class RedisLease:
    def __init__(self, link: RedisLink, name: str) -> None:
        self.link = link
        self.name = name
        self.token = os.urandom(12).hex()

    def release(self) -> None:
        if _held.pop(self.token, None) is not None:
            with suppress(Error):
                self.link.run(_RELEASE, self.name, self.token)

    # An interrupt can come between taking a lease and arranging for its release.
    __del__ = release


def try_lease(link: RedisLink, key: bytes) -> RedisLease | None:
    global _renewer
    lease = RedisLease(link, LEASE + key.hex())
    if link.call("SET", lease.name, lease.token, "NX", "PX", _LEASE_MILLISECONDS) is None:
        return None
    with _lock:
        _held[lease.token] = ref(lease)
        if _renewer is None or not _renewer.is_alive():
            _renewer = Thread(target=_renew_while_held, name="fetchonce-leases", daemon=True)
            with suppress(RuntimeError):  # Python is exiting.
                _renewer.start()
    return lease


def _renew_while_held() -> None:
    global _renewer
    while True:
        time.sleep(_RENEW_EVERY)
        with _lock:
            if not _held:
                _renewer = None
                return
        for link, names_and_tokens in _held_by_link().items():
            with suppress(Error):
                link.run(_RENEW, *names_and_tokens)


def _held_by_link() -> dict[RedisLink, list[str]]:
    by_link: dict[RedisLink, list[str]] = {}
    for reference in _held.copy().values():
        if (lease := reference()) is not None:
            by_link.setdefault(lease.link, []).extend((lease.name, lease.token))
    return by_link
