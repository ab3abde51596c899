import asyncio
from dataclasses import dataclass, field

import pytest
import scrapy
from scrapy import signals
from scrapy.crawler import AsyncCrawlerRunner

QUIET = {
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    # Twisted's reactor can run only once in a process. The tests with processes use it.
    "TWISTED_REACTOR_ENABLED": False,
    "ADDONS": {"fetchonce.integrations.scrapy.Addon": 0},
}


@dataclass
class Crawled:
    items: list = field(default_factory=list)
    responses: list = field(default_factory=list)
    stats: dict = field(default_factory=dict)

    def counts(self, prefix):
        named = {name.removeprefix(prefix): n for name, n in self.stats.items() if prefix in name}
        return {name: n for name, n in named.items() if not name.startswith("objects/")}

    @property
    def cache(self):
        return self.counts("fetchonce/")

    @property
    def objects(self):
        return self.counts("fetchonce/objects/")


class Pages(scrapy.Spider):
    """Yields each page's text, or the name of its failure."""

    name = "pages"

    def parse(self, response):
        yield {"text": response.body.decode()}

    def failed(self, failure):
        yield {"text": failure.type.__name__}


@pytest.fixture
def crawl():
    """Runs a spider from the given URLs or requests. Names in capitals are settings."""

    def run(*starts, spider=Pages, **named):
        settings = {name: named.pop(name) for name in list(named) if name.isupper()}
        crawled = Crawled()

        async def start():
            for each in starts:
                request = scrapy.Request(each) if isinstance(each, str) else each
                errback = getattr(crawler.spider, "failed", None)
                yield request.replace(errback=errback, dont_filter=True, parent_id=None)

        def note_item(item):
            crawled.items.append(item)

        def note_response(response):
            crawled.responses.append(response.copy())

        async def main():
            nonlocal crawler
            runner = AsyncCrawlerRunner(QUIET | settings)
            crawler = runner.create_crawler(spider)
            crawler.signals.connect(note_item, signals.item_scraped)
            crawler.signals.connect(note_response, signals.response_received)
            await runner.crawl(crawler, start=start, **named)

        crawler = None
        asyncio.run(main())
        crawled.stats = crawler.stats.get_stats()
        return crawled

    return run


@pytest.fixture
def texts(crawl):
    return lambda *starts, **named: sorted(item["text"] for item in crawl(*starts, **named).items)
