"""`fetch` and its kin against requests-cache and hishel, each with a persistent cache."""

import asyncio
import hashlib
import json
import os
import random
import resource
import sqlite3
import statistics
from contextlib import ExitStack, closing, contextmanager
from importlib import import_module

import fetchonce
from benchmarks import filling, lab
from benchmarks.bare_cache import BareCache
from benchmarks.report import Row
from benchmarks.timing import microseconds_per_call

CACHEABLE = 'add_header Cache-Control "max-age=3600";'
OURS, FLOOR = "fetchonce", "floor"

# Each makes `get`, given `folder`. They are source text, so that a new process can run them too.
OPENERS = {
    OURS: "import fetchonce\nclient = fetchonce.Client(cache=folder)\nget = client.fetch",
    "requests-cache": (
        "import requests_cache\n"
        "client = requests_cache.CachedSession(folder + '/cache', expire_after=3600)\n"
        "get = client.get"
    ),
    **{
        f"hishel/{library}": (
            f"import hishel, hishel.{library}\n"
            "storage = hishel.SqliteStorage(database_path=folder + '/cache.db')\n"
            f"client = hishel.{library}.CacheClient(storage=storage)\n"
            "get = client.get"
        )
        for library in ("httpx", "httpx2")
    },
}


def small_json(root, count):
    """Writes documents of about 2 KB, and gives their paths."""
    root.mkdir()
    choose = random.Random(1)
    for number in range(count):
        rows = [
            {
                "id": choose.randrange(10**9),
                "name": choose.randbytes(12).hex(),
                "score": choose.random(),
            }
            for _ in range(24)
        ]
        (root / f"{number}.json").write_text(json.dumps({"page": number, "rows": rows}))
    return [f"/{number}.json" for number in range(count)]


def price_list(count, seed):
    choose = random.Random(seed)
    return json.dumps(
        [
            {"id": number, "city": f"City {choose.randrange(500)}", "price": choose.random()}
            for number in range(count)
        ]
    )


@contextmanager
def sample(kind, folder, quick):
    """Gives a site, and its bodies by URL."""
    root = lab.PYTHON_DOCS if kind == "pages" else folder / "site"
    paths = lab.doc_pages() if kind == "pages" else small_json(root, 1000)
    with lab.nginx(root, CACHEABLE) as site:
        paths = paths[:: 20 if quick else 1]
        yield site, {site.url + path: (root / path[1:]).read_bytes() for path in paths}


@contextmanager
def clients(folder):
    """Each contender's `get`, by name."""
    with ExitStack() as stack:
        gets = {}
        for name, opener in OPENERS.items():
            cache_folder(folder, name).mkdir(exist_ok=True)
            names = {"folder": str(cache_folder(folder, name))}
            exec(opener, names)
            stack.callback(names["client"].close)
            gets[name] = names["get"]
        yield gets


@contextmanager
def opened(folder):
    """For each contender and the floor, a function from URLs to the sizes of their bodies."""
    with clients(folder) as gets, closing(BareCache(folder)) as bare:
        yield {
            name: lambda urls, get=get: [len(get(url).content) for url in urls]
            for name, get in (gets | {FLOOR: bare.get}).items()
        }


def cache_folder(folder, name):
    return folder / name.replace("/", "-")


def checker(bodies):
    def check(name, urls, sizes):
        assert sizes == [len(bodies[url]) for url in urls], f"{name} gave a wrong body"

    return check


def row(name, unit, figures, target, note=""):
    peers = {peer: value for peer, value in figures.items() if not peer.startswith((OURS, FLOOR))}
    return Row(name, unit, figures[OURS], peers, target, note=note, floor=figures.get(FLOOR))


def _hits_and_misses(kind, folder, quick, miss_target, hit_target):
    with sample(kind, folder, quick) as (site, bodies), opened(folder) as getters:
        urls, check = list(bodies), checker(bodies)
        misses = microseconds_per_call(getters, [urls[part::7] for part in range(7)], check)
        own = str(cache_folder(folder, OURS))
        getters[f"{OURS}.fetch"] = lambda urls: [
            len(fetchonce.fetch(url, cache=own).content) for url in urls
        ]
        hits = microseconds_per_call(getters, [urls] * 7, check)
        assert site.requests == len(misses) * len(urls), "a hit reached the server"
    note = f"`Client.fetch`; `fetchonce.fetch` takes {hits[f'{OURS}.fetch']:.0f}"
    return [
        row(f"Hit, {kind}", "µs", hits, hit_target, note),
        row(f"Miss and store, {kind}", "µs", misses, miss_target),
    ]


def pages(folder, quick):
    rows = _hits_and_misses("pages", folder, quick, 2, 3)
    sizes = {name: lab.megabytes_on_disk(cache_folder(folder, name)) for name in OPENERS}
    return [*rows, row("Size on disk, pages", "MB", sizes, 5)]


def small(folder, quick):
    return _hits_and_misses("small JSON", folder, quick, 2.5, 8)


