"""The core's paths on inputs and networks that nothing was tuned to."""

import asyncio
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import fetchonce
from benchmarks import lab
from benchmarks.report import Row
from benchmarks.suites.core import (
    CACHEABLE,
    OURS,
    checker,
    clients,
    opened,
    price_list,
    row,
    sample,
    small_json,
)
from benchmarks.timing import microseconds_per_call
from fetchonce import fetcher

LATENCY, AT_ONCE = 0.02, 16


def compare(name, folder, root, paths, server=None, unit="µs"):
    with server or lab.nginx(root, CACHEABLE) as site, opened(folder) as getters:
        bodies = {site.url + path: (root / path[1:]).read_bytes() for path in paths}
        urls, check = list(bodies), checker(bodies)
        misses = microseconds_per_call(getters, [urls[part::5] for part in range(5)], check)
        hits = microseconds_per_call(getters, [urls] * 3, check)
        assert site.requests == len(getters) * len(urls), "a hit reached the server"
    divisor = 1000 if unit == "ms" else 1
    return [
        row(f"{kind}, {name}", unit, {who: t / divisor for who, t in times.items()}, 2)
        for kind, times in (("Hit", hits), ("Miss and store", misses))
    ]


def other_site(folder, quick):
    paths = lab.doc_pages(lab.HANDBOOK, "debian-handbook")[:: 60 if quick else 3]
    return compare("pages in many languages", folder, lab.HANDBOOK, paths)


def images(folder, quick):
    lab.doc_pages(lab.HANDBOOK, "debian-handbook")
    found = sorted(lab.HANDBOOK.glob("*/images/*.png"))[:: 60 if quick else 4]
    paths = [f"/{path.relative_to(lab.HANDBOOK).as_posix()}" for path in found]
    return compare("PNG images", folder, lab.HANDBOOK, paths)


def large_json(folder, quick):
    paths = [f"/{number}.json" for number in range(5 if quick else 10)]
    (folder / "site").mkdir()
    for path in paths:
        (folder / "site" / path[1:]).write_text(price_list(16_000 if quick else 160_000, path))
    return compare("10 MB of JSON", folder, folder / "site", paths, unit="ms")


def ways_of_asking(folder, quick):
    """Hits as programs really ask for them, and with what they do next."""
    headers = {"User-Agent": "Mozilla/5.0", "Accept": "application/json", "X-Api-Key": "3f9a1c77"}
    cookies = {"Cookie": "session=a8f3k2j4h5g6f7d8s9a0; theme=dark"}
    ways = {
        "with `params`": lambda get, url: get(url, params={"q": "rye bread", "page": 2}).content,
        "with three headers": lambda get, url: get(url, headers=headers).content,
        "with two cookies": lambda get, url: get(url, headers=cookies).content,
        "and `.json()`": lambda get, url: get(url).json(),
        "and `.text`": lambda get, url: get(url).text,
    }
    rows = []
    with sample("small JSON", folder, quick) as (site, bodies), clients(folder) as gets:
        urls = list(bodies)[:200]

        def compare_hits(name, contenders):
            expected = {who: call_all(urls) for who, call_all in contenders.items()}
            sent = site.requests

            def check(who, urls, results):
                assert results == expected[OURS], f"{who} gave a wrong body"

            times = microseconds_per_call(contenders, [urls] * 5, check)
            assert site.requests == sent, "a hit reached the server"
            rows.append(row(f"Hit on small JSON, {name}", "µs", times, 2))

        def each(way):
            return {
                who: lambda urls, get=get: [way(get, url) for url in urls]
                for who, get in gets.items()
            }

        for name, way in ways.items():
            compare_hits(name, each(way))
        texts, own = each(ways["and `.text`"]), folder / OURS
        with fetchonce.Client(cache=own, ttl="http") as by_rules:
            ours = {OURS: lambda urls: [by_rules.fetch(url).text for url in urls]}
            compare_hits('under `ttl="http"`, and `.text`', texts | ours)
        ours = {OURS: lambda urls: [page.text for page in fetchonce.fetch_many(urls, cache=own)]}
        compare_hits("through `fetch_many`, and `.text`", texts | ours)
        with patch.dict(os.environ, FETCHONCE_CACHE=str(own)):
            ours = {OURS: lambda urls: [fetcher.WebpageFetch(url) for url in urls]}
            compare_hits("through `WebpageFetch`", texts | ours)
    return rows


