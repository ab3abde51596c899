"""`cache="redis://…"`, as programs on several machines use it."""

import asyncio
import random
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.processes import command, python, python_line, wait_until

import fetchonce

FETCH = "import fetchonce, sys; print(fetchonce.fetch(sys.argv[1], cache=sys.argv[2]).text)"
DAY = 86400


def noise(size):
    return lambda asked: random.Random(asked.path).randbytes(size)


def entry_names(server):
    return [name for name in server.names() if name.startswith("fetchonce:entry:")]


def test_what_one_process_fetched_is_a_hit_in_another(empty_redis, origin, fetch, cache):
    url = origin.serve("/a", "page")
    assert command("get", url, "--cache", empty_redis.url).stdout == b"page"
    page = fetch(url, cache=empty_redis.url, offline=True)
    assert (page.text, page.cache_status, origin.count()) == ("page", "hit", 1)
    assert not cache.exists()


def test_databases_are_separate_caches(empty_redis, origin, monkeypatch):
    url = origin.serve("/a", "page")
    monkeypatch.setenv("FETCHONCE_CACHE", empty_redis.url.removesuffix("/0"))
    caches = [{}, {"cache": empty_redis.url}, {"cache": empty_redis.url[:-1] + "3"}]
    assert [fetchonce.fetch(url, **cache).from_cache for cache in caches] == [False, True, False]


def test_threads_tasks_and_processes_that_miss_at_once_cause_one_request(empty_redis, origin):
    url, cache = origin.route("/a", lambda asked: time.sleep(1) or "page"), empty_redis.url

    async def in_tasks():
        return await asyncio.gather(*(fetchonce.afetch(url, cache=cache) for _ in range(50)))

    with ThreadPoolExecutor(16) as pool:
        processes = [pool.submit(python, FETCH, url, cache) for _ in range(3)]
        wait_until(origin.count)
        threads = [pool.submit(fetchonce.fetch, url, cache=cache) for _ in range(8)]
        pages = asyncio.run(in_tasks()) + [thread.result() for thread in threads]
    assert {page.text for page in pages} | {one.result().strip() for one in processes} == {"page"}
    assert origin.count() == 1
    assert not [name for name in empty_redis.names() if ":lease:" in name]


def test_a_lease_is_renewed_while_its_holder_lives_and_lapses_when_it_dies(empty_redis, origin):
    over, client = threading.Event(), empty_redis.client
    url = origin.route("/a", lambda asked: "page" if origin.count() > 1 else over.wait() and "")
    with subprocess.Popen(python_line(FETCH, url, empty_redis.url)) as holder:
        wait_until(origin.count)
        (lease,) = client.keys("fetchonce:lease:*")
        first_expiry = client.pexpiretime(lease)
        wait_until(lambda: client.pexpiretime(lease) > first_expiry)
        holder.kill()
    assert 0 < client.pttl(lease) <= 10_000
    client.pexpire(lease, 300)
    assert fetchonce.fetch(url, cache=empty_redis.url, timeout=None).text == "page"
    over.set()


def test_rate_holds_across_processes_whose_clocks_differ(empty_redis, origin):
    origin.fallback = lambda asked: "page"
    program = """
        import fetchonce, sys, time
        real, skew = time.time, int(sys.argv[3])
        time.time = lambda: real() + skew
        urls = [f"{sys.argv[1]}{skew}/{number}" for number in range(10)]
        assert all(page.ok for page in fetchonce.fetch_many(urls, cache=sys.argv[2], rate="20/s"))
    """
    with ThreadPoolExecutor(3) as pool:
        list(
            pool.map(
                lambda skew: python(program, origin.url(), empty_redis.url, skew), (-90, 0, 90)
            )
        )
    times = sorted(asked.at for asked in origin.requests)
    assert len(times) == 30
    # A loaded machine may deliver one request late, and so closer to the next.
    assert max(sum(at <= other < at + 0.5 for other in times) for at in times) <= 13


def test_a_forked_child_has_connections_of_its_own(empty_redis, origin):
    origin.fallback = lambda asked: asked.path
    program = """
        import fetchonce, os, sys
        get = lambda path: fetchonce.fetch(sys.argv[1] + path, cache=sys.argv[2]).text
        get("first")
        child = os.fork()
        path = "parent" if child else "child"
        assert all(get(path) == "/" + path for _ in range(300))
        if child:
            assert os.waitpid(child, 0)[1] == 0
    """
    python(program, origin.url(), empty_redis.url)
    assert origin.count() == 3


def test_no_secret_of_a_request_rests_in_redis(new_redis, origin):
    server = new_redis("--rdbcompression", "no")
    origin.serve("/a", "page")
    url, headers = origin.url("/a?api_key=s3cret1"), {"Authorization": "Bearer s3cret2"}
    fetchonce.fetch(url, headers=headers, cookies={"id": "s3cret3"}, cache=server.url, rate="9/s")
    assert b"/a?api_key=" in server.snapshot() and b"s3cret" not in server.snapshot()


