"""Looking into the SQLite store. See `Catalog` for what each method does."""

from __future__ import annotations

import os
import time
from array import array
from contextlib import suppress
from sqlite3 import Connection
from typing import TYPE_CHECKING, Any

from fetchonce.core.catalog import Filter, Removable, Row, Totals
from fetchonce.core.errors import StoreError
from fetchonce.core.units import FOREVER, MINUTE
from fetchonce.store import collector
from fetchonce.store.record import DamagedEntry, is_sound, pack, unpack, unpack_previous
from fetchonce.store.rows import key_range, put
from fetchonce.store.schema import untallied

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from fetchonce.core.messages import Entry
    from fetchonce.store.sqlite import SQLiteStore

_ROWS = (
    "SELECT key, method, url, status, flags, fetched_at, body_size, size, id"
    " FROM ledger CROSS JOIN entries USING (id)"
)
# No statement runs long, so that Ctrl-C is seen and no reader holds back a checkpoint.
_IDS_AT_ONCE = 20_000
_FIRST_ROWS, _MOST_ROWS = 64, 4096
_VERIFIED_AT_ONCE = 8 * 2**20
_MOST_FREE_PAGES = 1000
"""To give one back, SQLite searches the list of them all. 500 MB at once take half a minute."""


class SQLiteCatalog:
    def __init__(self, store: SQLiteStore) -> None:
        self._store = store
        self._database = store.database

    def _read(self, sql: str, *parameters: object) -> list[Any]:
        self._database.notice_removal()
        return self._database.read(sql, parameters) if self._exists() else []

    def _exists(self) -> bool:
        try:
            os.stat(self._database.path)
        except FileNotFoundError:
            return False
        except OSError as error:  # A cache that cannot be read must not pass for an empty one.
            raise StoreError(f"cannot read {self._store.location}: {error.strerror}") from error
        return True

    def _last_id(self, table: str) -> int:
        rows = self._read(f"SELECT coalesce(max(id), 0) FROM {table}")
        return int(rows[0][0]) if rows else 0

    def rows(self, narrowing: Filter) -> Iterator[Row]:
        last, limit = self._last_id("ledger"), _FIRST_ROWS
        while last > 0:
            first = last - _IDS_AT_ONCE + 1
            found = self._read(
                f"{_ROWS} WHERE id BETWEEN ? AND ? AND status BETWEEN ? AND ?"
                " AND fetched_at BETWEEN ? AND ? AND instr(host, ?) AND instr(url, ?)"
                " ORDER BY id DESC LIMIT ?",
                *(first, last, *narrowing.statuses, *narrowing.fetched),
                *(narrowing.host_part, narrowing.url_part, limit),
            )
            for row in found:
                yield Row._make(row[:-1])
            last = (found[-1][-1] if len(found) == limit else first) - 1
            limit = min(4 * limit, _MOST_ROWS)

    def under(self, prefix: bytes, limit: int) -> list[Row]:
        keyed = "SELECT id FROM entries WHERE key BETWEEN ? AND ? LIMIT ?"
        found = self._read(f"{_ROWS} WHERE id IN ({keyed})", *key_range(prefix), limit)
        return [Row._make(row[:-1]) for row in found]

    def entries(self, keys: Sequence[bytes]) -> list[Entry | None]:
        marks = ",".join("?" * len(keys))
        sql = f"SELECT key, expired, record FROM entries WHERE key IN ({marks})"
        found = {}
        for key, expired, record in self._read(sql, *keys):
            with suppress(DamagedEntry):
                found[key] = unpack(record, key, bool(expired))
        return [found.get(key) for key in keys]

    def previous(self, key: bytes) -> Entry | None:
        sql = "SELECT previous.record FROM previous JOIN entries USING (id) WHERE key = ?"
        for (record,) in self._read(sql, key):
            with suppress(DamagedEntry):
                return unpack_previous(record)
        return None

    def add(self, versions: Sequence[tuple[Entry, Entry | None]]) -> None:
        packed = [(entry, pack(entry), pack(old) if old else None) for entry, old in versions]
        now = time.time()

        def write(connection: Connection) -> None:
            for entry, record, earlier in packed:
                put(connection, entry, record, earlier, entry.expired, FOREVER, now)

        self._database.write(write)

    def remove(self, keys: Sequence[bytes]) -> int:
        if not (keys and self._exists()):
            return 0
        sql, rows = "DELETE FROM entries WHERE key = ?", [(key,) for key in keys]
        count = self._database.write(lambda connection: connection.executemany(sql, rows).rowcount)
        if self._read("PRAGMA freelist_count")[0][0] > _MOST_FREE_PAGES:
            collector.give_back(self._database)
        return count

    def removable(self, now: float) -> Iterator[Removable]:
        self._store.save_uses()
        if not (totals := self.totals()).stored_size:
            return
        earlier = self._read("SELECT total(length(record)) FROM previous")[0][0]
        # Keys, ledger rows and the unused ends of pages.
        overhead = (self.size() - totals.stored_size - earlier) / max(totals.entries, 1)
        order = "SELECT id FROM ledger WHERE keep < ? ORDER BY fetched_at + keep > ?, used_at, id"
        ids = self._database.run(
            lambda db: array("q", (row[0] for row in db.execute(order, (FOREVER, now))))
        )
        for start in range(0, len(ids), _MOST_ROWS):
            part = ids[start : start + _MOST_ROWS]
            found = self._read(
                "SELECT id, key, size + coalesce(length(previous.record), 0) + ?, fetched_at,"
                " used_at, keep FROM ledger JOIN entries USING (id) LEFT JOIN previous USING (id)"
                f" WHERE id IN ({','.join(map(str, part))}) AND keep < ?",
                *(overhead, FOREVER),
            )
            by_id = {row[0]: Removable._make(row[1:]) for row in found}
            yield from filter(None, map(by_id.get, part))

    def verify(self, *, repair: bool) -> Iterator[bool]:
        for table, sizes in (
            ("entries", "SELECT id, length(record) FROM entries"),
            ("previous", "SELECT id, length(record) FROM previous"),
        ):
            place = 0
            while ids := collector.first_bytes(
                self._read(f"{sizes} WHERE id > ? ORDER BY id LIMIT 2000", place), _VERIFIED_AT_ONCE
            ):
                place = ids[-1]
                yield from self._verify(table, ids[0], place, repair)

    def _verify(self, table: str, first: int, last: int, repair: bool) -> Iterator[bool]:
        key = "key" if table == "entries" else "NULL"
        sql = f"SELECT id, {key}, record FROM {table} WHERE id BETWEEN ? AND ?"
        for row_id, key, record in self._read(sql, first, last):
            if is_sound(record, key):
                yield True
                continue
            if repair:  # Unless a fetch has replaced it meanwhile.
                self._change(f"DELETE FROM {table} WHERE id = ? AND record IS ?", row_id, record)
            yield False

    def _change(self, sql: str, *parameters: object) -> None:
        self._database.write(lambda connection: connection.execute(sql, parameters))

    def compact(self) -> None:
        if self._exists():
            self._change("DELETE FROM notes WHERE until <= ?", time.time())
            while collector.give_back(self._database):
                pass

    def totals(self) -> Totals:
        sums = self._read(
            "SELECT total(entries), total(body_size), total(size)"
            f" FROM (SELECT * FROM totals UNION ALL {untallied('totals')})"
        )
        return Totals._make(map(int, sums[0] if sums else (0, 0, 0)))

    def largest_hosts(self, limit: int) -> list[tuple[str, int, int]]:
        # A host that is neither among the largest nor has grown since cannot have become one.
        return self._read(
            f"WITH newest AS ({untallied('hosts')}), contenders AS (SELECT name FROM newest"
            " UNION SELECT * FROM (SELECT name FROM hosts ORDER BY size DESC LIMIT ?))"
            " SELECT name, sum(entries), sum(size)"
            " FROM (SELECT * FROM hosts WHERE name IN contenders UNION ALL SELECT * FROM newest)"
            " GROUP BY 1 ORDER BY 3 DESC, 1 LIMIT ?",
            *(limit, limit),
        )

    def count_since(self, moments: Sequence[float]) -> list[int]:
        sql = (
            "SELECT (SELECT total(entries) FROM minutes WHERE name >= ?)"
            f" + (SELECT total(entries) FROM ({untallied('minutes')}) WHERE name >= ?)"
        )
        counts = (self._read(sql, moment // MINUTE, moment // MINUTE) for moment in moments)
        return [int(rows[0][0]) if rows else 0 for rows in counts]

    def size(self) -> int:
        return collector.used_bytes(self._database) if self._exists() else 0

    def max_size(self) -> int:
        if not self._exists():
            return collector.DEFAULT_MAX_BYTES
        return collector.max_bytes(self._database, time.time())
