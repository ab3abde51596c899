"""The store that many machines share: one Redis database."""

from __future__ import annotations

import atexit
import time
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING
from weakref import WeakSet

from fetchonce.core.errors import Error, StoreError
from fetchonce.core.store import KEY_BYTES, RESOURCE_BYTES
from fetchonce.core.units import FOREVER, format_size
from fetchonce.store import redis_leases, redis_turns
from fetchonce.store import redis_scripts as scripts
from fetchonce.store.forks import ForkSafeLock
from fetchonce.store.record import DamagedEntry, pack, unpack
from fetchonce.store.redis_collector import RedisCollector
from fetchonce.store.redis_layout import ENTRY, NOTE
from fetchonce.store.redis_link import RedisLink, Script, Unreachable
from fetchonce.store.retention import eviction_target

if TYPE_CHECKING:
    from fetchonce.core.catalog import Catalog, Row
    from fetchonce.core.messages import Entry
    from fetchonce.core.store import Lease
    from fetchonce.store.redis_address import RedisAddress

_MAX_UNSAVED_USES = 5000
_SAVE_USES_EVERY = 10.0
_LARGE_BYTES = 2**20
_sending_large = ForkSafeLock()
"""What is on its way counts against `maxmemory` too, so large entries go one at a time."""
_GET_ENTRY = b"*2\r\n$3\r\nGET\r\n$%d\r\n%b%%b\r\n" % (len(ENTRY) + 2 * KEY_BYTES, ENTRY.encode())

_WRITE_NOTE = Script("""
local name, value, replace = unpack(ARGV, 1, 3)
local standing = replace == '0' and redis.call('GET', name)
if standing then return standing end
redis.call('SET', name, value, unpack(ARGV, 4))
return value
""")


def unpack_value(value: bytes, key: bytes) -> Entry:
    """The entry in the value of an `ENTRY` key: "1" if it is expired, else "0", and its record."""
    return unpack(value[1:], key, value[:1] != b"0")


class RedisStore:
    """See `Store` for what each method does. Get one from `open_store`."""

    remote = True

    def __init__(self, address: RedisAddress) -> None:
        self.location = address.shown
        self.link = RedisLink(address)
        self.collector = RedisCollector(self.link)
        self._uses: dict[bytes, tuple[float, float]] = {}
        self._save_uses_at = 0.0
        _all.add(self)

    @property
    def catalog(self) -> Catalog:
        from fetchonce.store.redis_catalog import RedisCatalog

        return RedisCatalog(self)

    def load(self, key: bytes, keep: float) -> Entry | None:
        value = self.link.send(_GET_ENTRY % key.hex().encode())
        if value is None:
            return None
        entry, uses, now = self._unpack(value, key), self._uses, time.time()
        if not uses:
            self._save_uses_at = now + _SAVE_USES_EVERY
        earlier = uses.get(key)
        uses[key] = (now, keep if earlier is None or keep > earlier[1] else earlier[1])
        if now > self._save_uses_at or len(uses) > _MAX_UNSAVED_USES:
            self.save_uses()
        return entry

    def variants(self, key: bytes) -> list[Entry]:
        found = self.link.run(scripts.VARIANTS, key.hex())
        return [self._unpack(value, bytes.fromhex(other.decode())) for other, value in found]

    def neighbours(self, prefix: bytes, limit: int) -> list[Row]:
        """`Catalog.under`, as a step of the flow when it explains a miss."""
        return self.catalog.under(prefix, limit)

    def _unpack(self, value: bytes, key: bytes) -> Entry:
        try:
            return unpack_value(value, key)
        except DamagedEntry:
            self.delete(key)
            raise

    def save(self, entry: Entry, keep: float, previous: Entry | None = None) -> None:
        if self.collector.is_due(time.time()):
            self._collect()
        try:
            size = self.put(entry, keep, previous)
        except Unreachable:
            raise
        except StoreError:
            self.delete(entry.key)  # The version before it must not be served in its place.
            raise
        if size > self.collector.max_bytes:
            self._collect()

    def put(self, entry: Entry, keep: float, previous: Entry | None) -> int:
        """Write an entry, and remove none. Gives the cache's size."""
        record, collector, now = pack(entry), self.collector, time.time()
        # Making room for it would empty the cache.
        if len(record) > eviction_target(collector.max_bytes) and keep < FOREVER:
            raise StoreError(f"an entry of {format_size(len(record))} does not fit in max_size")
        facts = (
            f"{len(record)} {entry.size} {entry.fetched_at} {entry.status} {entry.flags} "
            f"{entry.method} {entry.url}"
        )
        with _sending_large if len(record) > _LARGE_BYTES else nullcontext():
            saved = self.link.run(
                scripts.SAVE,
                entry.key.hex(),
                (b"1" if entry.expired else b"0") + record,
                b"" if previous is None else pack(previous),
                facts.encode("utf-8", "replace"),
                entry.fetched_at,
                now,
                keep,
                time.time() - entry.fetched_at + entry.latency,
                collector.ceiling,
            )
        if saved is None:
            raise StoreError("it may take no more than three quarters of Redis's maxmemory")
        collector.note_max_size(saved[1])
        return int(saved[0])

    def delete(self, key: bytes) -> None:
        self.link.run(scripts.DELETE, key.hex())

    def expire(self, key: bytes, now: float) -> None:
        resource, done = key[:RESOURCE_BYTES].hex(), 0
        while self.link.run(scripts.EXPIRE, resource, time.time() - now, done) == scripts.AT_ONCE:
            done += scripts.AT_ONCE

    def read_note(self, name: bytes) -> bytes | None:
        value: bytes | None = self.link.call("GET", NOTE + name.hex())
        return value

    def write_note(self, name: bytes, value: bytes, keep: float, replace: bool) -> bytes:
        expiry = ("PX", redis_turns.milliseconds(keep)) if keep < FOREVER else ()
        return bytes(self.link.run(_WRITE_NOTE, NOTE + name.hex(), value, int(replace), *expiry))

    def try_lease(self, key: bytes) -> Lease | None:
        return redis_leases.try_lease(self.link, key)

    def take_turn(self, host: str, interval: float) -> tuple[bool, float]:
        return redis_turns.take_turn(self.link, host, interval)

    def hold_off(self, host: str, seconds: float) -> None:
        redis_turns.hold_off(self.link, host, seconds)

    def held_off(self, host: str) -> float:
        return redis_turns.held_off(self.link, host)

    def set_max_size(self, max_bytes: int) -> None:
        self.collector.asked_max_bytes = max_bytes
        self.link.run(scripts.SET_MAX_SIZE, max_bytes)
        self._collect()

    def _collect(self) -> None:
        self.save_uses()
        self.collector.step(time.time())

    def save_uses(self) -> None:
        """Write the uses that were noted in memory. Failing to costs a hit nothing."""
        uses, self._uses = self._uses, {}
        fields = [field for key, use in uses.copy().items() for field in (key.hex(), *use)]
        with suppress(Error):
            for start in range(0, len(fields), 3 * scripts.AT_ONCE):
                self.link.run(scripts.SAVE_USES, *fields[start : start + 3 * scripts.AT_ONCE])

    def close(self) -> None:
        self.save_uses()
        self.link.close()

    def __del__(self) -> None:
        self.close()


_all: WeakSet[RedisStore] = WeakSet()


@atexit.register
def _close_all() -> None:
    for store in list(_all):
        store.close()
