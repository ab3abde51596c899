"""The default store: one SQLite database in a folder."""

from __future__ import annotations

import atexit
import os
import time
from collections import defaultdict
from contextlib import suppress
from sqlite3 import Connection
from typing import TYPE_CHECKING
from weakref import WeakSet

from fetchonce.core.errors import Error, StoreError
from fetchonce.core.store import FAMILY_BYTES, MAX_VARIANTS, RESOURCE_BYTES
from fetchonce.core.units import FOREVER, HOUR, format_size
from fetchonce.store import notes
from fetchonce.store.collector import Collector
from fetchonce.store.database import Database
from fetchonce.store.record import DamagedEntry, pack, unpack
from fetchonce.store.retention import WRITE_MEMORY_SECONDS, eviction_target
from fetchonce.store.rows import key_range, put
from fetchonce.store.turns import next_turn

if TYPE_CHECKING:
    from collections.abc import Iterable

    from fetchonce.core.catalog import Catalog, Row
    from fetchonce.core.messages import Entry
    from fetchonce.core.store import Lease

_MAX_UNSAVED_USES = 50_000
_SAVE_USES_EVERY = 10.0
_TEND_EVERY, _AT_ONCE = 0.01, 0.0001
# Each column costs sqlite3 a fortieth of a hit, so the id's sign says whether it has expired.
_LOAD = "SELECT CASE WHEN expired THEN -id ELSE id END, record FROM entries WHERE key = ?"
_NOTE_USE = (
    "UPDATE ledger SET used_at = max(used_at, ?), keep = max(keep, ?)"
    " WHERE id = ? AND (used_at < ? OR keep < ?)"
)
_LARGE_LEDGER = 100_000
# A family can be huge, as when an API pages by a header. A miss must not read all of it.
_VARIANTS_SCANNED = 256


