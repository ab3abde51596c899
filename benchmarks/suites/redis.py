"""`fetch` on Redis against requests-cache on the same Redis, and what an entry costs there."""

import asyncio
from contextlib import closing

import redis
import requests_cache

import fetchonce
from benchmarks import lab
from benchmarks.report import Row
from benchmarks.suites.core import OURS, checker, row, sample
from benchmarks.timing import microseconds_per_call

PEER = "requests-cache"
PEER_GET = """
import sys, redis, requests_cache
backend = requests_cache.RedisCache(connection=redis.Redis.from_url(sys.argv[2]))
print(requests_cache.CachedSession(backend=backend).get(sys.argv[1]).text)
"""


def _used_memory(server):
    return server.info("memory")["used_memory"]


def _each(get):
    return lambda urls: [len(get(url).content) for url in urls]


def _compare(kind, folder, quick, hit_target):
    with (
        sample(kind, folder, quick) as (site, bodies),
        lab.redis_server(folder) as cache,
        closing(redis.Redis.from_url(cache)) as server,
        fetchonce.Client(cache=cache) as client,
        asyncio.Runner() as runner,
    ):
        backend = requests_cache.RedisCache(connection=server)
        peer = requests_cache.CachedSession(backend=backend, expire_after=3600)
        getters = {OURS: _each(client.fetch), PEER: _each(peer.get)}
        urls, check, empty = list(bodies), checker(bodies), _used_memory(server)
        misses = microseconds_per_call(getters, [urls[part::7] for part in range(7)], check)

        async def afetch_all(urls):
            return [len((await fetchonce.afetch(url, cache=cache)).content) for url in urls]

        getters[f"{OURS}.fetch"] = _each(lambda url: fetchonce.fetch(url, cache=cache))
        getters[f"{OURS}.afetch"] = lambda urls: runner.run(afetch_all(urls))
        hits = microseconds_per_call(getters, [urls] * 7, check)
        assert site.requests == 2 * len(urls), "a hit reached the server"
        both = _used_memory(server)
        peer.cache.clear()
        sizes = {OURS: _used_memory(server) - empty, PEER: both - _used_memory(server)}
    note = f"`fetchonce.fetch` takes {hits[f'{OURS}.fetch']:.0f}, "
    note += f"`afetch` {hits[f'{OURS}.afetch']:.0f}"
    kilobytes = {name: size / len(urls) / 1000 for name, size in sizes.items()}
    return [
        row(f"Hit on Redis, {kind}", "µs", hits, hit_target, f"`Client.fetch`; {note}"),
        row(f"Miss and store on Redis, {kind}", "µs", misses, 2),
        row(f"Redis's memory for an entry, {kind}", "kB", kilobytes, None),
    ]


def small(folder, quick):
    return _compare("small JSON", folder, quick, 5)


def pages(folder, quick):
    return _compare("pages", folder, quick, 2)


def new_process(folder, quick):
    """A whole command, of which importing redis-py is the most."""
    (folder / "page.json").write_text("{}")
    with lab.nginx(folder) as site, lab.redis_server(folder) as cache:
        url = site.url + "/page.json"
        lines = [
            ("-m", "fetchonce", "get", url, "--cache", cache),
            ("-c", PEER_GET, url, cache),
            ("-c", "import redis, sys; redis.Redis.from_url(sys.argv[1]).get('a')", cache),
        ]
        rounds = [[lab.run_python(*line).seconds for line in lines] for _ in range(7)]
        assert site.requests == 2, "a hit reached the server"
    ours, theirs, floor = (1000 * min(seconds) for seconds in zip(*rounds[1:], strict=True))
    name, note = "A hit on Redis in a new process", "the floor imports redis-py and sends one GET"
    return [Row(name, "ms", ours, {PEER: theirs}, floor=floor, note=note)]


MEASUREMENTS = [small, pages, new_process]
