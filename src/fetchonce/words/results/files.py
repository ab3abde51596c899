"""Where the results go, and OPD-2020's two CSV files."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from fetchonce.core.errors import UsageError
from fetchonce.words.journal import writing
from fetchonce.words.results.database import check_database, open_database, write_results
from fetchonce.words.results.report import write_report

if TYPE_CHECKING:
    import sqlite3

    from fetchonce.words.outcomes import SiteResult

# A word begins with a letter and holds no quote, so it needs no escaping and is never a formula.
_WORDS = '"id";"word"\n', """SELECT id || ';"' || word || '"' FROM words ORDER BY id"""
_LINKS = (
    '"word_id";"website_id"\n',
    """SELECT id || ';"' || website_id || '"' FROM words ORDER BY id""",
)
_ROWS_AT_ONCE = 10_000


class Outputs:
    def __init__(self, prefix: str, database: str) -> None:
        prefix = os.path.expanduser(prefix)
        self.words = f"{prefix}words.csv"
        self.words_websites = f"{prefix}words_websites.csv"
        self.report = f"{prefix}report.html"
        self.database = os.path.abspath(os.path.expanduser(database))
        self.journal = f"{self.database}.unfinished"
        self.shown = [self.words, self.words_websites, database, self.report]

    def prepare(self, inputs: Iterable[str]) -> None:
        """Find out now, and not after hours, that a file cannot be written."""
        paths = [self.words, self.words_websites, self.database, self.report]
        taken = {os.path.realpath(given) for given in inputs if os.path.isfile(given)}
        for path in paths:
            if os.path.realpath(path) in taken:
                raise UsageError(f"{path} would be overwritten; use another -o or -db")
            taken.add(os.path.realpath(path))
            folder = os.path.dirname(path) or "."
            try:
                os.makedirs(folder, exist_ok=True)
            except OSError as error:
                raise UsageError(f"cannot make the folder {folder}: {error.strerror}") from None
            if os.path.isdir(path):
                raise UsageError(f"{path} is a folder, and a file is needed there")
            if not all(os.access(p, os.W_OK) for p in (folder, path) if os.path.exists(p)):
                raise UsageError(f"cannot write {path}: permission denied")
        check_database(self.database)

    def write(
        self, results: Callable[[], Iterable[SiteResult]], on_progress: Callable[[], None]
    ) -> None:
        """`results` gives them anew each time."""
        with writing(self.database), open_database(self.database, on_progress) as database:
            write_results(database, results())
            for path, (header, query) in ((self.words, _WORDS), (self.words_websites, _LINKS)):
                with _replacing(path) as file:
                    file.write(header)
                    _write_lines(file, database.execute(query))
            with _replacing(self.report) as file:
                write_report(file, database, results())


def _write_lines(file: TextIO, rows: sqlite3.Cursor) -> None:
    while lines := rows.fetchmany(_ROWS_AT_ONCE):
        file.write("\n".join([line for (line,) in lines]) + "\n")


@contextmanager
def _replacing(path: str) -> Iterator[TextIO]:
    """The file is either the old one or the whole new one."""
    partial = f"{path}.partial"
    try:
        with writing(path, OSError):
            with open(partial, "w", encoding="utf-8", newline="\n") as file:
                yield file
            os.replace(partial, path)
    finally:
        with suppress(OSError):
            os.remove(partial)