class SQLiteStore:
    """See `Store` for what each method does. Get one from `open_store`."""

    remote = False

    def __init__(self, folder: str) -> None:
        self.location = folder
        self.database = Database(folder)
        self._collector = Collector(self.database)
        self._uses: defaultdict[float, dict[int, float]] = defaultdict(dict)
        """By how long the caller keeps it, the last use of each row."""
        self._save_uses_at = 0.0
        self._busy_at = self._tended_until = 0.0
        _all.add(self)

    @property
    def catalog(self) -> Catalog:
        from fetchonce.store.sqlite_catalog import SQLiteCatalog

        return SQLiteCatalog(self)

    def load(self, key: bytes, keep: float) -> Entry | None:
        now = time.time()
        # A `stat` costs a tenth of a hit, so calls that follow each other at once share one.
        if not self._busy_at <= now < self._tended_until or now > self._busy_at + _AT_ONCE:
            self._tend(now)
        self._busy_at = now
        # sqlite3 looks for an adapter for `bytes`, and binds a `bytearray` directly.
        rows = self.database.read(_LOAD, (bytearray(key),))
        if not rows:
            return None
        signed_id, record = rows[0]
        entry = self._unpack(record, key, signed_id < 0)
        self._uses[keep][signed_id] = now
        return entry

    def _tend(self, now: float) -> None:
        """What need not be done on every call."""
        self._tended_until = now + _TEND_EVERY
        self.database.notice_removal()
        unsaved = sum(map(len, self._uses.copy().values()))
        if not unsaved or now > self._save_uses_at or unsaved > _MAX_UNSAVED_USES:
            self._save_uses_at = now + _SAVE_USES_EVERY
            if unsaved:
                self.save_uses()

    def variants(self, key: bytes) -> list[Entry]:
        rows = self.database.read(
            "SELECT key, expired, record FROM entries WHERE id IN (SELECT id FROM"
            " (SELECT id FROM entries WHERE key BETWEEN ? AND ? LIMIT ?) JOIN ledger USING (id)"
            " ORDER BY fetched_at DESC, id DESC LIMIT ?) ORDER BY id DESC",
            (*key_range(key[:FAMILY_BYTES]), _VARIANTS_SCANNED, MAX_VARIANTS),
        )
        entries = [self._unpack(record, other, bool(expired)) for other, expired, record in rows]
        return sorted(entries, key=lambda entry: -entry.fetched_at)

    def neighbours(self, prefix: bytes, limit: int) -> list[Row]:
        """`Catalog.under`, as a step of the flow when it explains a miss."""
        return self.catalog.under(prefix, limit)

    def _unpack(self, record: bytes, key: bytes, expired: bool) -> Entry:
        try:
            return unpack(record, key, expired)
        except DamagedEntry:
            self.delete(key)
            raise

    def save(self, entry: Entry, keep: float, previous: Entry | None = None) -> None:
        self.save_many(((entry, keep, previous),))

    def save_many(self, saves: Iterable[tuple[Entry, float, Entry | None]]) -> None:
        """`save` for each, in one transaction: the commit is most of a small entry's cost."""
        now = time.time()
        if not self._busy_at <= now < self._tended_until:
            self._tend(now)
        if self._collector.is_due(0, now):
            self._collect(now)
        room = eviction_target(self._collector.max_bytes)
        packed, size, too_large = [], 0, 0
        for entry, keep, previous in saves:
            record, earlier = pack(entry), None if previous is None else pack(previous)
            if len(record) > room and keep < FOREVER:
                self.delete(entry.key)  # Making room for it would empty the cache.
                too_large = len(record)
            else:
                packed.append((entry, record, earlier, keep))
                size += len(record) + len(earlier or b"")

        def write(connection: Connection) -> None:
            for entry, record, earlier, keep in packed:
                note = notes.WRITTEN + entry.key[:RESOURCE_BYTES]
                written_at = notes.read_in(connection, note, now)
                expired = entry.expired or _is_between(
                    entry.fetched_at - entry.latency, written_at, time.time()
                )
                put(connection, entry, record, earlier, expired, keep, now)

        self.database.transact(write)
        self._busy_at = time.time()
        if self._collector.is_due(size, now):
            self._collect(now)
        if too_large:
            raise StoreError(f"an entry of {format_size(too_large)} does not fit in max_size")

    def delete(self, key: bytes) -> None:
        self.database.write(lambda db: db.execute("DELETE FROM entries WHERE key = ?", (key,)))

    def expire(self, key: bytes, now: float) -> None:
        resource = key[:RESOURCE_BYTES]

        def write(connection: Connection) -> None:
            connection.execute(
                "UPDATE entries SET expired = 1 WHERE key BETWEEN ? AND ? AND NOT expired",
                key_range(resource),
            )
            notes.write_in(connection, notes.WRITTEN + resource, now, now + WRITE_MEMORY_SECONDS)

        self.database.write(write)

    def read_note(self, name: bytes) -> bytes | None:
        value = notes.read(self.database, notes.CALLER + name, time.time())
        return value if isinstance(value, bytes) else None

    def write_note(self, name: bytes, value: bytes, keep: float, replace: bool) -> bytes:
        def write(connection: Connection) -> bytes:
            now = time.time()
            standing = None if replace else notes.read_in(connection, notes.CALLER + name, now)
            if isinstance(standing, bytes):
                return standing
            notes.write_in(connection, notes.CALLER + name, value, now + keep)
            return value

        return self.database.write(write)

    def try_lease(self, key: bytes) -> Lease | None:
        try:
            return self.database.leases.try_take(key)
        except OSError as error:
            raise StoreError(error.strerror or str(error)) from error

    def take_turn(self, host: str, interval: float) -> tuple[bool, float]:
        name = notes.TURN + host.encode()

        def write(connection: Connection) -> tuple[bool, float]:
            now = time.time()
            is_granted, turn, last = next_turn(notes.read_in(connection, name, now), interval, now)
            if is_granted:
                notes.write_in(connection, name, last, last + interval + WRITE_MEMORY_SECONDS)
            return is_granted, turn

        is_granted, turn = self.database.write(write)
        return is_granted, turn - time.time()

    def hold_off(self, host: str, seconds: float) -> None:
        name = notes.HELD_OFF + host.encode()

        def write(connection: Connection) -> None:
            now = time.time()
            until = max(now + seconds, notes.read_in(connection, name, now) or 0.0)
            notes.write_in(connection, name, until, until)

        self.database.write(write)

    def held_off(self, host: str) -> float:
        now = time.time()
        until = notes.read(self.database, notes.HELD_OFF + host.encode(), now)
        return until - now if isinstance(until, float) else 0.0

    def set_max_size(self, max_bytes: int) -> None:
        now = time.time()
        if notes.read(self.database, notes.MAX_SIZE, now) != max_bytes:
            self.database.write(lambda db: notes.write_in(db, notes.MAX_SIZE, max_bytes, FOREVER))
            self._collect(now)

    def _collect(self, now: float) -> None:
        self.save_uses()
        self._collector.step(now)

    def save_uses(self) -> None:
        """Write the uses that were noted in memory. Failing to costs a hit nothing."""
        by_keep, self._uses = self._uses, defaultdict(dict)
        uses = sorted(
            (abs(signed_id), keep, used_at)
            for keep, times in by_keep.copy().items()
            for signed_id, used_at in times.copy().items()
        )
        if uses and os.path.exists(self.database.path):  # A deleted cache stays deleted.
            # In a large ledger each use rewrites a page of its own, so an hour is exact enough.
            slack = HOUR if uses[-1][0] > _LARGE_LEDGER else 0.0
            rows = [(at, keep, row_id, at - slack, keep) for row_id, keep, at in uses]
            with suppress(Error):
                self.database.write(lambda db: db.executemany(_NOTE_USE, rows))

    def close(self) -> None:
        self.save_uses()
        self.database.close()

    def __reduce__(self) -> tuple[object, ...]:
        """So that a client can be sent to a pool's worker, as in `pool.map(client.fetch, urls)`."""
        from fetchonce.store.registry import open_store

        return open_store, (self.location,)

    def __del__(self) -> None:
        self.close()


def _is_between(start: float, moment: object, end: float) -> bool:
    return isinstance(moment, float) and start < moment <= end


_all: WeakSet[SQLiteStore] = WeakSet()


@atexit.register
def _close_all() -> None:
    for store in list(_all):
        store.close()
