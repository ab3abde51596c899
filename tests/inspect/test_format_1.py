"""A cache that the first release wrote must go on working. Never regenerate `format-1.db.gz`.

It holds the requests below, each fetched once at `WRITTEN_AT`, and two versions of `/page`.
"""

import gzip
from datetime import UTC, datetime
from pathlib import Path

import pytest

import fetchonce

SITE = "http://site.localhost"
WRITTEN_AT = datetime(2026, 1, 1, tzinfo=UTC)
REQUESTS = [
    ("/old", {}, "<p>version 2</p>" * 200),
    ("/echo", {}, "GET None"),
    ("/echo", {"headers": {"Accept-Language": "de"}}, "GET de"),
    ("/echo", {"cookies": {"theme": "dark"}}, "GET None"),
    ("/echo", {"params": {"q": "é", "api_key": "k"}}, "GET None"),
    ("/echo", {"auth": ("ann", "pw")}, "GET None"),
    ("/echo", {"identity": "ci"}, "GET None"),
    ("/echo", {"method": "POST", "json": {"q": 1}, "cache_post": True}, "POST None"),
]


@pytest.fixture
def old(cache):
    cache.mkdir()
    packed = Path(__file__).with_name("format-1.db.gz").read_bytes()
    (cache / "fetchonce.db").write_bytes(gzip.decompress(packed))
    with fetchonce.Client() as client:
        yield client


def test_every_request_still_finds_its_entry(old):
    for path, arguments, text in REQUESTS:
        page = old.fetch(SITE + path, offline=True, **arguments)
        assert (page.text, page.fetched_at) == (text, WRITTEN_AT)


def test_it_can_be_looked_into(old):
    stats = old.cache.stats()
    assert (stats.entries, stats.max_size, stats.hosts[0].host) == (9, 2**30, "site.localhost")
    assert sum("private" in entry.tags for entry in old.cache.ls()) == 4
    assert old.cache.show(SITE + "/page").headers["etag"] == '"2"'
    assert "-<p>version 1</p>" in old.cache.diff(SITE + "/page").lines
    assert old.cache.gc()[:3] == (10, 0, 0)


def test_it_can_be_changed(old, site):
    old.fetch(site.url())
    assert old.fetch(site.url()).from_cache
    assert old.cache.rm("echo") == 7
    assert old.cache.stats().entries == 3
