"""The SQLite database's tables and its format version. `docs/storage.md` describes them."""

from __future__ import annotations

import sqlite3

from fetchonce.core.errors import CacheFormatError
from fetchonce.core.messages import Entry
from fetchonce.store.record import FORMAT

TALLY_EVERY = 2048
"""Counting each new entry at once would write two more pages on every miss."""

_TALLIED = "(SELECT id FROM tallied)"
_LAST_ID = "(SELECT coalesce(max(id), 0) FROM ledger)"
_GROUPS = {"totals": "0", "hosts": "{}host", "minutes": "CAST({}fetched_at / 60 AS INTEGER)"}
_IS_RESPONSE = f"({{}}flags & {Entry.PARSED} = 0)"
_ADD = (
    "ON CONFLICT (name) DO UPDATE SET entries = entries + excluded.entries,"
    " body_size = body_size + excluded.body_size, size = size + excluded.size"
)


def _count(row: str, sign: str) -> str:
    """A trigger's statements that add a ledger row to the tallies, or take it away."""
    names = {table: group.format(f"{row}.") for table, group in _GROUPS.items()}
    amounts = f"{sign}{_IS_RESPONSE.format(f'{row}.')}, {sign}{row}.body_size, {sign}{row}.size"
    return "".join(
        f"INSERT INTO {table} VALUES ({name}, {amounts}) {_ADD};"
        f" DELETE FROM {table} WHERE name = {name} AND size = 0;"
        for table, name in names.items()
    )


# Uses are written to the narrow ledger, so that noting one never rewrites a body, and listing
# never reads one. `totals`, `hosts` and `minutes` add up its rows as far as the id in `tallied`.
_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (
    id INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, expired INTEGER NOT NULL,
    record BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS ledger (
    id INTEGER PRIMARY KEY, fetched_at REAL NOT NULL, used_at REAL NOT NULL, keep REAL NOT NULL,
    size INTEGER NOT NULL, body_size INTEGER NOT NULL, status INTEGER NOT NULL,
    flags INTEGER NOT NULL, method TEXT NOT NULL, host TEXT NOT NULL, url TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS previous (id INTEGER PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS notes (name BLOB PRIMARY KEY, value NOT NULL, until REAL NOT NULL)
    WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS hosts (name TEXT PRIMARY KEY, entries, body_size, size) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS hosts_by_size ON hosts (size);
CREATE TABLE IF NOT EXISTS totals (name INTEGER PRIMARY KEY, entries, body_size, size);
CREATE TABLE IF NOT EXISTS minutes (name INTEGER PRIMARY KEY, entries, body_size, size);
CREATE TABLE IF NOT EXISTS tallied AS SELECT 0 AS id;
CREATE TRIGGER IF NOT EXISTS entry_deleted AFTER DELETE ON entries BEGIN
    DELETE FROM ledger WHERE id = old.id;
    DELETE FROM previous WHERE id = old.id;
    UPDATE tallied SET id = {_LAST_ID} WHERE id > {_LAST_ID};
END;
CREATE TRIGGER IF NOT EXISTS row_deleted AFTER DELETE ON ledger WHEN old.id <= {_TALLIED}
BEGIN {_count("old", "-")} END;
CREATE TRIGGER IF NOT EXISTS row_changed AFTER UPDATE OF size ON ledger WHEN old.id <= {_TALLIED}
BEGIN {_count("new", "+")} {_count("old", "-")} END;
PRAGMA user_version = {FORMAT};
COMMIT;
"""


def untallied(table: str) -> str:
    """A query for what a table of tallies still lacks, in that table's columns."""
    return (
        f"SELECT {_GROUPS[table].format('')} AS name, sum{_IS_RESPONSE.format('')} AS entries,"
        f" sum(body_size) AS body_size, sum(size) AS size"
        f" FROM ledger WHERE id > {_TALLIED} GROUP BY 1"
    )


def tally(connection: sqlite3.Connection) -> None:
    """Add the newest rows of the ledger to the tallies."""
    for table in _GROUPS:
        connection.execute(f"INSERT INTO {table} {untallied(table)} {_ADD}")
    connection.execute(f"UPDATE tallied SET id = {_LAST_ID}")


def check_format(connection: sqlite3.Connection, path: str) -> int:
    """The database's format, which is 0 for a new one."""
    version: int = connection.execute("PRAGMA user_version").fetchall()[0][0]
    if version > FORMAT:
        raise CacheFormatError(
            f"{path} uses format {version}; this release reads {FORMAT}. "
            "Upgrade fetchonce, or use another cache folder."
        )
    return version


def set_up(connection: sqlite3.Connection, path: str) -> None:
    is_new = check_format(connection, path) == 0
    connection.execute("PRAGMA synchronous = NORMAL")
    if is_new:
        # This takes effect only before the switch to WAL.
        connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
    connection.execute("PRAGMA journal_mode = WAL").fetchall()
    if is_new:
        connection.executescript(_TABLES)
    # Some builds of SQLite overwrite what is deleted, which doubles the cost of collecting.
    connection.executescript("PRAGMA cache_size = -16384; PRAGMA secure_delete = FAST")
    size_log(connection, 4 * 2**20)


def size_log(connection: sqlite3.Connection, size: int) -> None:
    """Each checkpoint waits for the disk, and a log that is cut back must grow again."""
    connection.executescript(
        f"PRAGMA wal_autocheckpoint = {size // 4096}; PRAGMA journal_size_limit = {size * 5 // 4}"
    )
