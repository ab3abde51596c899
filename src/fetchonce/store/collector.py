"""Garbage collection of the SQLite store, in steps short enough to run inside a fetch."""

from __future__ import annotations

import time
from sqlite3 import Connection
from typing import TYPE_CHECKING

from fetchonce import log
from fetchonce.core.units import FOREVER, HOUR, MINUTE
from fetchonce.store import notes, schema
from fetchonce.store.retention import UNUSED_SECONDS, eviction_target, eviction_warning

if TYPE_CHECKING:
    from fetchonce.store.database import Database

DEFAULT_MAX_BYTES = 10 * 2**30
_SWEEP_EVERY = HOUR
_STEP_SECONDS = 0.1
_SCANNED_AT_ONCE = 2000
_DELETED_AT_ONCE = 8 * 2**20
_CANDIDATES = 50_000
_RANKING_SECONDS = 10 * MINUTE
_MAX_LOG_BYTES = 8 * 2**20
_VICTIMS = (
    "SELECT id, size, fetched_at + keep > ? AS is_live, used_at, keep FROM ledger WHERE keep < ?"
    " ORDER BY is_live, used_at, id LIMIT ?"
)
# One that has been used or replaced since it was ranked stays.
_EVICT = (
    "DELETE FROM entries WHERE id ="
    " (SELECT id FROM ledger WHERE id = ? AND used_at = ? AND keep = ?)"
)


class Collector:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._has_warned = False
        self._due_at = 0.0
        self._due_after_bytes = 0
        self._victims: list[tuple[int, ...]] = []
        self._victims_until = 0.0
        self.max_bytes = DEFAULT_MAX_BYTES

    def is_due(self, written_bytes: int, now: float) -> bool:
        self._due_after_bytes -= written_bytes
        return self._due_after_bytes <= 0 or now >= self._due_at

    def step(self, now: float) -> None:
        """Collect for a moment. What is left over makes the next step due at once."""
        database, deadline = self._database, time.monotonic() + _STEP_SECONDS
        self.max_bytes = max_bytes(database, now)
        self._due_after_bytes = min(self.max_bytes // 20, 4 * 2**20)
        self._due_at = now + _SWEEP_EVERY
        log_bytes = min(max(self.max_bytes // 20, 2**19), _MAX_LOG_BYTES)
        database.run(lambda connection: schema.size_log(connection, log_bytes))
        is_done = self._sweep(now, deadline)
        if used_bytes(database) > self.max_bytes:
            is_done = self._evict(now) and is_done
        if not is_done:
            self._due_at = now
        if _free_bytes(database) > self._due_after_bytes // 4:
            give_back(database)

    def _sweep(self, now: float, deadline: float) -> bool:
        """Remove what has expired and gone unused. Its place is kept for any process to go on."""
        database = self._database
        while not notes.read(database, notes.SWEPT, now):
            if time.monotonic() > deadline:
                return False
            database.write(lambda connection: _sweep_next(connection, now))
        return True

    def _evict(self, now: float) -> bool:
        """Shrink to under `max_bytes`: expired entries first, then the least recently used."""
        database, target = self._database, eviction_target(self.max_bytes)
        if not (self._victims and now < self._victims_until):
            self._victims = database.read(_VICTIMS, (now, FOREVER, _CANDIDATES))
            # Ranking a million entries takes half a second, so a long list serves many steps.
            self._victims_until = now + _RANKING_SECONDS * (len(self._victims) == _CANDIDATES)
        victims, taken, deadline = self._victims, 0, time.monotonic() + _STEP_SECONDS
        while taken < len(victims) and (excess := used_bytes(database) - target) > 0:
            # Rows take more room than their records, so go by halves and measure again.
            batch = first_bytes(victims[taken:], min(excess // 2, _DELETED_AT_ONCE))
            rows = [(row[0], *row[3:]) for row in victims[taken : taken + len(batch)]]
            database.write(lambda connection: connection.executemany(_EVICT, rows))  # noqa: B023
            taken += len(batch)
            if time.monotonic() > deadline:
                break
        self._victims = victims[taken:] if now < self._victims_until else []
        is_over = used_bytes(database) > self.max_bytes
        is_stuck = is_over and taken == len(victims) and now >= self._victims_until
        if (is_stuck or (taken and victims[taken - 1][2])) and not self._has_warned:
            self._has_warned = True
            log.warn(eviction_warning(database.folder, self.max_bytes, is_stuck=is_stuck))
        return is_stuck or not is_over


def max_bytes(database: Database, now: float) -> int:
    return notes.read(database, notes.MAX_SIZE, now) or DEFAULT_MAX_BYTES


def used_bytes(database: Database) -> int:
    return _pragma(database, "page_count") * _pragma(database, "page_size") - _free_bytes(database)


def give_back(database: Database) -> bool:
    """Return some free pages to the file system. Gives whether more are left to return."""
    before = _free_bytes(database)
    # Each returned row frees a page, which only `executescript` runs to the end. The file itself
    # shrinks at a checkpoint.
    script = "PRAGMA incremental_vacuum(65536); PRAGMA wal_checkpoint(TRUNCATE)"
    database.run(lambda connection: connection.executescript(script))
    return 0 < _free_bytes(database) < before


def _free_bytes(database: Database) -> int:
    return _pragma(database, "freelist_count") * _pragma(database, "page_size")


def _pragma(database: Database, name: str) -> int:
    return int(database.read(f"PRAGMA {name}")[0][0])


def _sweep_next(connection: Connection, now: float) -> None:
    place = notes.read_in(connection, notes.SWEEP_PLACE, now) or 0
    rows = connection.execute(
        "SELECT id, size, fetched_at + keep <= ? AND used_at <= ? FROM ledger"
        " WHERE id > ? ORDER BY id LIMIT ?",
        (now, now - UNUSED_SECONDS, place, _SCANNED_AT_ONCE),
    ).fetchall()
    garbage = [row for row in rows if row[2]]
    batch = first_bytes(garbage, _DELETED_AT_ONCE)
    connection.executemany("DELETE FROM entries WHERE id = ?", [(row_id,) for row_id in batch])
    if rows:
        place = batch[-1] if len(batch) < len(garbage) else rows[-1][0]
    else:
        place = 0
        connection.execute("DELETE FROM notes WHERE until <= ?", (now,))
        notes.write_in(connection, notes.SWEPT, 1, now + _SWEEP_EVERY)
    notes.write_in(connection, notes.SWEEP_PLACE, place, FOREVER)


def first_bytes(rows: list[tuple[int, ...]], enough: int) -> list[int]:
    """The ids of the first rows whose sizes add up to `enough`."""
    ids = []
    for row_id, size, *_ in rows[:_SCANNED_AT_ONCE]:
        ids.append(row_id)
        if (enough := enough - size) <= 0:
            break
    return ids