def async_hits(folder, quick):
    import hishel

    own = str(folder / OURS)
    getters = {OURS: lambda url: fetchonce.afetch(url, cache=own)}
    with sample("small JSON", folder, quick) as (site, bodies), asyncio.Runner() as runner:
        clients = []
        for library in ("httpx", "httpx2"):
            storage = hishel.AsyncSqliteStorage(database_path=str(folder / f"{library}.db"))
            clients.append(import_module(f"hishel.{library}").AsyncCacheClient(storage=storage))
            getters[f"hishel/{library}"] = clients[-1].get

        async def sizes(get, urls):
            return [len((await get(url)).content) for url in urls]

        runs = {n: lambda urls, get=get: runner.run(sizes(get, urls)) for n, get in getters.items()}
        urls = list(bodies)[:400]
        for fill in runs.values():
            fill(urls)
        hits = microseconds_per_call(runs, [urls] * 7, checker(bodies))
        for client in clients:
            runner.run(client.aclose())
        assert site.requests == len(getters) * len(urls), "a hit reached the server"
    return [row("Hit through `afetch`, small JSON", "µs", hits, 15)]


def new_process(folder, quick):
    programs = {
        name: f"import sys\nfolder = sys.argv[1]\n{opener}\nget(sys.argv[2]).content"
        for name, opener in OPENERS.items()
    } | {FLOOR: "import ada_url, sqlite3, zstandard"}
    times = {name: [] for name in programs}
    with sample("pages", folder, quick=True) as (site, bodies):
        url = next(iter(bodies))
        with clients(folder) as gets:
            for get in gets.values():
                get(url)
        for _ in range(3 if quick else 15):
            for name, program in programs.items():
                done = lab.run_python("-c", program, cache_folder(folder, name), url)
                times[name].append(done.seconds * 1000)
        assert site.requests == len(OPENERS), "a hit reached the server"
    medians = {name: statistics.median(values) for name, values in times.items()}
    return [row("New process: import and one hit", "ms", medians, 4)]


def item_url(number):
    return f"http://api.localhost/items/{number}"


def among_many(folder, quick):
    """Hits in random order, with the saving of their uses, once each file has been read."""
    counts = (100, 10_000) if quick else (10_000, 1_000_000)
    small_json(folder / "site", 1)
    body, contenders = (folder / "site" / "0.json").read_bytes(), {}
    for count in counts:
        cache = folder / str(count)
        filling.fill(cache, ((item_url(number), body, 0) for number in range(count)))
        with closing(sqlite3.connect(cache / "fetchonce.db")) as database:
            keys = [key for (key,) in database.execute("SELECT key FROM entries")]

        def hit_all(shares, cache=cache, count=count):
            with fetchonce.Client(cache=cache, offline=True) as client:
                return {len(client.fetch(item_url(int(s * count))).content) > 0 for s in shares}

        def read_all(shares, cache=cache, keys=keys):
            sql = "SELECT record FROM entries WHERE key = ?"
            with closing(sqlite3.connect(cache / "fetchonce.db")) as database:
                database.execute("PRAGMA cache_size = -16384")
                picked = (keys[int((1 - share) * (len(keys) - 1))] for share in shares)
                return {len(database.execute(sql, (key,)).fetchall()) > 0 for key in picked}

        contenders |= {(OURS, count): hit_all, (FLOOR, count): read_all}
    for count in counts:
        with (folder / str(count) / "fetchonce.db").open("rb") as database:
            os.fsync(database)
            hashlib.file_digest(database, "md5")

    def check(name, shares, found):
        assert found == {True}

    choose = random.Random(1)
    rounds = [[choose.random() for _ in range(20_000)] for _ in range(7)]
    blocks = resource.getrusage(resource.RUSAGE_SELF).ru_inblock
    few, bare_few, many, bare_many = microseconds_per_call(contenders, rounds, check).values()
    from_disk = (resource.getrusage(resource.RUSAGE_SELF).ru_inblock - blocks) * 512 / 1e6
    name = f"Hit among {counts[1]:,} entries, over one among {counts[0]:,}"
    note = (
        f"{many:.1f} and {few:.1f} µs, in random order; SQLite's read alone takes"
        f" {bare_many:.1f} and {bare_few:.1f}; {from_disk:.0f} MB came from disk"
    )
    return [
        Row(name, "×", many / few, at_most=1.5, note=note, floor=1 + (bare_many - bare_few) / few)
    ]


def memory(folder, quick):
    count, size = (2000, 50 * 10**6) if quick else (100_000, 2 * 10**9)
    small_json(folder / "site", 1)
    block = random.Random(1).randbytes(10**6)
    with (folder / "site" / "big.bin").open("wb") as big:
        big.writelines(block for _ in range(size // len(block)))
    many = f"""import fetchonce, sys
urls = (f"{{sys.argv[1]}}/items/{{number}}" for number in range({count}))
assert sum(page.ok for page in fetchonce.fetch_many(urls)) == {count}"""
    save = "import fetchonce, sys; fetchonce.download(*sys.argv[1:])"
    env = {"FETCHONCE_CACHE": folder / "cache"}
    with lab.nginx(folder / "site", "location /items { try_files /0.json =404; }") as site:
        cold, warm = (lab.run_python("-c", many, site.url, env=env) for _ in range(2))
        saved = lab.run_python("-c", save, f"{site.url}/big.bin", folder / "big.bin", env=env)
        assert (site.requests, (folder / "big.bin").stat().st_size) == (count + 1, size)
    times = f"{cold.seconds:.1f} s cold, {warm.seconds:.1f} s warm"
    peak = max(cold.peak_megabytes, warm.peak_megabytes)
    return [
        Row(f"Memory, `fetch_many` over {count:,} URLs", "MB", peak, at_most=150, note=times),
        Row(
            f"Memory, `download` of {size / 1e9:g} GB",
            "MB",
            saved.peak_megabytes,
            at_most=150,
            note=f"{saved.seconds:.1f} s",
        ),
    ]


MEASUREMENTS = [pages, small, async_hits, new_process, memory, among_many]
