"""Each integration against the fastest cache for the same library, and that library's floor.

A floor is the sum of two contenders in the same run: a bare table of compressed bodies, and the
library alone, which for a hit is handed a response from memory, and for a miss asks the server. A
hit can be under its floor, since the integrations skip what a plain hit does not need.
"""

import asyncio
import io
from collections.abc import Callable
from contextlib import AsyncExitStack, closing, contextmanager, nullcontext
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import NamedTuple

import fetchonce
from benchmarks import lab
from benchmarks.bare_table import BareTable
from benchmarks.report import Row
from benchmarks.suites.core import OURS, checker, price_list, small_json
from benchmarks.timing import microseconds_per_call

CANNED, UNCACHED, TABLE = "canned", "uncached", "table"
ROUNDS = 7
PIECE_BYTES = 1 << 16
# Without `public`, hishel stores nothing that was fetched with credentials.
CACHEABLE = 'add_header Cache-Control "public, max-age=3600";'
COOKIES = {"sessionid": "k3Jd81hfLq0zXv72mNb5", "lang": "en"}


class Case(NamedTuple):
    name: str
    serve: Callable
    """Given a folder, a context with a site and its bodies by URL."""
    signed_in: bool = False
    """With cookies, auth and a hook."""
    streamed: bool = False
    installed: bool = False
    """Through the library's own client, under `install()`."""


@contextmanager
def _serving(root, paths, server=None):
    with server or lab.nginx(root, CACHEABLE) as site:
        yield site, {site.url + path: (root / path[1:]).read_bytes() for path in paths}


def _small(folder, count):
    return _serving(folder / "site", small_json(folder / "site", count))


def _pages(folder, count):
    return _serving(lab.PYTHON_DOCS, lab.doc_pages()[:count])


def _images(folder, count):
    lab.doc_pages(lab.HANDBOOK, "debian-handbook")
    found = sorted(lab.HANDBOOK.glob("*/images/*.png"))[::4][:count]
    return _serving(lab.HANDBOOK, [f"/{p.relative_to(lab.HANDBOOK).as_posix()}" for p in found])


def _large(folder, count):
    text = price_list(count * 460, seed=2)
    paths = [f"/{number}.json" for number in range(ROUNDS)]
    (folder / "site").mkdir()
    for path in paths:
        (folder / "site" / path[1:]).write_text(text)
    return _serving(folder / "site", paths)


def _secure(folder, count):
    paths = lab.doc_pages(lab.HANDBOOK, "debian-handbook")[::9][:count]
    server = lab.secure_nginx(folder, lab.HANDBOOK, CACHEABLE + "gzip on;")
    return _serving(lab.HANDBOOK, paths, server)


SMALL, PAGES = Case("small JSON", _small), Case("pages", _pages)
UNTUNED = [
    Case("small JSON with cookies, auth and a hook", _small, signed_in=True),
    Case("small JSON under `install()`", _small, installed=True),
    Case("PNG images as streams", _images, streamed=True),
    Case("pages over TLS with gzip", _secure),
    Case("10 MB of JSON", _large),
]


def _requests_clients(case, folder, bodies):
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
        session.adapters.update(dict.fromkeys(session.adapters, adapter))
        return session

    storage = hishel.SqliteStorage(database_path=str(folder / "hishel.db"))
    sessions = {
        OURS: requests.Session() if case.installed else CachedSession(cache=folder / OURS),
        "hishel": mounting(hishel.requests.CacheAdapter(storage=storage)),
        "requests-cache": requests_cache.CachedSession(str(folder / "peer"), expire_after=3600),
        CANNED: mounting(Canned()),
        UNCACHED: requests.Session(),
    }
    for session in sessions.values() if case.signed_in else ():
        session.auth = "ann", "secret"
        session.cookies.update(COOKIES)
        session.hooks["response"].append(lambda response, **_: response.raise_for_status())
    return sessions


