"""One cache under threads, processes, forks, kills, damage and garbage collection."""

import logging
import multiprocessing
import os
import random
import shutil
import sqlite3
import stat
import subprocess
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing

import pytest
from support.processes import python, python_line, wait_until

import fetchonce

DAY = 86400
FETCH = "import fetchonce, sys; print(fetchonce.fetch(sys.argv[1]).text)"


def sql(cache, statement):
    with closing(sqlite3.connect(cache / "fetchonce.db")) as connection, connection:
        return connection.execute(statement).fetchall()


def on_disk(cache):
    return sum(path.stat().st_size for path in cache.iterdir())


def warnings(caplog):
    return [record.message for record in caplog.records if record.levelno >= logging.WARNING]


def noise(size):
    return lambda asked: random.Random(asked.path).randbytes(size)


def test_threads_and_tasks_that_miss_at_once_cause_one_request(origin, new_client):
    origin.fallback = lambda asked: time.sleep(0.2) or "page"
    with ThreadPoolExecutor(16) as pool:
        pages = list(pool.map(fetchonce.fetch, [origin.url("/threads")] * 16))
    pages += new_client().fetch_many([origin.url("/tasks")] * 16)
    assert {page.text for page in pages} == {"page"}
    assert origin.count() == 2


def test_processes_that_miss_at_once_cause_one_request(origin):
    url = origin.route("/a", lambda asked: time.sleep(1) or "page")
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: python(FETCH, url), range(4))) == {"page\n"}
    assert origin.count() == 1


def test_a_holder_that_dies_frees_its_key(origin):
    over = threading.Event()
    url = origin.route("/a", lambda asked: "page" if origin.count() > 1 else over.wait() and "")
    with subprocess.Popen(python_line(FETCH, url)) as holder:
        wait_until(origin.count)
        threading.Timer(0.2, holder.kill).start()
        assert fetchonce.fetch(url, timeout=None).text == "page"
    over.set()


def test_many_threads_while_entries_expire_and_are_collected(origin, caplog):
    origin.fallback = lambda asked: asked.path
    client = fetchonce.Client(ttl=0.05)
    with ThreadPoolExecutor(64) as pool:
        pages = [pool.submit(client.fetch, origin.url(f"/{n % 5}")) for n in range(5000)]
        while not pages[-1].done():
            client.cache.gc(older_than=0)
    assert [page.result().text for page in pages] == [f"/{n % 5}" for n in range(5000)]
    assert warnings(caplog) == []


def test_a_cache_that_is_open_twice_survives_a_fork(origin, cache):
    origin.fallback = lambda asked: asked.path
    program = """
        import fetchonce, logging, os, sys
        logging.basicConfig(stream=sys.stdout)
        clients = [fetchonce.Client(), fetchonce.Client()]
        def work(name):
            for n in range(40):
                assert clients[n % 2].fetch(f"{sys.argv[1]}{name}{n}").text == f"/{name}{n}"
        work("before")
        children = []
        for name in "abc":
            if not (child := os.fork()):
                work(name), work("shared")
                sys.exit()
            children.append(child)
        work("shared")
        assert [os.waitpid(child, 0)[1] for child in children] == [0, 0, 0]
        work("a")
    """
    assert python(program, origin.url()) == ""
    assert sql(cache, "PRAGMA integrity_check") == [("ok",)]
    assert origin.count() == 5 * 40


def test_what_was_returned_survives_kill_9(origin, cache):
    origin.fallback = noise(50_000)
    program = """
        import fetchonce, itertools, sys
        for n in itertools.count():
            print(fetchonce.fetch(f"{sys.argv[1]}-{n}").url, flush=True)
    """
    for round_number in range(3):
        line = python_line(program, origin.url(f"/{round_number}"))
        with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as writer:
            urls = [writer.stdout.readline() for _ in range(10 + round_number)]
            writer.kill()
            urls += writer.stdout.readlines()
        assert all(len(fetchonce.fetch(url, offline=True).content) == 50_000 for url in urls)
    assert sql(cache, "PRAGMA integrity_check") == [("ok",)]


def test_collection_runs_unasked_and_gives_space_back(origin, cache, clock):
    origin.fallback = noise(1_000_000)
    with fetchonce.Client() as client:
        for number in range(100):
            client.fetch(origin.url(f"/{number}"))
        kept = [origin.url(path) for path in ("/forever", "/0", "/1")]
        client.fetch(kept[0], ttl="forever")
        client.fetch(kept[1], ttl="90d")
        clock.advance(20 * DAY)
        client.fetch(kept[2], offline=True)
    clock.advance(11 * DAY)
    with fetchonce.Client(offline=True) as client:
        client.fetch(kept[0])
    assert on_disk(cache) > 100_000_000
    with fetchonce.Client() as client:
        for number in range(50):
            client.fetch(origin.serve(f"/small{number}", b"page"))
    assert on_disk(cache) < 6_000_000
    assert all(fetchonce.fetch(url, offline=True).ok for url in kept)


def test_uses_are_saved_in_batches_however_long_a_program_runs(origin, cache, clock):
    url, saved = origin.serve("/a", "a"), set()
    with fetchonce.Client() as client:
        for _ in range(50):
            clock.advance(1)
            client.fetch(url)
            saved.update(sql(cache, "SELECT used_at FROM ledger"))
    assert 3 < len(saved) < 10


