"""The SQLite results. OPD-2020's two tables are `websites` and `words`."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from fetchonce.core.errors import UsageError

if TYPE_CHECKING:
    from fetchonce.words.outcomes import SiteResult

_ID = "id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL"
_WEBSITE_ID = "website_id INTEGER NOT NULL REFERENCES websites"
_TABLES = {
    "words": [_ID, _WEBSITE_ID, "word TEXT NOT NULL", "count INTEGER NOT NULL"],
    "pages": [
        _WEBSITE_ID,
        "url TEXT NOT NULL",
        "outcome TEXT NOT NULL",
        "cause TEXT NOT NULL",
        "status INTEGER",
        "language TEXT",
        "rendered INTEGER NOT NULL",
    ],
    "sites": [
        "website_id INTEGER REFERENCES websites",
        "website TEXT NOT NULL",
        "url TEXT NOT NULL",
        "outcome TEXT NOT NULL",
        "cause TEXT NOT NULL",
        "language TEXT",
        "pages INTEGER NOT NULL",
        "words INTEGER NOT NULL",
        "needs_browser INTEGER NOT NULL",
    ],
    "websites": [_ID, "company_id INTEGER NOT NULL", "website TEXT NOT NULL"],
}
_WAIT_SECONDS = 30
_STEPS_PER_CALLBACK = 200_000


def check_database(path: str) -> None:
    """Refuse, before the crawl, a file in which writing the results would destroy other data."""
    if not os.path.exists(path):
        return
    try:
        with closing(sqlite3.connect(path, timeout=_WAIT_SECONDS)) as database:
            for table, columns in _TABLES.items():
                ours = {column.split()[0] for column in columns}
                found = database.execute("SELECT name FROM pragma_table_info(?)", (table,))
                names = {name.lower() for (name,) in found}
                if names and names not in (ours, ours - {"count"}):
                    raise UsageError(
                        f"{path} has a table {table!r} with other columns, which the results "
                        "would replace; name another file with -db"
                    )
    except sqlite3.Error as error:
        raise UsageError(f"cannot use {path} as the database: {error}") from None


@contextmanager
def open_database(path: str, on_progress: Callable[[], None]) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)) as database:
        # Sorting millions of words is one statement, and only in a callback can Ctrl-C end it.
        database.set_progress_handler(on_progress, _STEPS_PER_CALLBACK)
        try:
            yield database
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_INTERRUPT:
                raise KeyboardInterrupt from None
            raise


def write_results(database: sqlite3.Connection, results: Iterable[SiteResult]) -> None:
    """Replace the four tables, all at once or not at all. Other tables stay."""
    with database:
        database.execute("BEGIN IMMEDIATE")
        for table, columns in _TABLES.items():
            database.execute(f"DROP TABLE IF EXISTS {table}")
            database.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
        database.execute("CREATE TEMP TABLE unsorted (website_id, word, count)")
        for result in results:
            _insert(database, result)
        database.execute(
            "INSERT INTO words (website_id, word, count)"
            " SELECT website_id, word, count FROM unsorted ORDER BY word, rowid"
        )
        database.execute("DROP TABLE unsorted")
        database.execute("CREATE INDEX words_by_website ON words (website_id)")
        database.execute("CREATE INDEX pages_by_website ON pages (website_id)")


def _insert(database: sqlite3.Connection, site: SiteResult) -> None:
    language, pages = next(iter(site.languages), None), sum(site.languages.values())
    row = site.id, site.website, site.url, site.outcome, site.cause, language, pages
    database.execute(
        "INSERT INTO sites VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (*row, len(site.words), site.needs_browser),
    )
    if site.id is None:
        return
    database.execute(
        "INSERT INTO websites VALUES (?, ?, ?)", (site.id, site.company_id, site.website)
    )
    database.executemany(f"INSERT INTO unsorted VALUES ({site.id:d}, ?, ?)", site.words.items())
    database.executemany(
        f"INSERT INTO pages VALUES ({site.id:d}, ?, ?, ?, ?, ?, ?)",
        ((p.url, p.outcome, p.cause, p.status, p.language, p.rendered) for p in site.pages),
    )