def _httpx_clients(name, prefix, case, folder, bodies):
    import hishel

    library = import_module(name)

    def canned(request):
        return library.Response(200, stream=library.ByteStream(bodies[str(request.url)]))

    async def check(response):
        response.raise_for_status()

    hooks = {"response": [check if prefix else library.Response.raise_for_status]}
    signed_in = {"auth": ("ann", "secret"), "cookies": COOKIES, "event_hooks": hooks}
    own = signed_in if case.signed_in else {}
    plain = getattr(library, f"{prefix}Client")
    ours = getattr(import_module(f"fetchonce.integrations.{name}"), f"{prefix}CachedClient")
    peer = getattr(import_module(f"hishel.{name}"), f"{prefix}CacheClient")
    storage = getattr(hishel, f"{prefix}SqliteStorage")(database_path=str(folder / "hishel.db"))
    return {
        OURS: plain(**own) if case.installed else ours(cache=folder / OURS, **own),
        "hishel": peer(storage=storage, **own),
        CANNED: plain(transport=library.MockTransport(canned), **own),
        UNCACHED: plain(**own),
    }


def _aiohttp_clients(case, folder, bodies):
    import ssl

    import aiohttp
    import aiohttp_client_cache

    from fetchonce.integrations.aiohttp import CachedSession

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
        if case.streamed:
            response.content = aiohttp.StreamReader(no_socket, 1 << 30, loop=request.loop)
            response.content.feed_data(response._body)
            response.content.feed_eof()
        return response

    no_socket = SimpleNamespace(resume_reading=lambda **_: None, _reading_paused=False)
    signed_in = {"headers": {"Authorization": "Basic YTpi"}, "cookies": COOKIES}

    def opened(session_class, **named):
        connector = aiohttp.TCPConnector(ssl=ssl.create_default_context())
        own = signed_in | {"raise_for_status": True} if case.signed_in else {}
        return session_class(connector=connector, **own, **named)

    backend = aiohttp_client_cache.SQLiteBackend(str(folder / "peer"), expire_after=3600)
    plain = aiohttp.ClientSession
    return {
        OURS: opened(plain) if case.installed else opened(CachedSession, cache=folder / OURS),
        "aiohttp-client-cache": opened(aiohttp_client_cache.CachedSession, cache=backend),
        CANNED: opened(plain, middlewares=[canned]),
        UNCACHED: opened(plain),
    }


async def _requests_size(client, url, streamed):
    if not streamed:
        return len(client.get(url).content)
    with client.get(url, stream=True) as response:
        return sum(map(len, response.iter_content(PIECE_BYTES)))


async def _httpx_size(client, url, streamed):
    if not streamed:
        return len(client.get(url).content)
    with client.stream("GET", url) as response:
        return sum(map(len, response.iter_bytes()))


async def _async_httpx_size(client, url, streamed):
    if not streamed:
        return len((await client.get(url)).content)
    async with client.stream("GET", url) as response:
        return sum([len(piece) async for piece in response.aiter_bytes()])


async def _aiohttp_size(client, url, streamed):
    async with client.get(url) as response:
        if not streamed:
            return len(await response.read())
        return sum([len(piece) async for piece in response.content.iter_chunked(PIECE_BYTES)])


class Library(NamedTuple):
    label: str
    new_clients: Callable
    size: Callable
    hit_target: float
    """On small JSON."""


def _misses_and_hits(library, case, folder, quick):
    """Microseconds for each, by contender."""
    folder.mkdir()
    stack = AsyncExitStack()

    async def open_all(bodies):
        clients = library.new_clients(case, folder, bodies)
        for client in clients.values():
            if hasattr(client, "__aenter__"):
                await stack.enter_async_context(client)
            else:
                stack.enter_context(client)
        return clients

    async def sizes(name, urls):
        is_installed = case.installed and name == OURS  # Else it would cache for the others too.
        with fetchonce.install(cache=folder / OURS) if is_installed else nullcontext():
            return [await library.size(clients[name], url, case.streamed) for url in urls]

    def from_table(urls):
        for url in urls:
            if (body := table.load(url)) is None:
                table.save(url, body := bodies[url])
            yield len(body)

    table = stack.enter_context(closing(BareTable(folder)))
    with case.serve(folder, 28 if quick else 350) as (site, bodies), asyncio.Runner() as runner:
        clients = runner.run(open_all(bodies))
        try:
            runs = {name: lambda urls, name=name: runner.run(sizes(name, urls)) for name in clients}
            runs[TABLE] = lambda urls: list(from_table(urls))
            urls, check = list(bodies), checker(bodies)
            misses = microseconds_per_call(runs, [urls[n::ROUNDS] for n in range(ROUNDS)], check)
            del runs[UNCACHED]
            hits = microseconds_per_call(runs, [urls] * ROUNDS, check)
        finally:
            runner.run(stack.aclose())
        assert site.requests == (len(clients) - 1) * len(urls), "a hit reached the server"
    return misses, hits


