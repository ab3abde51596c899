"""The floor of a fetch: libcurl, zstd and one SQLite table, with no rule and no safety."""

import os
import threading
from types import SimpleNamespace

import pycurl

from benchmarks.bare_table import BareTable


class BareCache(BareTable):
    def __init__(self, folder):
        super().__init__(folder)
        self._lock, self._handles = threading.Lock(), []

    def get(self, url):
        with self._lock:
            if (body := self.load(url)) is not None:
                return SimpleNamespace(content=body)
            curl = self._handles.pop() if self._handles else _new_handle()
        curl.setopt(pycurl.URL, url)
        body = curl.perform_rb()
        with self._lock:
            self._handles.append(curl)
            self.save(url, body)
        return SimpleNamespace(content=body)


def _new_handle():
    curl = pycurl.Curl()
    curl.setopt(pycurl.ACCEPT_ENCODING, "gzip")
    curl.setopt(pycurl.BUFFERSIZE, 1 << 17)
    if authority := os.environ.get("SSL_CERT_FILE"):
        curl.setopt(pycurl.CAINFO, authority)
    return curl
