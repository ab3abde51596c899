"""Dropping a request that Scrapy would filter, before it is built.

Most links on a page lead where other pages have led. Building each as a `Request`, only for the
duplicate filter to drop it, would take longer than all the rest of a replay.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from pydispatch.dispatcher import getAllReceivers, liveReceivers
from scrapy import Request, signals
from scrapy.downloadermiddlewares.offsite import OffsiteMiddleware
from scrapy.settings import default_settings
from scrapy.spidermiddlewares.depth import DepthMiddleware

if TYPE_CHECKING:
    from scrapy.crawler import Crawler

_FILTERING_SETTINGS = ("SCHEDULER", "DUPEFILTER_CLASS", "REQUEST_FINGERPRINTER_CLASS")
_DUPLICATE, _OFFSITE = "dupefilter/filtered", "offsite/filtered"
_TOO_DEEP = "depth/request_ignored_count"
_META_THAT_FILTERS_READ = frozenset(
    {"allow_offsite", "depth_reset", "download_handler", "skip_dupefilter_once", "verbatim_url"}
)


def is_link(request: Request) -> bool:
    """Whether the URL alone decides if Scrapy filters the request."""
    return (
        request.method == "GET"
        and not (request.body or request.dont_filter)
        and _META_THAT_FILTERS_READ.isdisjoint(request.meta)
    )


class Duplicates:
    """Remembers the links that it let through, which Scrapy's filter has then seen."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._depth = crawler.get_spider_middleware(DepthMiddleware)
        self._offsite = crawler.get_downloader_middleware(OffsiteMiddleware)
        self._max_length = crawler.settings.getint("URLLENGTH_LIMIT") or float("inf")
        self._is_on = _only_scrapy_filters(crawler)
        self._domains: list[str] = []
        self._passed: dict[str, str] = {}
        """By URL, the count that a repeat of it goes to."""
        self._hosts: dict[str, str] = {}

    def sift(self, urls: list[str | None], request: Request) -> Iterable[int]:
        """The places of the outputs to hand on. `urls` has None for each that is no link."""
        if not self._is_on:
            return range(len(urls))
        domains = list(getattr(self._crawler.spider, "allowed_domains", None) or ())
        if domains != self._domains:
            self._domains = domains
            self.forget()
        depth, rules = request.meta.get("depth", 0) + 1, self._depth
        is_too_deep = rules is not None and 0 < rules.maxdepth < depth
        kept, dropped, passed = [], [], self._passed
        for place, url in enumerate(urls):
            if url is None:
                kept.append(place)
            elif is_too_deep:
                dropped.append(_TOO_DEEP)
            elif len(url) > self._max_length:
                kept.append(place)
            elif count := passed.get(page := url.partition("#")[0]) or self._meet(page):
                dropped.append(count)
            else:
                kept.append(place)
        stats = self._crawler.stats
        for count, number in Counter(dropped).items():
            stats.inc_value(count, number)
        if dropped and rules is not None and not is_too_deep:
            stats.max_value("request_depth_max", depth)
            if rules.verbose_stats:
                stats.inc_value(f"request_depth_count/{depth}", len(dropped))
        return kept

    def forget(self) -> None:
        """For when links that were let through may not have reached the scheduler."""
        self._passed.clear()
        self._hosts.clear()

    def _meet(self, page: str) -> str | None:
        """Note a new URL. Gives a count if it is to be dropped even so."""
        host = "/".join(page.split("/", 3)[:3])
        count = self._hosts.get(host)
        if count is None:  # The first link to a host goes on, for Scrapy to log and count it.
            self._passed[page] = self._hosts[host] = self._count_for(page)
            return None
        self._passed[page] = count
        return count if count == _OFFSITE else None

    def _count_for(self, url: str) -> str:
        spider = self._crawler.spider
        if self._offsite and spider and not self._offsite.should_follow(Request(url), spider):
            return _OFFSITE
        return _DUPLICATE


def _only_scrapy_filters(crawler: Crawler) -> bool:
    """Whether no code of the project's would have seen, changed or spared a dropped request."""
    settings = crawler.settings
    listeners: list[Any] = [
        getattr(receiver, "__self__", receiver)
        for signal in (signals.request_scheduled, signals.request_dropped)
        for receiver in liveReceivers(getAllReceivers(crawler, signal))
    ]
    middlewares = [
        middleware
        for middleware in crawler.engine.scraper.spidermw.middlewares
        if hasattr(middleware, "process_spider_output")
    ]
    return (
        all(type(part).__module__.startswith("scrapy.") for part in listeners + middlewares)
        and all(settings[name] == getattr(default_settings, name) for name in _FILTERING_SETTINGS)
        and not settings.getbool("DUPEFILTER_DEBUG")
        and _META_THAT_FILTERS_READ.isdisjoint(settings.getlist("STICKY_META_KEYS"))
    )