def test_collection_runs_unasked_and_leaves_no_trace(redis_server, origin, clock):
    origin.fallback = noise(100)
    for number in range(20):
        fetchonce.fetch(origin.url(f"/{number}"), cache=redis_server.url)
    clock.advance(31 * DAY)
    fetchonce.fetch(origin.url("/last"), cache=redis_server.url).forget()
    assert redis_server.names() == ["fetchonce:meta"]
    assert redis_server.client.hget("fetchonce:meta", "size") == b"0"


def test_max_size_is_remembered_and_spares_other_keys(empty_redis, origin):
    origin.fallback = noise(100_000)
    empty_redis.client.set("not ours", "kept")
    command("get", origin.url("/first"), "--cache", empty_redis.url, "--max-size", "1MB")
    for number in range(30):
        fetchonce.fetch(origin.url(f"/{number}"), cache=empty_redis.url)
    assert 7 <= len(entry_names(empty_redis)) <= 10
    assert empty_redis.client.get("not ours") == b"kept"


def test_max_size_holds_after_a_restart_without_data(redis_server, origin):
    origin.fallback = noise(100_000)
    with fetchonce.Client(cache=redis_server.url, max_size="1MB") as client:
        redis_server.stop()
        redis_server.start()
        for number in range(30):
            client.fetch(origin.url(f"/{number}"))
    assert 7 <= len(entry_names(redis_server)) <= 10


@pytest.mark.parametrize(
    ("options", "share"), [({}, 0.5), ({"max_size": "1GB"}, 0.75), ({"ttl": "forever"}, 0.75)]
)
def test_the_cache_leaves_room_in_a_redis_with_maxmemory(new_redis, origin, options, share):
    server = new_redis("--maxmemory", 16_000_000)
    origin.fallback = noise(160_000)
    with fetchonce.Client(cache=server.url, **options) as client:
        assert all(client.fetch(origin.url(f"/{number}")).ok for number in range(120))
    assert 0.75 * share <= len(entry_names(server)) / 100 <= share
    assert server.client.set("queue", bytes(500_000))


def test_a_redis_that_others_have_filled_still_serves_and_expires(new_redis, origin, warnings):
    server = new_redis()
    origin.fallback = lambda asked: "page"
    with fetchonce.Client(cache=server.url) as client:
        client.fetch(origin.url("/a"))
        server.client.config_set("maxmemory", 1)
        assert client.fetch(origin.url("/b")).text == "page"
        assert client.fetch(origin.url("/a")).from_cache
        client.fetch(origin.url("/a"), method="PUT")
        assert not client.fetch(origin.url("/a")).from_cache
    assert sum("failed" in warning for warning in warnings()) == 1


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_entry_is_a_logged_miss(redis_server, origin, fetch, warnings, seed):
    url, choose = origin.serve("/a", "page" * 100), random.Random(seed)
    fetch(url, cache=redis_server.url)
    (name,) = entry_names(redis_server)
    for _ in range(10):
        value = bytearray(redis_server.client.get(name))
        place = choose.randrange(1, len(value))
        value[place] ^= choose.randrange(1, 256)
        redis_server.client.set(name, bytes(value[:place] if seed % 2 else value))
        page = fetch(url, cache=redis_server.url)
        assert (page.text, page.cache_status) == ("page" * 100, "miss")
    assert ["damaged" in warning for warning in warnings()] == [True]


def test_verifying_drops_what_is_damaged_or_was_evicted(new_store, empty_redis, entry):
    store = new_store("redis")
    for number in range(4):
        store.save(entry(number), DAY, entry(number))
    empty_redis.client.append(f"fetchonce:entry:{entry(0).key.hex()}", "!")
    empty_redis.client.append(f"fetchonce:previous:{entry(1).key.hex()}", "!")
    empty_redis.client.delete(f"fetchonce:entry:{entry(2).key.hex()}")
    assert list(store.catalog.verify(repair=False)).count(False) == 2
    assert list(store.catalog.verify(repair=True)).count(False) == 2
    assert list(store.catalog.verify(repair=False)) == [True] * 3
    assert store.catalog.remove([entry(1).key, entry(3).key]) == 2
    assert store.catalog.size() == 0


def test_a_newer_format_is_refused_and_left_untouched(redis_server, origin, fetch):
    redis_server.client.hset("fetchonce:meta", "format", 99)
    with pytest.raises(fetchonce.Error, match="uses format 99"):
        fetch(origin.serve("/a"), cache=redis_server.url)
    assert redis_server.names() == ["fetchonce:meta"]
