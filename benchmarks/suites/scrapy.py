"""A link-following spider under fetchonce and under Scrapy's own cache, as whole processes."""

import json
import random
import sys
from urllib.parse import unquote, urlsplit

from benchmarks import lab
from benchmarks.report import Row, tenfold_row

OURS, PEER, FLOOR = "fetchonce", "HTTPCACHE_ENABLED", "from memory"

SPIDER = """
import scrapy
from scrapy.linkextractors import LinkExtractor


class Site(scrapy.Spider):
    name = "site"
    allowed_domains = ["127.0.0.1"]
    cache_object_enabled = True
    links = LinkExtractor(allow=r"\\.html")

    async def start(self):
        for url in self.urls.split():
            yield scrapy.Request(url)

    def parse(self, response):
        yield {
            "url": response.url,
            "title": response.css("title::text").get(),
            "headings": response.css("h1 ::text, h2 ::text").getall(),
        }
        for link in self.links.extract_links(response):
            yield response.follow(link, self.parse)
"""


# What no cache can skip: Scrapy carries each page's request, response and item once.
FLOOR_SPIDER = """
import json
from pathlib import Path

import scrapy
from scrapy.responsetypes import responsetypes

PAGES = json.loads(Path("pages.json").read_text())
BODIES = {item["url"]: Path(file).read_bytes() for item, file in PAGES}


class FromMemory:
    def process_request(self, request):
        url, headers = request.url, {"Content-Type": "text/html"}
        return responsetypes.from_mimetype("text/html")(url, headers=headers, body=BODIES[url])


class Floor(scrapy.Spider):
    name = "floor"
    allowed_domains = ["127.0.0.1"]
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {FromMemory: 901}}

    async def start(self):
        yield scrapy.Request(PAGES[0][0]["url"])

    def parse(self, response, number=0):
        yield PAGES[number][0]
        for child in range(10 * number + 1, min(10 * number + 11, len(PAGES))):
            yield scrapy.Request(PAGES[child][0]["url"], cb_kwargs={"number": child})
"""


def crawl(folder, cache, urls, *settings):
    """Gives the finished process and its items."""
    addons = json.dumps({"fetchonce.integrations.scrapy.Addon": 0})
    chosen = {
        OURS: {"ADDONS": addons, "FETCHONCE_CACHE": folder / OURS},
        PEER: {PEER: True, "HTTPCACHE_DIR": folder / PEER},
        FLOOR: {},
    }[cache]
    chosen |= {"TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False, "LOG_LEVEL": "INFO"}
    (folder / "site_spider.py").write_text(FLOOR_SPIDER if cache == FLOOR else SPIDER)
    finished = lab.run_python(
        *("-m", "scrapy", "runspider", "site_spider.py", "-O", "items.jsonl"),
        f"-aurls={' '.join(urls)}",
        *(f"-s{name}={value}" for name, value in chosen.items()),
        *settings,
        cwd=folder,
    )
    return finished, sorted((folder / "items.jsonl").read_text("utf-8").splitlines())


def cold_and_warm(folder, cache, site, starts, *settings):
    """Gives the two finished processes, and the items of both."""
    urls = [site.url + start for start in starts]
    cold, items = crawl(folder, cache, urls, *settings)
    asked = site.requests
    warm, items_again = crawl(folder, cache, urls, *settings)
    if site.requests != asked:
        sys.exit(f"the re-run under {cache} sent {site.requests - asked} requests")
    if not items or items != items_again:
        sys.exit(f"the re-run under {cache} gave other items")
    return cold, warm, items


def from_memory(folder, root, items):
    parsed = map(json.loads, items)
    pages = [(item, f"{root}{unquote(urlsplit(item['url']).path)}") for item in parsed]
    (folder / "pages.json").write_text(json.dumps(pages))
    finished, items_again = crawl(folder, FLOOR, [])
    if items_again != items:
        sys.exit("the crawl from memory gave other items")
    return finished


def compare(title, folder, root, starts, target, *settings):
    with lab.nginx(root) as site:
        peer_cold, peer_warm, peer_items = cold_and_warm(folder, PEER, site, starts, *settings)
        cold, warm, items = cold_and_warm(folder, OURS, site, starts, *settings)
    if items != peer_items:
        sys.exit(f"the items of {title} differ between the caches")
    floor = from_memory(folder, root, items)

    def timed(name, ours, peer, target, floor=None):
        note = f"CPU {ours.cpu_seconds:.1f} s against {peer.cpu_seconds:.1f} s"
        return Row(name, "s", ours.seconds, {PEER: peer.seconds}, target, note=note, floor=floor)

    title = f"{title} ({len(items):,} pages)"
    disk = {cache: lab.megabytes_on_disk(folder / cache) for cache in (OURS, PEER)}
    return [
        timed(f"{title}, first re-run", warm, peer_warm, target, floor.seconds),
        timed(f"{title}, cold", cold, peer_cold, 1 / 1.1),
        Row(f"{title}, disk", "MB", disk[OURS], {PEER: disk[PEER]}, 5),
    ]


def python_docs(folder, quick):
    lab.doc_pages()
    if quick:
        start = ["/tutorial/index.html"]
        return compare("Python docs", folder, lab.PYTHON_DOCS, start, 8, "-sDEPTH_LIMIT=1")
    return compare("Python docs", folder, lab.PYTHON_DOCS, ["/index.html"], 8)


def handbook(folder, quick):
    """A book in many languages: pages of middling size, with few links."""
    lab.doc_pages(lab.HANDBOOK, "debian-handbook")
    starts = sorted(f"/{page.parent.name}/index.html" for page in lab.HANDBOOK.glob("*/index.html"))
    return compare("Debian handbook", folder, lab.HANDBOOK, starts[: 1 if quick else 12], 4)


def write_shop(root, count):
    """Product pages of about 3 KB, with a menu and links to related products."""
    choose = random.Random(1)
    words = [choose.randbytes(choose.randint(2, 4)).hex() for _ in range(2000)]
    root.mkdir(parents=True)
    for number in range(count):
        linked = [*range(15), (number + 1) % count, *choose.sample(range(count), 14)]
        links = "".join(f'<li><a href="/{other}.html">Product {other}</a></li>' for other in linked)
        text = " ".join(choose.choices(words, k=200))
        (root / f"{number}.html").write_text(
            f"<html><head><title>Product {number}</title></head>"
            f"<body><h1>Product {number}</h1><p>{text}</p><ul>{links}</ul></body></html>"
        )
    return root


def light_pages(folder, quick):
    root = write_shop(folder / "site", 200 if quick else 2000)
    return compare("Light pages", folder, root, ["/0.html"], 4)


def ten_times(folder, quick):
    usual, runs = 50 if quick else 700, []
    for count in (usual, 10 * usual):
        place = folder / str(count)
        with lab.nginx(write_shop(place / "site", count)) as site:
            runs.append(cold_and_warm(place, OURS, site, ["/0.html"])[:2])
    return [
        tenfold_row(
            f"Light pages, {name}: CPU per page at {10 * usual:,} pages over that at {usual:,}",
            small.cpu_seconds,
            large.cpu_seconds,
            note=f"peak memory {large.peak_megabytes:.0f} MB against {small.peak_megabytes:.0f} MB",
        )
        for name, small, large in zip(("cold", "re-run"), *runs, strict=True)
    ]


MEASUREMENTS = [python_docs, handbook, light_pages, ten_times]
