"""Scrapy: a cache of responses, and on top of it a cache of what callbacks yield."""

from __future__ import annotations

from fetchonce.extras import needs_extra

with needs_extra("scrapy"):
    from scrapy.settings import BaseSettings

    from fetchonce.integrations.scrapy.downloader import ScrapyObjectDownloaderMiddleware
    from fetchonce.integrations.scrapy.objects.middleware import ScrapyObjectSpiderMiddleware

__all__ = ["Addon", "ScrapyObjectDownloaderMiddleware", "ScrapyObjectSpiderMiddleware"]


class Addon:
    """Turns on both middlewares, unless the project has placed or disabled them itself."""

    def update_settings(self, settings: BaseSettings) -> None:
        place = settings.setdefault_in_component_priority_dict
        place("SPIDER_MIDDLEWARES", ScrapyObjectSpiderMiddleware, 543)
        place("DOWNLOADER_MIDDLEWARES", ScrapyObjectDownloaderMiddleware, 901)
