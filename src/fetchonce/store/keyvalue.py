"""A store over any backend that can only get, set and delete.

Such a backend has no transactions, so nothing that makes an answer right depends on one. A write
to a URL is a mark of its own, which each load compares with the entry. Leases and turns stay
within the process. Between processes, a race can drop a variant from its family's list, which
costs a miss, or let two of them each believe that it wrote a note first.
"""

from __future__ import annotations

import math
import struct
import time
from typing import TYPE_CHECKING, Protocol

from fetchonce.core.store import FAMILY_BYTES, KEY_BYTES, MAX_VARIANTS, RESOURCE_BYTES
from fetchonce.core.units import FOREVER
from fetchonce.store.forks import ForkSafeLock, at_fork
from fetchonce.store.record import DamagedEntry, pack, unpack
from fetchonce.store.retention import UNUSED_SECONDS
from fetchonce.store.turns import LOCAL_TURNS

if TYPE_CHECKING:
    from fetchonce.core.messages import Entry
    from fetchonce.core.store import Lease

# Every value begins with a Unix time.
_TIME = struct.Struct("<d")
_VARIANT_BYTES = KEY_BYTES - FAMILY_BYTES
_PLAIN_VARIANT = bytes(_VARIANT_BYTES)

# Each guards a read and the write that depends on it. Unrelated names seldom share one.
_locks = [ForkSafeLock() for _ in range(16)]
_leases: dict[tuple[str, bytes], object] = {}
at_fork(child=_leases.clear)


class Backend(Protocol):
    """Bytes by name. Names have only `a-z`, `0-9` and `-`.

    Any method may be called from any thread, and raises `StoreError` if it fails.
    """

    def get(self, name: str) -> bytes | None: ...

    def set(self, name: str, value: bytes, seconds: int | None) -> None:
        """The value may be dropped after `seconds`, which is 1 or more. None means never."""

    def delete(self, name: str) -> None:
        """A name that is missing is no failure."""


class _LocalLease:
    __slots__ = ("_holder", "_name")

    def __init__(self, name: tuple[str, bytes]) -> None:
        self._name = name
        self._holder = object()

    def try_take(self) -> bool:
        return _leases.setdefault(self._name, self._holder) is self._holder

    def release(self) -> None:
        if _leases.get(self._name) is self._holder:
            _leases.pop(self._name, None)

    __del__ = release


class KeyValueStore:
    """See `Store` for what each method does. It keeps no earlier versions, and no size limit."""

    def __init__(
        self, backend: Backend, location: str, *, remote: bool = True, grace: float = UNUSED_SECONDS
    ) -> None:
        """An entry is kept for `grace` seconds after it expires, so that it can be revalidated."""
        self.location = location
        self.remote = remote
        self._backend = backend
        self._grace = grace

    def load(self, key: bytes, keep: float) -> Entry | None:
        return next(iter(self._load_family([key])), None)

    def variants(self, key: bytes) -> list[Entry]:
        family = key[:FAMILY_BYTES]
        variants = [_PLAIN_VARIANT, *self._read_family(family)[1]]
        entries = self._load_family([family + variant for variant in variants])
        return sorted(entries, key=lambda entry: -entry.fetched_at)[:MAX_VARIANTS]

    def _load_family(self, keys: list[bytes]) -> list[Entry]:
        found = [(key, value) for key in keys if (value := self._get("entry", key))]
        if not found:
            return []
        written = self._get("written", keys[0][:RESOURCE_BYTES])
        written_at = written[0] if written else -FOREVER
        entries = []
        for key, (asked_at, record) in found:
            try:
                entries.append(unpack(record, key, asked_at <= written_at))
            except DamagedEntry:
                self.delete(key)
                raise
        return entries

    def save(self, entry: Entry, keep: float, previous: Entry | None = None) -> None:
        now, keep = time.time(), keep + self._grace
        asked_at = -FOREVER if entry.expired else min(now, entry.fetched_at - entry.latency)
        self._set("entry", entry.key, asked_at, pack(entry), keep)
        family, variant = entry.key[:FAMILY_BYTES], entry.key[FAMILY_BYTES:]
        if variant != _PLAIN_VARIANT:  # Most entries are that one, and need no list.
            with _lock_of(family):
                until, others = self._read_family(family)
                newest = list(dict.fromkeys([variant, *others]))[:MAX_VARIANTS]
                until = max(now + keep, until)
                self._set("family", family, until, b"".join(newest), until - now)

    def _read_family(self, family: bytes) -> tuple[float, list[bytes]]:
        """When the last of a family's variants may be dropped, and the ends of their keys."""
        until, joined = self._get("family", family) or (0.0, b"")
        starts = range(0, len(joined), _VARIANT_BYTES)
        return until, [joined[start : start + _VARIANT_BYTES] for start in starts]

    def delete(self, key: bytes) -> None:
        self._backend.delete(_name("entry", key))

    def expire(self, key: bytes, now: float) -> None:
        # It must outlast every entry that it expires.
        self._set("written", key[:RESOURCE_BYTES], now, b"", FOREVER)

    def read_note(self, name: bytes) -> bytes | None:
        note = self._get("note", name)
        return note[1] if note and note[0] > time.time() else None

    def write_note(self, name: bytes, value: bytes, keep: float, replace: bool) -> bytes:
        with _lock_of(name):
            standing = None if replace else self.read_note(name)
            if standing is not None:
                return standing
            self._set("note", name, time.time() + keep, value, keep)
            return value

    def try_lease(self, key: bytes) -> Lease | None:
        lease = _LocalLease((self.location, key))
        return lease if lease.try_take() else None

    def take_turn(self, host: str, interval: float) -> tuple[bool, float]:
        return LOCAL_TURNS.take_turn(f"{host} {self.location}", interval)

    def hold_off(self, host: str, seconds: float) -> None:
        LOCAL_TURNS.hold_off(f"{host} {self.location}", seconds)

    def held_off(self, host: str) -> float:
        return LOCAL_TURNS.held_off(f"{host} {self.location}")

    def set_max_size(self, max_bytes: int) -> None:
        """The backend cannot list what it holds, so its size is its own affair."""

    def close(self) -> None:
        """Nothing is ever pending, and the backend is its maker's to close."""

    def _get(self, kind: str, key: bytes) -> tuple[float, bytes] | None:
        value = self._backend.get(_name(kind, key))
        if value is None:
            return None
        if len(value) < _TIME.size:
            self._backend.delete(_name(kind, key))
            raise DamagedEntry("an entry was damaged")
        return _TIME.unpack_from(value)[0], value[_TIME.size :]

    def _set(self, kind: str, key: bytes, moment: float, value: bytes, keep: float) -> None:
        seconds = max(1, math.ceil(keep)) if keep < FOREVER else None
        self._backend.set(_name(kind, key), _TIME.pack(moment) + value, seconds)


def _name(kind: str, key: bytes) -> str:
    return f"{kind}-{key.hex()}"


def _lock_of(name: bytes) -> ForkSafeLock:
    return _locks[hash(name) % len(_locks)]
