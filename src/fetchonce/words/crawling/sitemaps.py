"""The pages that a site's sitemaps list."""

from __future__ import annotations

from collections import deque
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import TYPE_CHECKING

from fetchonce.core.errors import InvalidURL
from fetchonce.core.urls import Url
from fetchonce.words.crawling.robots import Robots

if TYPE_CHECKING:
    from fetchonce.words.crawling.fetching import Fetcher
    from fetchonce.words.crawling.scope import Scope

MAX_SITEMAPS = 200


async def listed_pages(fetcher: Fetcher, scope: Scope, start: Url) -> AsyncGenerator[list[str]]:
    """The URLs of one sitemap after another: those that robots.txt names, or else /sitemap.xml."""
    robots = await fetcher.robots(start)
    named = robots.sitemaps if isinstance(robots, Robots) else []
    waiting: deque[Url] = deque()
    seen: set[str] = set()

    def add(links: list[str]) -> None:
        for link in links:
            with suppress(InvalidURL):
                url = Url(link, start)
                if len(seen) < MAX_SITEMAPS and url.href not in seen and scope.has_host(url.host):
                    seen.add(url.href)
                    waiting.append(url)

    add(named)
    add([] if waiting else ["/sitemap.xml"])
    while waiting:
        links, are_sitemaps = await fetcher.sitemap(waiting.popleft())
        if are_sitemaps:
            add(links)
        else:
            yield links
