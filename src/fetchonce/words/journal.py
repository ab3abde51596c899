"""The results of finished sites, on disk, so that memory stays flat and a run can resume."""

from __future__ import annotations

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from fetchonce.core.errors import FileError, UsageError
from fetchonce.core.units import DAY
from fetchonce.words.outcomes import UNREACHABLE, PageResult

if TYPE_CHECKING:
    from fetchonce.client.work import Json

_KEEP_SECONDS = 7 * DAY


@contextmanager
def writing(path: str, failure: type[Exception] = sqlite3.Error) -> Iterator[None]:
    """Turns a failure to write a file into an error that names it."""
    try:
        yield
    except failure as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise FileError(f"cannot write {path or 'a temporary file'}: {cause}") from error


def _expiry(result: Json) -> float:
    """A site that never answered is asked again, since our own network may have been down."""
    has_answered = result["outcome"] != UNREACHABLE or any(
        PageResult(*page).status for page in result["pages"]
    )
    return time.time() + _KEEP_SECONDS if has_answered else 0


class Journal:
    def __init__(self, path: str, job: str) -> None:
        """An empty `path` makes a temporary one. Results of another `job` are dropped."""
        self._path, self._job = path, job
        with writing(path):
            try:
                self._open()
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                    raise UsageError(f"another crawl is writing {path}; use another -db") from None
                if error.sqlite_errorcode not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                    raise
                self.remove()  # All that it held can be had again.
                self._open()

    def _open(self) -> None:
        self._database = sqlite3.connect(self._path, timeout=0, check_same_thread=False)
        self._database.executescript(
            """
            PRAGMA locking_mode = EXCLUSIVE;
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL;
            CREATE TABLE IF NOT EXISTS results (site TEXT PRIMARY KEY, job, expires, result);
            """
        )
        with self._database:
            self._database.execute(
                "DELETE FROM results WHERE job != ? OR expires < ?", (self._job, time.time())
            )

    def sites(self) -> set[str]:
        with writing(self._path):
            return {site for (site,) in self._database.execute("SELECT site FROM results")}

    def save(self, results: Iterable[tuple[str, Json]]) -> None:
        rows = ((site, self._job, _expiry(result), json.dumps(result)) for site, result in results)
        with writing(self._path), self._database:
            self._database.executemany("REPLACE INTO results VALUES (?, ?, ?, ?)", rows)

    def load(self, site: str) -> Json:
        with writing(self._path):
            found = self._database.execute("SELECT result FROM results WHERE site = ?", (site,))
            result: Json = json.loads(found.fetchone()[0])
            return result

    def close(self) -> None:
        self._database.close()

    def remove(self) -> None:
        self.close()
        with suppress(FileNotFoundError):
            os.remove(self._path)
