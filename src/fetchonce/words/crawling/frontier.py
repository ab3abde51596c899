"""The URLs that a crawl knows of, and the order in which it visits them."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING

from fetchonce.core.browse import Visitor
from fetchonce.core.redirects import MAX_REDIRECTS
from fetchonce.core.urls import Url
from fetchonce.words.crawling.scope import Scope, cleaned
from fetchonce.words.crawling.traps import Traps
from fetchonce.words.outcomes import FAILED, SKIPPED, PageResult

if TYPE_CHECKING:
    from fetchonce.words.rules import Rules

_MAX_ORIGINS = 200
_BYTES_PER_URL = 400
"""What remembering a URL takes, beyond three copies of its text."""
_MEMORY, _MEMORY_PER_PAGE, _MEMORY_WITHOUT_LIMIT = 30 * 2**20, 10_000, 2**30
_AT_ONCE = -1


@dataclass(slots=True)
class Visit:
    url: Url
    page: PageResult
    depth: int = 0
    is_start: bool = False
    """Whether it is the start page, or one of its frames."""
    echoes: int = 0
    """The number of duplicates in a row that led to it, by a longer path or a query."""
    trail: tuple[str, ...] = ()
    """The keys of the redirects that led here."""
    visitor: Visitor | None = None
    """The cookies that those redirects set."""


class Frontier:
    def __init__(self, scope: Scope, rules: Rules) -> None:
        self.scope = scope
        self.traps = Traps()
        self.pages: dict[str, PageResult] = {}
        self.omission = ""
        """Why URLs that pass the filter were left out, if any were."""
        self._max_depth = rules.max_depth
        self._too_deep: set[str] = set()
        self._keys: set[str] = set()
        self._origins: set[str] = set()
        self._queue: list[tuple[int, int, Visit]] = []
        self._order = count()
        self._memory_left = (
            _MEMORY + _MEMORY_PER_PAGE * rules.max_pages
            if rules.max_pages
            else _MEMORY_WITHOUT_LIMIT
        )

    def __len__(self) -> int:
        return len(self._queue)

    @property
    def next_rank(self) -> int:
        """Below 0 for the target of a redirect, and above 0 for one link of many alike."""
        return self._queue[0][0]

    @property
    def has_links_too_deep(self) -> bool:
        return not self._too_deep <= self._keys

    def start(self, url: Url) -> None:
        self._push(_AT_ONCE, Visit(url, self._page(url), is_start=True))

    def take(self) -> Visit | None:
        """The next visit, or None if that one has turned out to be part of a trap."""
        visit = heapq.heappop(self._queue)[2]
        if not visit.trail and self.traps.is_exhausted(visit.url):
            self._escape(visit.page, "the pages like it brought no new words")
            return None
        return visit

    def offer(
        self, links: Iterable[str], depth: int, copy: Visit | None = None, *, is_start: bool = False
    ) -> None:
        """Links found at `depth`. `copy` is the page that they are on, if that is a duplicate."""
        for url in self._unknown(links):
            if self._memory_left < 0:
                self.omission = "the site has more links than can be remembered"
                return
            is_echo = copy and (url.query or url.path.count("/") > copy.url.path.count("/"))
            self._admit(url, depth, copy.echoes + 1 if copy and is_echo else 0, is_start)

    def would_take(self, links: Iterable[str]) -> bool:
        """Whether any of the links leads to a page that is wanted, and not yet known."""
        return any(self.scope.refusal(url) is None for url in self._unknown(links))

    def _unknown(self, links: Iterable[str]) -> Iterator[Url]:
        """Those on the site."""
        for link in links:
            is_known = link in self.pages and not self._too_deep
            if is_known or not self.scope.has_host(link.split("/", 3)[2].rpartition("@")[2]):
                continue
            url = Url(link)
            url = url if url.userinfo else cleaned(url)
            if self.scope.contains(url) and self.scope.key(url) not in self._keys:
                yield url

    def _admit(self, url: Url, depth: int, echoes: int, is_start: bool) -> None:
        page = self._page(url)
        if cause := self.scope.refusal(url):
            page.outcome, page.cause = SKIPPED, cause
        elif cause := self.traps.refusal(url, echoes) or self._origin_refusal(url):
            self._escape(page, cause)
        elif self._max_depth is not None and depth > self._max_depth:
            page.cause = f"it is deeper than --max-depth {self._max_depth}"
            self._too_deep.add(self.scope.key(url))
        else:
            self._push(self.traps.rank(url) + echoes, Visit(url, page, depth, is_start, echoes))

    def _origin_refusal(self, url: Url) -> str | None:
        if url.origin not in self._origins and len(self._origins) >= _MAX_ORIGINS:
            return f"the site has more than {_MAX_ORIGINS} subdomains"
        return None

    def redirect(self, source: Visit, target: Url, *, is_filtered: bool) -> None:
        """The target is requested as it is written, since the server may insist on that."""
        trail = (*source.trail, self.scope.key(cleaned(source.url)))
        key = self.scope.key(cleaned(target))
        if len(trail) > MAX_REDIRECTS // 2 or trail.count(key) > 4:
            source.page.outcome, source.page.cause = FAILED, "its redirects do not end"
        elif not self.scope.contains(target):
            source.page.cause += ", which is off the site"
        elif key in trail or key not in self._keys:
            page = self._page(target)
            if is_filtered and (cause := self.scope.refusal(target)):
                page.outcome, page.cause = SKIPPED, cause
                return
            visit = Visit(target, page, source.depth, source.is_start, source.echoes, trail)
            visit.visitor = source.visitor
            self._push(_AT_ONCE, visit)

    def _page(self, url: Url) -> PageResult:
        # A link that is refused for its user name must not hide the same URL without one.
        link = f"@{url.href}" if url.userinfo else url.href
        if link not in self.pages:
            self._memory_left -= _BYTES_PER_URL + 3 * len(link)
            self.pages[link] = PageResult(url.href)
        return self.pages[link]

    def _push(self, rank: int, visit: Visit) -> None:
        self.pages[visit.url.href] = visit.page = PageResult(visit.url.href)
        self._keys.add(self.scope.key(cleaned(visit.url)))
        self._origins.add(visit.url.origin)
        heapq.heappush(self._queue, (rank, next(self._order), visit))

    def _escape(self, page: PageResult, cause: str) -> None:
        page.outcome, page.cause = SKIPPED, f"a trap: {cause}"
        self.omission = self.omission or f"it has a trap of endless links ({cause})"