def _row(name, figures, alone, target=2, peers=None):
    """`alone` is the contender that is the library with no cache."""
    peers = {who: figures[who] for who in peers or figures.keys() - {OURS, CANNED, UNCACHED, TABLE}}
    floor, note = figures[alone] + figures[TABLE], f"the library alone {figures[alone]:,.0f}"
    return Row(name, "µs", figures[OURS], peers, target, note=note, floor=floor)


def _measurement(library, cases):
    def measure(folder, quick):
        for number, case in enumerate(cases):
            misses, hits = _misses_and_hits(library, case, folder / str(number), quick)
            what = f"through {library.label}, {case.name}"
            yield _row(f"Hit {what}", hits, CANNED, library.hit_target if case is SMALL else 2)
            if case is SMALL and "requests-cache" in hits:
                yield _row(f"Hit {what}", hits, CANNED, 2, ["requests-cache"])
            if case is not PAGES:
                yield _row(f"Miss and store {what}", misses, UNCACHED)

    measure.__name__ = library.label.replace(" ", "_") + ("_untuned" if cases is UNTUNED else "")
    return measure


_SCRIPT = """
import sys, requests
with requests.Session() as session:
    print(sum(len(session.get(f"{sys.argv[1]}?n={n}").content) for n in range(int(sys.argv[2]))))
"""


def ten_times(folder, quick):
    """A script under `exec`, as a whole process, less what it takes to fetch one URL."""
    few, script = 100 if quick else 2000, folder / "script.py"
    script.write_text(_SCRIPT)
    with _small(folder, 1) as (site, bodies):
        ((url, body),) = bodies.items()

        def run(count):
            cache = folder / str(count)
            done = lab.run_python("-m", "fetchonce", "exec", "--cache", cache, script, url, count)
            assert int(done.output) == count * len(body)
            return done

        for kind in ("misses", "hits"):
            one, usual, large = run(1), run(few), run(10 * few)
            assert site.requests == 1 + 11 * few
            each = (usual.cpu_seconds - one.cpu_seconds) / few * 1e6
            each_of_more = (large.cpu_seconds - one.cpu_seconds) / (10 * few) * 1e6
            yield Row(
                f"`exec`: each of {10 * few:,} {kind}, over each of {few:,}",
                "×",
                each_of_more / each,
                at_most=1.25,
                note=f"{each_of_more:,.0f} and {each:,.0f} µs of CPU; "
                f"{large.peak_megabytes:.0f} and {usual.peak_megabytes:.0f} MB",
            )


REQUESTS = Library("requests", _requests_clients, _requests_size, 1.6)
HTTPX, HTTPX2 = (
    Library(name, partial(_httpx_clients, name, ""), _httpx_size, 1.5)
    for name in ("httpx", "httpx2")
)
ASYNC_HTTPX, ASYNC_HTTPX2 = (
    Library(f"async {name}", partial(_httpx_clients, name, "Async"), _async_httpx_size, 5)
    for name in ("httpx", "httpx2")
)
AIOHTTP = Library("aiohttp", _aiohttp_clients, _aiohttp_size, 5)

MEASUREMENTS = [
    *(
        _measurement(library, [SMALL, PAGES])
        for library in (REQUESTS, HTTPX, HTTPX2, ASYNC_HTTPX, ASYNC_HTTPX2, AIOHTTP)
    ),
    *(_measurement(library, UNTUNED) for library in (REQUESTS, HTTPX, AIOHTTP)),
    ten_times,
]
