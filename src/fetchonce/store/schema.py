"""The SQLite database's tables and its format version. `docs/storage.md` describes them."""

from __future__ import annotations

import sqlite3

from fetchonce.core.errors import CacheFormatError
from fetchonce.store.record import FORMAT

# Uses are written to the narrow ledger, so that noting one never rewrites a body.
_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (
    id INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, expired INTEGER NOT NULL,
    record BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS ledger (
    id INTEGER PRIMARY KEY, fetched_at REAL NOT NULL, used_at REAL NOT NULL, keep REAL NOT NULL,
    size INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS previous (id INTEGER PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS notes (name BLOB PRIMARY KEY, value NOT NULL, until REAL NOT NULL)
    WITHOUT ROWID;
CREATE TRIGGER IF NOT EXISTS entry_deleted AFTER DELETE ON entries BEGIN
    DELETE FROM ledger WHERE id = old.id;
    DELETE FROM previous WHERE id = old.id;
END;
PRAGMA user_version = {FORMAT};
COMMIT;
"""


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
    connection.executescript(
        "PRAGMA journal_size_limit = 4194304; PRAGMA cache_size = -16384;"
        " PRAGMA secure_delete = FAST"
    )
