"""Writing an entry's rows to the SQLite tables."""

from __future__ import annotations

from sqlite3 import Connection
from typing import TYPE_CHECKING

from fetchonce.core.store import KEY_BYTES
from fetchonce.store import schema

if TYPE_CHECKING:
    from fetchonce.core.messages import Entry

_FIELDS = "fetched_at, used_at, keep, size, body_size, status, flags, method, host, url"
_INSERT = f"INSERT INTO ledger ({_FIELDS}, id) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
_UPDATE = f"UPDATE ledger SET ({_FIELDS}) = (?, ?, max(keep, ?), ?, ?, ?, ?, ?, ?, ?) WHERE id = ?"


def put(
    connection: Connection,
    entry: Entry,
    record: bytes,
    previous: bytes | None,
    expired: bool,
    keep: float,
    now: float,
) -> None:
    execute = connection.execute
    values = (int(expired), record, bytearray(entry.key))
    added = execute("INSERT OR IGNORE INTO entries (expired, record, key) VALUES (?, ?, ?)", values)
    found, row_id = not added.rowcount, added.lastrowid or 0
    if found:
        execute("UPDATE entries SET expired = ?, record = ? WHERE key = ?", values)
        row_id = execute("SELECT id FROM entries WHERE key = ?", (entry.key,)).fetchall()[0][0]
    sizes, status = (len(record), entry.size), (entry.status, entry.flags)
    request = (entry.method, entry.host, entry.url)
    execute(
        _UPDATE if found else _INSERT,
        (entry.fetched_at, now, keep, *sizes, *status, *request, row_id),
    )
    if previous is not None:
        execute("REPLACE INTO previous VALUES (?, ?)", (row_id, previous))
    if not found and row_id % schema.TALLY_EVERY == 0:
        schema.tally(connection)


def key_range(prefix: bytes) -> tuple[bytes, bytes]:
    return prefix, prefix.ljust(KEY_BYTES, b"\xff")
