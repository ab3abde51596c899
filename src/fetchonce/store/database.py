"""The connection to a cache's SQLite file, through contention, forks, removal and damage."""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import RLock
from typing import Any, TypeVar
from weakref import WeakSet

from fetchonce.core.errors import StoreError
from fetchonce.store import schema
from fetchonce.store.forks import at_fork
from fetchonce.store.leases import FileLeases

T = TypeVar("T")

FILE_NAME = "fetchonce.db"
_PATIENCE_SECONDS = 5.0
# SQLite waits without seeing Ctrl-C, so the waiting is done in slices.
_SLICE_SECONDS = 0.05
_FAILURES = (sqlite3.Error, OSError, UnicodeDecodeError, OverflowError)
_BUSY = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_DAMAGED_SCHEMA = (
    *("no such table", "no such column", "has no column"),
    *("unsupported file format", "ON CONFLICT", "decode"),
)


class Database:
    """One connection for all threads. Every failure comes out as a `StoreError`."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.path = os.path.join(folder, FILE_NAME)
        self.leases = FileLeases(os.path.join(folder, "locks"))
        self.lock = RLock()
        self._connection: sqlite3.Connection | None = None
        self._cursor: sqlite3.Cursor
        self._inode = 0
        self._is_read_only = False
        self._is_jammed = False
        _all.add(self)

    def read(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        with self.lock:
            if self._connection is not None:
                try:
                    return self._cursor.execute(sql, parameters).fetchall()
                except _FAILURES:
                    pass  # `run` meets it again, and knows what to do.
        return self.run(lambda connection: connection.execute(sql, parameters).fetchall())

    def write(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Do `work` in one transaction. It may be called again if the database is busy."""
        self.notice_removal()
        return self.transact(work)

    def transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """`write`, for a caller that has just looked for the file."""

        def attempt(connection: sqlite3.Connection) -> T:
            with connection:
                self._cursor.execute("BEGIN IMMEDIATE")
                result = work(connection)
                self._cursor.execute("COMMIT")  # The block's own would be parsed anew each time.
            self._is_jammed = False
            return result

        return self.run(attempt)

    def run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            with self.lock:
                try:
                    return work(self._connection or self._open())
                except _FAILURES as error:
                    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                    if code not in _BUSY:
                        raise self._explain(error, code) from error
                    # Once another program has sat on the database, no fetch waits that long again.
                    if self._is_jammed or time.monotonic() > deadline:
                        self._is_jammed = True
                        raise StoreError("another program keeps the database locked") from error
            time.sleep(0.001)

    def notice_removal(self) -> None:
        """People delete a cache to clear it. Let go of a file that is no longer at its path."""
        if self._connection is not None and self._inode != _inode(self.path):
            with self.lock:
                if self._inode != _inode(self.path):
                    self.close()

    def close(self) -> None:
        with self.lock:
            connection, self._connection = self._connection, None
            if connection is not None:
                with suppress(sqlite3.Error):
                    connection.close()
            self.leases.close()

    def _open(self) -> sqlite3.Connection:
        if not os.path.exists(self.path):
            self._create()
        self._inode = _inode(self.path)
        self._is_read_only = False
        try:
            self._connection = _connect(self.path, lambda new: schema.set_up(new, self.path))
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF not in (
                sqlite3.SQLITE_READONLY,
                sqlite3.SQLITE_CANTOPEN,
            ):
                raise
            from pathlib import Path

            # WAL needs a file of its own beside the database. Without it, read the database alone.
            self._is_read_only = True
            uri = Path(self.path).as_uri() + "?immutable=1"
            self._connection = _connect(uri, lambda new: schema.check_format(new, self.path))
        self._cursor = self._connection.cursor()
        return self._connection

    def _create(self) -> None:
        is_new_folder = not os.path.exists(self.folder)
        if is_new_folder:
            os.makedirs(self.folder, 0o700, exist_ok=True)
            # Responses hold cookies and private pages, which must not slip into a repository.
            with open(os.path.join(self.folder, ".gitignore"), "w") as ignore:
                ignore.write("*\n")
        # SQLite gives its other files the permissions of this one.
        with suppress(FileExistsError):
            os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))

    def _explain(self, error: Exception, code: int) -> StoreError:
        # A full disk or a failed read is no damage: moving the file aside would lose everything.
        is_damaged = code in _DAMAGED or any(sign in str(error) for sign in _DAMAGED_SCHEMA)
        if is_damaged and not self._is_read_only:
            with suppress(OSError):
                return StoreError(f"the database was damaged, and {self._move_aside()}")
        if isinstance(error, OSError):
            return StoreError(error.strerror or str(error))
        return StoreError(str(error))

    def _move_aside(self) -> str:
        self.close()
        lease = self.leases.try_take(b"repair")
        if lease is None:
            return "another process is moving it aside"
        try:
            if self._inode != _inode(self.path):
                return "another process has moved it aside"
            aside = f"{self.path}.damaged-{time.strftime('%Y%m%d-%H%M%S')}"
            for suffix in ("-wal", "-shm", ""):
                with suppress(FileNotFoundError):
                    os.replace(self.path + suffix, aside + suffix)
            return f"was moved to {os.path.basename(aside)}"
        finally:
            lease.release()


def _connect(name: str, prepare: Callable[[sqlite3.Connection], object]) -> sqlite3.Connection:
    connection = sqlite3.connect(
        name,
        timeout=_SLICE_SECONDS,
        isolation_level=None,
        check_same_thread=False,
        uri=name.startswith("file:"),
    )
    try:
        prepare(connection)
    except BaseException:
        connection.close()
        raise
    return connection


def _inode(path: str) -> int:
    try:
        return os.stat(path).st_ino
    except OSError:
        return 0


_all: WeakSet[Database] = WeakSet()
_closed_for_fork: list[Database] = []
_forking = RLock()


def _close_all() -> None:
    """A connection that crosses a fork corrupts the database, even if the child only closes it."""
    _forking.acquire()
    for database in list(_all):
        database.lock.acquire()
        _closed_for_fork.append(database)
        database.close()


def _resume_all() -> None:
    while _closed_for_fork:
        _closed_for_fork.pop().lock.release()
    _forking.release()


at_fork(before=_close_all, parent=_resume_all, child=_resume_all)
