"""Each integration against the fastest cache for the same library, and that library's floor.

The floor is the library alone, handed a response that is already in memory. A hit can be
under it, since the cached clients skip what a plain hit does not need.
"""

import asyncio
import io
from contextlib import AsyncExitStack
from functools import partial
from importlib import import_module
from types import SimpleNamespace

from benchmarks.report import Row
from benchmarks.suites.core import OURS, checker, sample
from benchmarks.timing import microseconds_per_call

FLOOR, UNCACHED = "floor", "uncached"
ROUNDS = 7


def _requests_clients(folder, bodies):
    import hishel.requests
    import requests
    import requests_cache
    import urllib3

    from fetchonce.integrations.requests import CachedSession

    class Canned(requests.adapters.HTTPAdapter):
        def send(self, request, **_):
            raw = urllib3.HTTPResponse(
                io.BytesIO(bodies[request.url]), {}, 200, preload_content=False
            )
            return self.build_response(request, raw)

    def mounting(adapter):
        session = requests.Session()
        session.mount("http://", adapter)
        return session

    storage = hishel.SqliteStorage(database_path=str(folder / "hishel.db"))
    return {
        OURS: CachedSession(cache=folder / OURS),
        "hishel": mounting(hishel.requests.CacheAdapter(storage=storage)),
        "requests-cache": requests_cache.CachedSession(str(folder / "peer"), expire_after=3600),
        FLOOR: mounting(Canned()),
        UNCACHED: requests.Session(),
    }


def _httpx_clients(name, prefix, folder, bodies):
    import hishel

    library = import_module(name)

    def canned(request):
        return library.Response(200, stream=library.ByteStream(bodies[str(request.url)]))

    ours = getattr(import_module(f"fetchonce.integrations.{name}"), f"{prefix}CachedClient")
    peer = getattr(import_module(f"hishel.{name}"), f"{prefix}CacheClient")
    storage = getattr(hishel, f"{prefix}SqliteStorage")(database_path=str(folder / "hishel.db"))
    return {
        OURS: ours(cache=folder / OURS),
        "hishel": peer(storage=storage),
        FLOOR: getattr(library, f"{prefix}Client")(transport=library.MockTransport(canned)),
        UNCACHED: getattr(library, f"{prefix}Client")(),
    }


def _aiohttp_clients(folder, bodies):
    import aiohttp
    import aiohttp_client_cache

    async def canned(request, send):
        response = aiohttp.ClientResponse(
            request.method,
            request.url,
            **dict.fromkeys(["writer", "continue100", "timer", "session"]),
            request_info=request.request_info,
            traces=[],
            loop=request.loop,
            stream_writer=SimpleNamespace(output_size=0),
        )
        response.status, response.reason, response._body = 200, "OK", bodies[str(request.url)]
        return response

    from fetchonce.integrations.aiohttp import CachedSession

    backend = aiohttp_client_cache.SQLiteBackend(str(folder / "peer"), expire_after=3600)
    return {
        OURS: CachedSession(cache=folder / OURS),
        "aiohttp-client-cache": aiohttp_client_cache.CachedSession(cache=backend),
        FLOOR: aiohttp.ClientSession(middlewares=[canned]),
        UNCACHED: aiohttp.ClientSession(),
    }


async def _blocking_sizes(client, urls):
    return [len(client.get(url).content) for url in urls]


async def _httpx_sizes(client, urls):
    return [len((await client.get(url)).content) for url in urls]


async def _aiohttp_sizes(client, urls):
    sizes = []
    for url in urls:
        async with client.get(url) as response:
            sizes.append(len(await response.read()))
    return sizes


def _misses_and_hits(new_clients, sizes, kind, folder, quick):
    """Microseconds for each, by contender."""
    stack = AsyncExitStack()

    async def open_all(bodies):
        clients = new_clients(folder, bodies)
        for client in clients.values():
            if hasattr(client, "__aenter__"):
                await stack.enter_async_context(client)
            else:
                stack.enter_context(client)
        return clients

    folder.mkdir()
    with sample(kind, folder, quick) as (site, bodies), asyncio.Runner() as runner:
        clients = runner.run(open_all(bodies))
        try:
            runs = {
                name: lambda urls, client=client: runner.run(sizes(client, urls))
                for name, client in clients.items()
            }
            urls, check = list(bodies)[:350], checker(bodies)
            misses = microseconds_per_call(runs, [urls[n::ROUNDS] for n in range(ROUNDS)], check)
            del runs[UNCACHED]
            hits = microseconds_per_call(runs, [urls] * ROUNDS, check)
        finally:
            runner.run(stack.aclose())
        assert site.requests == (len(clients) - 1) * len(urls), "a hit reached the server"
    return misses, hits


def _row(name, figures, target=None, note=""):
    peers = {peer: value for peer, value in figures.items() if peer not in (OURS, FLOOR, UNCACHED)}
    return Row(name, "µs", figures[OURS], peers, target, note=note)


def _measurement(label, new_clients, sizes, target, second_targets=()):
    def measure(folder, quick):
        timed = partial(_misses_and_hits, new_clients, sizes)
        misses, hits = timed("small JSON", folder / "small", quick)
        _, page_hits = timed("pages", folder / "pages", quick)
        note = f"The library's floor is {hits[FLOOR]:.0f}"
        uncached = f"With no cache, {misses[UNCACHED]:.0f}"
        name = f"Hit through {label}, small JSON"
        return [
            _row(name, hits, target, note),
            *(
                Row(name, "µs", hits[OURS], {peer: hits[peer]}, times)
                for peer, times in second_targets
            ),
            _row(f"Hit through {label}, pages", page_hits),
            _row(f"Miss and store through {label}, small JSON", misses, note=uncached),
        ]

    measure.__name__ = label.replace(" ", "_")
    return measure


MEASUREMENTS = [
    _measurement("requests", _requests_clients, _blocking_sizes, 1.6, [("requests-cache", 2)]),
    *(
        _measurement(name, partial(_httpx_clients, name, ""), _blocking_sizes, 1.5)
        for name in ("httpx", "httpx2")
    ),
    *(
        _measurement(f"async {name}", partial(_httpx_clients, name, "Async"), _httpx_sizes, 5)
        for name in ("httpx", "httpx2")
    ),
    _measurement("aiohttp", _aiohttp_clients, _aiohttp_sizes, 5),
]
