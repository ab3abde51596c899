"""An ordinary scrapy-playwright spider: `python -m benchmarks.playwright_spider URL UNTIL`.

It renders a start page and the pages that it links to, and prints their words. UNTIL is `load`,
`networkidle`, or a CSS selector.

It gets every advantage that a setting gives: fetchonce's browser, no images, styles, fonts or
media, and fetchonce's own code for breaking words.
"""

import sys

import scrapy
from scrapy.crawler import CrawlerProcess
from scrapy_playwright.page import PageMethod

from fetchonce.net.browser.installed import find_browser
from fetchonce.words.reading.process import read_page

START, UNTIL = sys.argv[1:]
WAIT = "wait_for_load_state" if UNTIL in ("load", "networkidle") else "wait_for_selector"
META = {"playwright": True, "playwright_page_methods": [PageMethod(WAIT, UNTIL)]}
words = set()


class Words(scrapy.Spider):
    name = "words"

    async def start(self):
        yield scrapy.Request(START, self.parse_index, meta=META)

    def parse_index(self, response):
        self.parse(response)
        yield from response.follow_all(css="a", callback=self.parse, meta=META)

    def parse(self, response):
        page = read_page(
            response.text.encode(),
            response.url,
            "text/html; charset=utf-8",
            is_rendered=True,
            drops_stop_words=False,
        )
        words.update(page["words"].split())


def is_useless(request):
    return request.resource_type in ("image", "stylesheet", "font", "media")


process = CrawlerProcess(
    {
        "DOWNLOAD_HANDLERS": {"http": "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"},
        "PLAYWRIGHT_LAUNCH_OPTIONS": {"executable_path": find_browser()},
        "PLAYWRIGHT_ABORT_REQUEST": is_useless,
        "PLAYWRIGHT_DEFAULT_NAVIGATION_TIMEOUT": 120_000,
        "LOG_LEVEL": "ERROR",
        "REMOTE_CONTROL_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
    }
)
process.crawl(Words)
process.start()
print(*words)
