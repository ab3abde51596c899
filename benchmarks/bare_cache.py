"""The floor of a fetch: libcurl, zstd and one SQLite table, with no rule and no safety."""

import os
import sqlite3
import threading
from types import SimpleNamespace

import pycurl
import zstandard


class BareCache:
    def __init__(self, folder):
        self._database = sqlite3.connect(
            folder / "bare.db", isolation_level=None, check_same_thread=False
        )
        self._database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            " CREATE TABLE IF NOT EXISTS pages (url UNIQUE, body)"
        )
        self._lock, self._handles = threading.Lock(), []
        self._compress = zstandard.ZstdCompressor(1).compress
        self._decompress = zstandard.ZstdDecompressor().decompress

    def get(self, url):
        with self._lock:
            rows = self._database.execute("SELECT body FROM pages WHERE url = ?", (url,)).fetchall()
            if rows:
                return SimpleNamespace(content=self._decompress(rows[0][0]))
            curl = self._handles.pop() if self._handles else _new_handle()
        curl.setopt(pycurl.URL, url)
        body = curl.perform_rb()
        with self._lock:
            self._handles.append(curl)
            self._database.execute("INSERT INTO pages VALUES (?, ?)", (url, self._compress(body)))
        return SimpleNamespace(content=body)

    def close(self):
        self._database.close()


def _new_handle():
    curl = pycurl.Curl()
    curl.setopt(pycurl.ACCEPT_ENCODING, "gzip")
    curl.setopt(pycurl.BUFFERSIZE, 1 << 17)
    if authority := os.environ.get("SSL_CERT_FILE"):
        curl.setopt(pycurl.CAINFO, authority)
    return curl
