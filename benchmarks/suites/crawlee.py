"""A Crawlee re-run from the cache, against a crawl whose client answers from memory."""

import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import zstandard

import fetchonce
from benchmarks import lab
from benchmarks.report import Row, tenfold_row

HANDBOOK = lab.HANDBOOK / "en-US"

# All contenders load the pages, so that the client is all that differs. The floor's client does
# what any compressed cache must, and no more: it reads a row and decompresses it.
CRAWL = """
import asyncio, hashlib, sys
from pathlib import Path
from urllib.parse import urlsplit

from crawlee import HttpHeaders
from crawlee.crawlers import HttpCrawler, ParselCrawler
from crawlee.http_clients import HttpClient, HttpCrawlingResult
from crawlee.storage_clients import FileSystemStorageClient, MemoryStorageClient

contender, job, site, listing = sys.argv[1:]
files = dict(line.split(" ", 1) for line in Path(listing).read_text().splitlines())
pages = {path: Path(file).read_bytes() for path, file in files.items()}
parses, found = job in ("titles", "links"), []

class Page:
    http_version, status_code = "HTTP/1.1", 200
    headers = HttpHeaders({"Content-Type": "text/html"})
    def __init__(self, body): self.body = body
    async def read(self): return self.body

class FromMemory(HttpClient):
    def __init__(self): super().__init__()
    def body(self, path): return pages[path]
    async def crawl(self, request, *, statistics, **rest):
        statistics.register_status_code(200)
        request.loaded_url = request.url
        return HttpCrawlingResult(Page(self.body(urlsplit(request.url).path)))
    async def cleanup(self): pass
    send_request = stream = None

class FromTable(FromMemory):
    def __init__(self):
        import sqlite3, zstandard
        super().__init__()
        self.table = sqlite3.connect(Path(listing).with_suffix(".db"))
        self.decompress = zstandard.ZstdDecompressor().decompress
    def body(self, path):
        row = self.table.execute("SELECT body FROM pages WHERE path = ?", (path,)).fetchone()
        return self.decompress(row[0])

def only_known_pages(options):
    return "unchanged" if urlsplit(options["url"]).path in pages else "skip"

async def handler(context):
    body = await context.http_response.read()
    title = context.selector.css("title::text").get() if parses else ""
    found.append((urlsplit(context.request.url).path, len(body), title))
    if job == "links":
        await context.enqueue_links(transform_request_function=only_known_pages)

async def main():
    if contender == "memory":
        client = FromMemory()
    elif contender == "floor":
        client = FromTable()
    else:
        from fetchonce.integrations.crawlee import CacheableCrawlee
        client = CacheableCrawlee()
    crawler = (ParselCrawler if parses else HttpCrawler)(
        http_client=client,
        request_handler=handler,
        storage_client=MemoryStorageClient() if job == "bare" else FileSystemStorageClient(),
        configure_logging=False,
    )
    await crawler.run([site + path for path in (["/index.html"] if job == "links" else pages)])
    print(len(found), hashlib.sha256(repr(sorted(found)).encode()).hexdigest())

asyncio.run(main())
"""

CONTENDERS = ("cache", "memory", "floor")
JOBS = {
    "titles": "`ParselCrawler` over a list",
    "links": "`ParselCrawler` following links",
    "plain": "`HttpCrawler` with no parsing",
    "bare": "`HttpCrawler` with no parsing and its queue in memory",
}


def write_table(file, root, paths):
    rows = ((path, zstandard.compress(Path(f"{root}{path}").read_bytes(), 1)) for path in paths)
    with closing(sqlite3.connect(file)) as table, table:
        table.execute("CREATE TABLE pages (path PRIMARY KEY, body)")
        table.executemany("INSERT INTO pages VALUES (?, ?)", rows)


@contextmanager
def crawling(folder, root, paths):
    """Gives the site, and a function that runs a contender's job on it."""
    listing = folder / "pages.txt"
    listing.write_text("".join(f"{path} {root}{path}\n" for path in paths))
    env = {"FETCHONCE_CACHE": folder / "cache", "CRAWLEE_STORAGE_DIR": folder / "storage"}
    with lab.nginx(root) as site:

        def crawl(contender, job):
            shutil.rmtree(folder / "storage", ignore_errors=True)
            return lab.run_python("-c", CRAWL, contender, job, site.url, listing, env=env)

        yield site, crawl


def measure(folder, name, root, paths, jobs, rounds):
    write_table(folder / "pages.db", root, paths)
    rows, cache = [], folder / "cache"
    with crawling(folder, root, paths) as (site, crawl):
        # Half of the pages come from `fetch`, and the other half from a crawl.
        urls = [site.url + path for path in paths]
        list(fetchonce.fetch_many(urls[::2], cache=cache))
        crawl("cache", "bare")
        assert all(page.from_cache for page in fetchonce.fetch_many(urls, cache=cache))
        twice = site.requests - len(urls)
        rows.append(
            Row(f"{name}: pages that both `fetch` and a crawl downloaded", "", twice, at_most=0)
        )

        before = site.requests
        for job in jobs:
            runs = [[crawl(each, job) for each in CONTENDERS] for _ in range(rounds)]
            (output,) = {run.output for round_ in runs for run in round_}
            ours, memory, floor = (
                min(run.cpu_seconds for run in side) for side in zip(*runs, strict=True)
            )
            rows.append(
                Row(
                    f"{name}: re-run, {JOBS[job]}",
                    "s of CPU",
                    ours,
                    {"from memory": memory},
                    target=1 / 1.1,
                    note=f"{output.split()[0]} pages; the cache adds {ours / memory - 1:.0%}",
                    floor=floor,
                )
            )
        rows.append(Row(f"{name}: requests in all re-runs", "", site.requests - before, at_most=0))
    return rows


def python_docs(folder, quick):
    paths = lab.doc_pages()[:: 10 if quick else 1]
    return measure(
        folder,
        "Python docs",
        lab.PYTHON_DOCS,
        paths,
        ["titles", "plain", "bare"],
        1 if quick else 3,
    )


def handbook(folder, quick):
    paths = lab.doc_pages(HANDBOOK, "debian-handbook")
    jobs = ["bare"] if quick else ["links", "bare"]
    return measure(folder, "Debian handbook", HANDBOOK, paths, jobs, 1 if quick else 3)


def ten_times(folder, quick):
    paths, runs = lab.doc_pages(lab.HANDBOOK, "debian-handbook")[: 300 if quick else 3300], []
    for some in (paths[::10], paths):
        with crawling(folder, lab.HANDBOOK, some) as (_, crawl):
            runs.append([crawl(each, "bare") for each in ("cache", "cache", "memory")][1:])
    (small, _), (large, memory) = runs
    return [
        tenfold_row(
            f"Re-run: CPU per page at {len(paths):,} pages over that at {len(paths) // 10:,}",
            small.cpu_seconds,
            large.cpu_seconds,
            note=f"peak {large.peak_megabytes:.0f} MB; from memory {memory.peak_megabytes:.0f} MB",
        )
    ]


MEASUREMENTS = [python_docs, handbook, ten_times]
