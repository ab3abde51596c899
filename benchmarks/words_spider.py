"""An ordinary Scrapy spider that prints a site's words: `python -m benchmarks.words_spider URL`.

It follows links with a `LinkExtractor`, takes text from Scrapy's selectors, and breaks it by the
rules of docs/words.md, with ICU where there are no spaces. It judges no language.
"""

import sys
import unicodedata
from collections import Counter

import regex
from icu4py.breakers import WordBreaker
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import Spider

from fetchonce.words.reading.markup import BLOCKS

(START,) = sys.argv[1:]
SEPARATOR = regex.compile(r"(?V1)[[\p{P}\p{S}\u200b]--[-‐‑'’]]")
INVISIBLE = regex.compile(r"\p{Cf}")
UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}ー〆]+")
TRIMMED = regex.compile(r"\p{L}(?:.*\p{L})?\p{M}*")
WORD = regex.compile(r"[\p{L}\p{M}‐‑'’-]{1,100}")
words = Counter()


def words_in(text):
    text = unicodedata.normalize("NFC", INVISIBLE.sub("", SEPARATOR.sub(" ", text)))
    text = UNSPACED.sub(lambda run: f" {' '.join(WordBreaker(run[0], 'und'))} ", text)
    for token in text.split():
        if (trimmed := TRIMMED.search(token)) and WORD.fullmatch(trimmed[0]):
            yield trimmed[0].lower()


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
        words.update(words_in(root.xpath("string()")))


process = CrawlerProcess(
    {"LOG_LEVEL": "ERROR", "REMOTE_CONTROL_ENABLED": False, "TELNETCONSOLE_ENABLED": False}
)
process.crawl(Words)
process.start()
print(*words)
