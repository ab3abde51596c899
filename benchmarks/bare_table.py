"""The floor of a store: zstd and one SQLite table, with no rule and no safety."""

import sqlite3

import zstandard


class BareTable:
    def __init__(self, folder):
        self._database = sqlite3.connect(
            folder / "bare.db", isolation_level=None, check_same_thread=False
        )
        self._database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            " CREATE TABLE IF NOT EXISTS pages (url UNIQUE, body)"
        )
        self._compress = zstandard.ZstdCompressor(1).compress
        self._decompress = zstandard.ZstdDecompressor().decompress

    def load(self, url):
        rows = self._database.execute("SELECT body FROM pages WHERE url = ?", (url,)).fetchall()
        return self._decompress(rows[0][0]) if rows else None

    def save(self, url, body):
        self._database.execute("INSERT INTO pages VALUES (?, ?)", (url, self._compress(body)))

    def close(self):
        self._database.close()
