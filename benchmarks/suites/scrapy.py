"""A link-following spider under fetchonce and under Scrapy's own cache, as whole processes."""

import json
import random
import sys

from benchmarks import lab
from benchmarks.report import Row

OURS, PEER = "fetchonce", "HTTPCACHE_ENABLED"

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


def crawl(folder, cache, urls, *settings):
    """Gives the finished process and its items."""
    ours = {
        "ADDONS": json.dumps({"fetchonce.integrations.scrapy.Addon": 0}),
        "FETCHONCE_CACHE": folder / OURS,
    }
    chosen = ours if cache == OURS else {PEER: True, "HTTPCACHE_DIR": folder / PEER}
    chosen |= {"TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False, "LOG_LEVEL": "INFO"}
    finished = lab.run_python(
        *("-m", "scrapy", "runspider", "site_spider.py", "-O", "items.jsonl"),
        f"-aurls={' '.join(urls)}",
        *(f"-s{name}={value}" for name, value in chosen.items()),
        *settings,
        cwd=folder,
    )
    return finished, sorted((folder / "items.jsonl").read_text("utf-8").splitlines())


def compare(title, folder, root, starts, target, *settings):
    (folder / "site_spider.py").write_text(SPIDER)
    cold, warm, disk, results = {}, {}, {}, []
    with lab.nginx(root) as site:
        urls = [site.url + start for start in starts]
        for cache in (PEER, OURS):
            cold[cache], items = crawl(folder, cache, urls, *settings)
            asked = site.requests
            warm[cache], items_again = crawl(folder, cache, urls, *settings)
            if site.requests != asked:
                sys.exit(f"the re-run under {cache} sent {site.requests - asked} requests")
            disk[cache] = lab.megabytes_on_disk(folder / cache)
            results += [items, items_again]
    if not results[0] or any(items != results[0] for items in results):
        sys.exit(f"the items of {title} differ between runs")

    def timed(name, runs, target):
        note = f"CPU {runs[OURS].cpu_seconds:.1f} s against {runs[PEER].cpu_seconds:.1f} s"
        return Row(name, "s", runs[OURS].seconds, {PEER: runs[PEER].seconds}, target, note=note)

    title = f"{title} ({len(results[0]):,} pages)"
    return [
        timed(f"{title}, first re-run", warm, target),
        timed(f"{title}, cold", cold, 1 / 1.1),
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


def light_pages(folder, quick):
    """A shop: product pages of about 3 KB, with a menu and links to related products."""
    count, choose = 200 if quick else 2000, random.Random(1)
    words = [choose.randbytes(choose.randint(2, 4)).hex() for _ in range(2000)]
    root = folder / "site"
    root.mkdir()
    for number in range(count):
        linked = [*range(15), (number + 1) % count, *choose.sample(range(count), 14)]
        links = "".join(f'<li><a href="/{other}.html">Product {other}</a></li>' for other in linked)
        text = " ".join(choose.choices(words, k=200))
        (root / f"{number}.html").write_text(
            f"<html><head><title>Product {number}</title></head>"
            f"<body><h1>Product {number}</h1><p>{text}</p><ul>{links}</ul></body></html>"
        )
    return compare("Light pages", folder, root, ["/0.html"], 4)


MEASUREMENTS = [python_docs, handbook, light_pages]
