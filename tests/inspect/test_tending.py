"""rm and gc."""

import io
import os
import random

import pytest

import fetchonce
from fetchonce.store import open_store

DAY = 86400


def paths(client):
    return sorted(entry.url.split("/", 3)[3] for entry in client.cache.ls())


def test_rm_takes_what_ls_shows(client, site, run):
    for path in ("/a", "/about", "/b"):
        client.fetch(site.url(path), ttl="forever")
    client.fetch(site.url("/a"), headers={"Accept": "text/html"})
    assert run("rm", site.url("/a")).out == "Removed 2 entries.\n"
    assert paths(client) == ["about", "b"]
    assert run("rm", site.url("/a")).status == 1
    assert run("rm", "--status", "200", "--json").json == {"removed": 2}
    assert client.fetch(site.url("/b")).cache_status == "miss"


@pytest.mark.parametrize(
    ("arguments", "answer", "status", "left"),
    [
        (["--all"], "y\n", 0, 0),
        (["--all"], "\n", 1, 1),
        (["--all"], "", 2, 1),
        (["*"], "n\n", 1, 1),
        (["--all", "--yes"], "", 0, 0),
        (["--all", "--yes", "other"], "", 2, 1),
        ([], "y\n", 2, 1),
        ([""], "y\n", 2, 1),
    ],
)
def test_removing_everything_asks(client, site, run, monkeypatch, arguments, answer, status, left):
    client.fetch(site.url())
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    assert (run("rm", *arguments).status, len(paths(client))) == (status, left)


def fill(client, origin, count, prefix="", **options):
    origin.fallback = lambda asked: random.Random(asked.target).randbytes(20_000)
    for number in range(count):
        client.fetch(origin.url(f"/{prefix}{number:02}"), **options)


def test_gc_takes_what_has_expired_and_gone_unused(client, site, clock):
    for path, ttl in (("/unused", "1h"), ("/used", "1h"), ("/live", "1y"), ("/kept", "forever")):
        client.fetch(site.url(path), ttl=ttl)
    clock.advance(20 * DAY)
    client.fetch(site.url("/used"), offline=True)
    clock.advance(11 * DAY)
    assert client.cache.gc().removed == 1
    assert paths(client) == ["kept", "live", "used"]
    assert client.cache.gc(older_than="32d").removed == 0
    assert client.cache.gc(older_than="30d").removed == 2
    assert paths(client) == ["kept"]


def test_gc_shrinks_this_once(client, origin, clock, run):
    fill(client, origin, 40)
    fill(client, origin, 5, "expired", ttl=5)
    clock.advance(60)
    client.fetch(origin.url("/00"))
    limit = client.cache.stats().max_size
    planned = run("gc", "--max-size", "500KB", "--dry-run", "--json").json
    assert len(paths(client)) == 45
    done = run("gc", "--max-size", "500KB", "--json").json
    assert abs(planned["removed"] - done["removed"]) <= 4
    assert 400_000 < done["size_after"] <= 500_000
    left = paths(client)
    assert left == ["00", *(f"{number}" for number in range(41 - len(left), 40))]
    assert client.cache.stats().max_size == limit


def test_gc_says_when_it_cannot_shrink(client, origin, run):
    fill(client, origin, 8, ttl="forever")
    assert '"forever"' in run("gc", "--max-size", "100KB").out
    assert len(paths(client)) == 8


def test_gc_verifies_checksums(client, site, damage, run, tmp_path):
    client.fetch(site.url("/sound"))
    client.fetch(site.url("/damaged"), ttl="forever")
    damage(client.cache.show(site.url("/damaged")).key)
    assert "damaged;" in run("show", site.url("/damaged")).err
    assert client.cache.export(tmp_path / "a.warc").entries == 1
    assert "Would remove 1 damaged" in run("gc", "--dry-run").out
    assert client.cache.gc()[:3] == (2, 1, 0)
    assert paths(client) == ["sound"]
    damage(client.cache.show(site.url("/sound")).key)
    assert run("why", site.url("/sound")).out.startswith("miss")


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
@pytest.mark.parametrize("command", [("rm", "--all", "-y"), ("gc", "--older-than", "0")])
def test_the_disk_gets_its_space_back(client, origin, cache, run, command):
    fill(client, origin, 60)
    run(*command)
    assert sum(path.stat().st_size for path in cache.glob("fetchonce.db*")) < 150_000


def test_room_is_given_back_while_entries_are_removed(origin, tmp_path):
    """All at once at the end, it would take time by the square of the cache's size."""
    folder = tmp_path / "large"
    with fetchonce.Client(cache=folder) as client:
        client.fetch(origin.serve("/", os.urandom(8 * 2**20)))
        keys = [bytes.fromhex(entry.key) for entry in client.cache.ls()]
        assert open_store(folder).catalog.remove(keys) == 1
        assert sum(file.stat().st_size for file in folder.iterdir()) < 2**20