def tenfold(folder, quick):
    """What a page or a megabyte costs in a job ten times the size."""
    site_folder, program = folder / "site", "import fetchonce, sys, time\n" + _TIMED
    site_folder.mkdir()
    (site_folder / "docs").symlink_to(lab.PYTHON_DOCS)
    pages, rows = lab.doc_pages()[:: 20 if quick else 1], []
    for times in (1, 10):
        (site_folder / f"{times}.json").write_text(
            price_list(times * (16_000 if quick else 160_000), 1)
        )
    jobs = {
        f"{len(pages) * 10:,} pages": lambda times: [
            f"/docs{page}?{copy}" for copy in range(times) for page in pages
        ],
        "100 MB of JSON": lambda times: [f"/{times}.json?{copy}" for copy in range(3)],
    }
    with lab.nginx(site_folder) as site:
        for name, paths in jobs.items():
            runs = {}
            for times in (1, 10):
                (folder / "urls").write_text("\n".join(site.url + path for path in paths(times)))
                arguments = ("-c", program, folder / "urls", folder / f"{name} {times}")
                runs[times] = [lab.run_python(*arguments) for _ in ("miss", "hit")]
            for kind, usual, large in zip(("Misses", "Hits"), runs[1], runs[10], strict=True):
                growth = float(large.output) / float(usual.output) / 10
                note = f"memory {large.peak_megabytes:.0f} MB, from {usual.peak_megabytes:.0f}"
                title = f"{kind} on {name}: cost over that in a tenth of it"
                rows.append(Row(title, "×", growth, at_most=1.5, note=note))
    return rows


_TIMED = """
client, start = fetchonce.Client(cache=sys.argv[2]), time.perf_counter()
for url in open(sys.argv[1]):
    client.fetch(url).raise_for_status()
print(time.perf_counter() - start)"""


def secure(folder, quick):
    """fetchonce speaks HTTP/2 here, and the peers, as they come, HTTP/1.1."""
    server = lab.secure_nginx(folder, lab.PYTHON_DOCS, CACHEABLE + "gzip on;", "http2")
    paths = lab.doc_pages()[:: 20 if quick else 1]
    return compare("pages over TLS with gzip", folder, lab.PYTHON_DOCS, paths, server)[1:]


def latency(folder, quick):
    small_json(folder / "site", 1)
    port, count, times = lab.free_port(), 100 if quick else 1500, {}
    server = [sys.executable, "-m", __name__, str(port), str(folder / "site" / "0.json")]
    urls = [f"http://127.0.0.1:{port}/{number}" for number in range(count)]
    with lab.serving(server, port), opened(folder) as getters, ThreadPoolExecutor(AT_ONCE) as pool:
        for name, get in getters.items():
            start, cpu = time.perf_counter(), time.process_time()
            if name == OURS:
                pages = fetchonce.fetch_many(urls, cache=folder / OURS, per_host=AT_ONCE)
                sizes = [[len(page.content)] for page in pages]
            else:
                sizes = list(pool.map(get, [[url] for url in urls]))
            times[name] = time.perf_counter() - start, time.process_time() - cpu
            assert sizes == [[(folder / "site" / "0.json").stat().st_size]] * count
    name = f"{count:,} misses with {LATENCY * 1000:.0f} ms of latency, {AT_ONCE} at once"
    floor = f"`fetch_many`; the peers in threads. Waiting alone is {count * LATENCY / AT_ONCE:.2f}"
    return [
        row(name, "s", {who: both[0] for who, both in times.items()}, None, floor),
        row("The same, CPU time", "s", {who: both[1] for who, both in times.items()}, 2),
    ]


async def serve_slowly(port, body):
    head = f"HTTP/1.1 200 OK\r\nCache-Control: max-age=3600\r\nContent-Length: {len(body)}\r\n\r\n"

    async def answer(reader, writer):
        while line := await reader.readline():
            if not line.strip():
                await asyncio.sleep(LATENCY)
                writer.write(head.encode() + body)

    await (await asyncio.start_server(answer, "127.0.0.1", port)).serve_forever()


MEASUREMENTS = [other_site, images, large_json, secure, latency, ways_of_asking, tenfold]

if __name__ == "__main__":
    asyncio.run(serve_slowly(int(sys.argv[1]), Path(sys.argv[2]).read_bytes()))
