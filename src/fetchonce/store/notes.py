"""The SQLite store's small values with an expiry: settings, turns, claims and recent writes."""

from __future__ import annotations

from sqlite3 import Connection
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fetchonce.store.database import Database

MAX_SIZE = b"max size"
SWEPT = b"swept"
SWEEP_PLACE = b"sweep place"
# Prefixes
WRITTEN = b"written "
TURN = b"turn "
HELD_OFF = b"held off "
CALLER = b"note "

_READ = "SELECT value FROM notes WHERE name = ? AND until > ?"


def read(database: Database, name: bytes, now: float) -> Any:
    rows = database.read(_READ, (bytearray(name), now))
    return rows[0][0] if rows else None


def read_in(connection: Connection, name: bytes, now: float) -> Any:
    rows = connection.execute(_READ, (bytearray(name), now)).fetchall()
    return rows[0][0] if rows else None


def write_in(connection: Connection, name: bytes, value: bytes | float, until: float) -> None:
    connection.execute("REPLACE INTO notes VALUES (?, ?, ?)", (name, value, until))
