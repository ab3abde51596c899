"""Filling a large cache, without a request for each entry."""

import time
from contextlib import closing
from itertools import islice

from fetchonce.core.cookies import Session
from fetchonce.core.headers import Headers
from fetchonce.core.keys import Query
from fetchonce.core.messages import Request
from fetchonce.core.options import Options
from fetchonce.core.urls import Url
from fetchonce.store import Entry, open_store

HEADERS = Headers.of([("Content-Type", "application/json"), ("ETag", '"5f3a"'), ("Server", "a")])


def fill(location, pages):
    """Stores entries as a fetch would, given the URL, body and age of each."""
    options, session, now = Options(), Session(), time.time()

    def entry(url, body, age):
        key = Query(Request("GET", Url(url)), options, session).key
        return Entry(key, "GET", url, "", 200, "OK", HEADERS, body, now - age)

    with closing(open_store(location)) as store:
        while batch := [(entry(*page), None) for page in islice(pages, 50_000)]:
            store.catalog.add(batch)
