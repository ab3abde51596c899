"""An ordinary Scrapy spider that prints a site's words: `python -m benchmarks.words_spider URL`.

It follows links with a `LinkExtractor` and takes text from Scrapy's selectors. To find the same
words it uses fetchonce's own, fast code for breaking them. It judges no language.
"""

import sys
from collections import Counter

from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import Spider

from fetchonce.words.reading.markup import BLOCKS
from fetchonce.words.reading.tokens import count_words

(START,) = sys.argv[1:]
words = Counter()


class Words(Spider):
    name = "words"
    start_urls = (START,)
    links = LinkExtractor(allow=f"^{START}")

    def parse(self, response):
        if not isinstance(response, HtmlResponse):
            return
        yield from response.follow_all(self.links.extract_links(response))
        response.css("script, style, noscript, template").drop()
        root = response.selector.root
        for box in [*root.iter(*BLOCKS), *root.xpath("//nav//a")]:
            box.text, box.tail = f" {box.text or ''}", f" {box.tail or ''}"
        words.update(count_words(root.xpath("string()").split()))


process = CrawlerProcess(
    {"LOG_LEVEL": "ERROR", "REMOTE_CONTROL_ENABLED": False, "TELNETCONSOLE_ENABLED": False}
)
process.crawl(Words)
process.start()
print(*words)