def test_an_entry_that_is_used_after_it_was_ranked_for_eviction_stays(origin, clock, monkeypatch):
    monkeypatch.setattr("fetchonce.store.collector._CANDIDATES", 25)  # As in a very large cache.
    urls = [origin.serve(f"/{n}", random.Random(n).randbytes(50_000)) for n in range(70)]
    with fetchonce.Client(max_size="2MB", ttl="7d") as client:
        for number, url in enumerate(urls):
            clock.advance(1)
            client.fetch(url)
            if number > 45:  # After the first eviction.
                assert client.fetch(urls[20]).from_cache
        left = [entry.url for entry in client.cache.ls()]
    assert urls[20] in left and urls[21] not in left


def test_past_max_size_the_least_recently_used_go(origin, cache, clock, caplog):
    origin.fallback = noise(100_000)
    fetchonce.fetch(origin.url("/forever"), ttl="forever", max_size="3MB")
    with fetchonce.Client() as client:  # The cache remembers its size.
        for number in range(100):
            clock.advance(1)
            client.fetch(origin.url(f"/{number}"))
            client.fetch(origin.url("/favourite"))
    assert on_disk(cache) < 3_500_000
    assert origin.count("/favourite") == 1
    hits = [fetchonce.fetch(origin.url(path)).from_cache for path in ("/forever", "/99", "/0")]
    assert hits == [True, True, False]
    assert len(warnings(caplog)) == 1
    assert "max_size" in warnings(caplog)[0]


def test_a_client_can_be_sent_to_the_workers_of_a_pool(origin):
    urls = [origin.serve(f"/{number}", b"page") for number in range(4)]
    with (
        fetchonce.Client(ttl="1d", headers={"X-Study": "1"}) as client,
        ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool,
    ):
        client.fetch(urls[0])
        statuses = [page.cache_status for page in pool.map(client.fetch, urls)]
        assert statuses == ["hit", "miss", "miss", "miss"]
        assert all(client.fetch(url).from_cache for url in urls)


def test_a_damaged_entry_is_a_logged_miss(origin, cache, new_client, caplog):
    body = random.Random(1).randbytes(1000)
    url = origin.serve("/a", body)
    with new_client() as client:
        client.fetch(url)
    file = cache / "fetchonce.db"
    file.write_bytes(file.read_bytes().replace(body[500:510], bytes(10)))
    client = new_client()
    pages = [client.fetch(url) for _ in range(2)]
    assert [(page.content, page.from_cache) for page in pages] == [(body, False), (body, True)]
    assert len(warnings(caplog)) == 1


def test_a_damaged_database_is_moved_aside(origin, cache, new_client, caplog):
    cache.mkdir()
    (cache / "fetchonce.db").write_bytes(b"rubbish" * 1000)
    client, url = new_client(), origin.serve("/a", b"page")
    assert [client.fetch(url).from_cache for _ in range(2)] == [False, True]
    assert [path.read_bytes() for path in cache.glob("*.damaged-*")] == [b"rubbish" * 1000]
    assert len(warnings(caplog)) == 1


def test_it_needs_no_function_that_sqlite_3_26_lacks(origin, monkeypatch, caplog):
    def connect(*arguments, usual=sqlite3.connect, **named):
        connection = usual(*arguments, **named)
        connection.set_authorizer(
            lambda action, _, name, *rest: (
                action == sqlite3.SQLITE_FUNCTION and name in ("iif", "sign", "unixepoch")
            )
        )
        return connection

    monkeypatch.setattr(sqlite3, "connect", connect)
    url = origin.serve("/a", "a")
    assert [fetchonce.fetch(url).from_cache for _ in range(2)] == [False, True]
    assert not warnings(caplog)


def test_a_newer_format_is_refused_and_left_untouched(origin, cache, new_client):
    with new_client() as client:
        client.fetch(origin.url())
    sql(cache, "PRAGMA user_version = 999")
    before = (cache / "fetchonce.db").read_bytes()
    with pytest.raises(fetchonce.CacheFormatError, match="format 999"):
        new_client().fetch(origin.url())
    assert (cache / "fetchonce.db").read_bytes() == before


def test_a_cache_that_cannot_be_made_costs_one_warning(origin, tmp_path, new_client, caplog):
    (tmp_path / "file").touch()
    client, url = (
        new_client(cache=tmp_path / "file" / "below", rate="500/s"),
        origin.serve("/a", "a"),
    )
    assert [client.fetch(url).text for _ in range(3)] == ["a"] * 3
    with pytest.raises(fetchonce.NotCached):
        client.fetch(url, offline=True)
    assert len(warnings(caplog)) == 1


def test_a_full_disk_loses_nothing(origin):
    origin.fallback = noise(200_000)
    program = """
        import fetchonce, logging, resource, signal, sys
        logging.basicConfig(stream=sys.stdout)
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        fetchonce.fetch(sys.argv[1] + "old")
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, -1))
        assert all(len(fetchonce.fetch(f"{sys.argv[1]}{n}").content) == 200_000 for n in range(5))
    """
    assert python(program, origin.url()).count("WARNING") == 1
    assert fetchonce.fetch(origin.url("/old")).from_cache


def test_deleting_the_folder_clears_the_cache(origin, cache, new_client):
    client, url = new_client(), origin.serve("/a", b"page")
    client.fetch(url)
    shutil.rmtree(cache)
    assert [client.fetch(url).from_cache for _ in range(2)] == [False, True]


def test_the_cache_is_private_and_made_only_when_used(origin, cache):
    client = fetchonce.Client()
    assert not cache.exists()
    client.fetch(origin.url())
    for path in (cache, *cache.glob("fetchonce.db*")):
        assert not stat.S_IMODE(os.stat(path).st_mode) & 0o077
