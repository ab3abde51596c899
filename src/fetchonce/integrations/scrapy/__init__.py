"""Scrapy: a cache of responses, and on top of it a cache of what callbacks yield."""

from __future__ import annotations

import sys

from fetchonce.core.errors import UsageError
from fetchonce.extras import needs_extra

with needs_extra("scrapy"):
    from scrapy.settings import BaseSettings

    from fetchonce.integrations.scrapy.configuration import read_settings
    from fetchonce.integrations.scrapy.downloader import ScrapyObjectDownloaderMiddleware
    from fetchonce.integrations.scrapy.objects.loader import Reloader
    from fetchonce.integrations.scrapy.objects.middleware import ScrapyObjectSpiderMiddleware

__all__ = ["Addon", "ScrapyObjectDownloaderMiddleware", "ScrapyObjectSpiderMiddleware"]


class Addon:
    """Turns on both middlewares, unless the project has placed or disabled them itself."""

    @classmethod
    def update_pre_crawler_settings(cls, settings: BaseSettings) -> None:
        """Refuse a bad setting now, since later the `scrapy` command would show a traceback."""
        # A program that starts its crawls itself gets the exception from each crawl.
        if "scrapy.cmdline" in sys.modules:
            try:
                read_settings(settings)
                Reloader(settings)
            except UsageError as error:
                sys.stderr.write(f"fetchonce: {error}\n")
                sys.exit(2)

    def update_settings(self, settings: BaseSettings) -> None:
        place = settings.setdefault_in_component_priority_dict
        place("SPIDER_MIDDLEWARES", ScrapyObjectSpiderMiddleware, 543)
        place("DOWNLOADER_MIDDLEWARES", ScrapyObjectDownloaderMiddleware, 901)
