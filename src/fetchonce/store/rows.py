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
    found = execute("SELECT id FROM entries WHERE key = ?", (entry.key,)).fetchall()
    if found:
        row_id = found[0][0]
        execute(
            "UPDATE entries SET expired = ?, record = ? WHERE id = ?", (expired, record, row_id)
        )
    else:
        row_id = execute(
            "INSERT INTO entries VALUES (NULL, ?, ?, ?)", (entry.key, expired, record)
        ).lastrowid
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
