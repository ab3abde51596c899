"""Runs every spider of `shop` in one process, and prints what each did, as JSON.

Arguments: "plain" or "cached", a JSON object of each spider's site, and the folder of the caches.
"""

import json
import sys
from collections.abc import Mapping

from itemadapter import ItemAdapter, is_item
from scrapy import signals
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.utils.spider import iter_spider_classes
from shop import spiders

mode, sites, caches = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3]
# They differ from one live run to the next, or come of downloading.
UNSTEADY = ("download_latency", "download_slot", "_download_slot_stamp", "link")


def shown(value):
    """A text that shows every type."""
    if isinstance(value, set):
        inside = sorted(map(shown, value))
    elif isinstance(value, Mapping):
        inside = [f"{shown(key)}: {shown(part)}" for key, part in value.items()]
    elif isinstance(value, list | tuple):
        inside = map(shown, value)
    elif is_item(value):
        inside = [shown(dict(ItemAdapter(value))), repr(value)]
        inside.append(shown(getattr(value, "model_fields_set", None)))
    else:
        inside = [getattr(value, "__qualname__", None) or repr(value)]
    return f"{type(value).__name__}({', '.join(inside)})"


class Observer:
    """A downloader middleware, because a listener on the scheduler would see every duplicate."""

    def __init__(self, crawler):
        self.seen = report[crawler.spider.name] = {"items": [], "requests": []}
        self.crawler = crawler
        crawler.signals.connect(self.note_item, signals.item_scraped)
        crawler.signals.connect(self.note_stats, signals.spider_closed)

    from_crawler = classmethod(lambda cls, crawler: cls(crawler))

    def note_item(self, item):
        self.seen["items"].append(shown(item))

    def note_stats(self):
        stats = self.crawler.stats.get_stats()
        self.seen["stats"] = {name: n for name, n in stats.items() if isinstance(n, int)}

    def process_request(self, request):
        fields = {name: getattr(request, name) for name in request.attributes}
        fields |= getattr(request, "__dict__", {})
        fields["parent_id"] = request.parent_id is not None
        fields["meta"] = {k: v for k, v in request.meta.items() if k not in UNSTEADY}
        described = {name: shown(value) for name, value in fields.items()}
        self.seen["requests"].append({"class": type(request).__name__, **described})


report = {}
settings = {
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "LOG_LEVEL": "WARNING",
    "DOWNLOADER_MIDDLEWARES": {Observer: 0},
    "ADDONS": {"fetchonce.integrations.scrapy.Addon": 0} if mode == "cached" else {},
}
process = AsyncCrawlerProcess(settings)
for spider in iter_spider_classes(spiders):
    own = settings | {"FETCHONCE_CACHE": f"{caches}/{spider.name}"}
    crawler = process.create_crawler(spider)
    crawler.settings.update(own)
    process.crawl(crawler, site=sites[spider.name])
process.start()
print(json.dumps(report))
