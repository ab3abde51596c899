"""Mangled input gives a result or a fetchonce error, never another exception or a wrong body."""

import contextlib
import random
import sqlite3

import pytest
from support.origin import Answer

import fetchonce

ODD = [*'0123456789-+.,;=:/"\\ \t*eE_%', "٣", "²", "\xff", "9" * 400, "9" * 5000, "nan", "inf"]
DATE = "Sun, 06 Nov 1994 08:49:37 GMT"
HEADERS = {
    "Cache-Control": 'max-age=60, stale-if-error=5, stale-while-revalidate=1, private="a,b"',
    "Expires": DATE,
    "Date": "Sunday, 06-Nov-94 08:49:37 GMT",
    "Last-Modified": "Sun Nov  6 08:49:37 1994",
    "Age": "12",
    "Vary": "Accept, Cookie",
    "ETag": 'W/"abc"',
    "Set-Cookie": f"a=b; Max-Age=60; Expires={DATE}; Path=/; Domain=127.0.0.1",
    "Content-Type": "text/html; charset=iso-8859-1",
    "Content-Range": "bytes 0-3/4",
    "Connection": "keep-alive, x-other",
    "Location": "http://127.0.0.1:1/a?b=c",
}
REQUEST_HEADERS = {
    "Cache-Control": "max-age=5, min-fresh=1, max-stale=10",
    "Range": "bytes=0-1",
    "If-Range": DATE,
    "Cookie": "a=b; c=d",
}


def mangled(text, choose):
    pieces = list(text)
    for _ in range(choose.randrange(1, 4)):
        start = choose.randrange(len(pieces) + 1)
        pieces[start : start + choose.randrange(3)] = choose.choices(ODD, k=choose.randrange(3))
    return "".join(pieces)


def some_mangled(headers, choose):
    names = choose.sample(list(headers), choose.randrange(len(headers)))
    return {name: mangled(headers[name], choose).encode().decode("latin-1") for name in names}


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        ("ttl", "1h 30min"),
        ("stale_if_error", "90s"),
        ("timeout", "1.5s"),
        ("rate", "60/10min"),
        ("max_body", "1.5MiB"),
        ("retries", "2"),
        ("ignore", "utm_*,a"),
        ("reject", "a{1,2}(b)"),
    ],
)
def test_option_values(name, seed):
    choose, refused = random.Random(name), 0
    for _ in range(1500):
        try:
            fetchonce.Client(**{name: mangled(seed, choose)})
        except fetchonce.UsageError as error:
            assert name in str(error)
            refused += 1
    assert refused < 1500


@pytest.mark.parametrize("ttl", ["http", "1h"])
def test_cache_headers(origin, ttl):
    choose = random.Random(ttl)
    origin.fallback = lambda asked: Answer(b"body", headers=some_mangled(HEADERS, choose))
    with fetchonce.Client(ttl=ttl) as client:
        for number in range(900):
            asked = some_mangled(REQUEST_HEADERS, choose) if number % 3 == 2 else {}
            page = client.fetch(origin.url(f"/{number // 3}"), headers=asked)
            assert page.text == "body" or (page.status_code == 206 and page.text in "body")


def test_retry_after(origin):
    choose = random.Random(2)
    for number in range(200):
        value = mangled(choose.choice([DATE, "120"]), choose).encode().decode("latin-1")
        origin.serve("/", status=429, headers={"Retry-After": value})
        url = origin.url(host=f"host{number}.localhost")
        assert fetchonce.fetch(url, retries=0).status_code == 429


def test_stored_entries(origin, cache):
    choose = random.Random(3)
    body = bytes(choose.choices(b"abc ", k=5000))
    url = origin.serve("/", body)
    fetchonce.fetch(url)
    with contextlib.closing(sqlite3.connect(cache / "fetchonce.db", isolation_level=None)) as db:
        for _ in range(200):
            record = bytearray(db.execute("SELECT record FROM entries").fetchall()[0][0])
            start = choose.randrange(choose.choice([100, len(record)]))
            record[start : start + choose.choice([1, 9, len(record)])] = [record[start] ^ 1]
            db.execute("UPDATE entries SET record = ?", (record,))
            page = fetchonce.fetch(url)
            assert (page.content, page.cache_status) == (body, "miss")
