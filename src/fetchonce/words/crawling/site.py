"""One site's crawl, from its address to its result.

Pages load side by side, but are taken in strictly in the order in which they were begun, and all
decisions are made then. So the pages within `max_pages` are the same on every run, whatever the
network's timing: from the cache, after an interruption, and on a cluster.
"""

from __future__ import annotations

import asyncio
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fetchonce.core.errors import MissingExtra
from fetchonce.core.units import format_duration
from fetchonce.core.urls import Url
from fetchonce.core.wording import counted
from fetchonce.words.crawling.entrance import Entrance
from fetchonce.words.crawling.fetching import Fetcher, Loaded, new_visitor
from fetchonce.words.crawling.frontier import Frontier, Visit
from fetchonce.words.crawling.harvest import Harvest
from fetchonce.words.crawling.limits import OutOfTime, SiteSender
from fetchonce.words.crawling.rendering import RenderPolicy, seems_scripted
from fetchonce.words.crawling.scope import Scope
from fetchonce.words.crawling.sitemaps import listed_pages
from fetchonce.words.crawling.tally import MAX_WORDS
from fetchonce.words.outcomes import BLOCKED, FAILED, REDIRECTED

if TYPE_CHECKING:
    from fetchonce.client.gateway import Gateway
    from fetchonce.client.work import Json
    from fetchonce.core.browse import Visitor
    from fetchonce.core.options import Options
    from fetchonce.words.reading.pool import Reading
    from fetchonce.words.rules import Rules

_LOADS_AHEAD, _RENDERS_AHEAD = 24, 12


@dataclass
class _Render:
    """A page on its way through the browser."""

    visit: Visit
    raw: Reading | None
    """None until it has been read again, for a page that was let go of long ago."""
    is_counted: bool
    """Whether the raw page's words are in the tally meanwhile."""


class SiteCrawl:
    def __init__(
        self,
        unit: Json,
        rules: Rules,
        options: Options,
        gateway: Gateway,
        on_page: Callable[[], object],
    ) -> None:
        listed = Url(unit["url"])
        self._rules, self._options, self._on_page = rules, options, on_page
        self._sender = SiteSender(listed, options, rules.site_timeout or math.inf)
        self._fetcher = Fetcher(options, gateway, self._sender, rules)
        self._frontier = Frontier(Scope(listed, unit["place"], rules), rules)
        self._entrance = Entrance(listed, self._frontier, rules)
        self._harvest = Harvest(self._frontier, self._entrance, rules, options.shown)
        self._policy = RenderPolicy(rules.render)
        self._loads: deque[tuple[Visit, asyncio.Task[Loaded]]] = deque()
        self._renders: deque[tuple[_Render, asyncio.Task[Loaded | None]]] = deque()
        self._pages_left = (rules.max_pages or math.inf) - 1
        self._visitor: Visitor | None = None
        """For a site that lets nobody in without a cookie, the visitor who has it."""
        self._lacks_browser = self._seems_scripted = False

    async def run(self) -> Json:
        crawling = asyncio.create_task(self._crawl())
        tasks: list[asyncio.Task[object]] = [
            crawling,
            asyncio.create_task(self._sender.run_out_of_time()),
        ]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            tasks += [task for _, task in (*self._loads, *self._renders)] + self._fetcher.tasks
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        time_limit = f"--site-timeout {format_duration(self._rules.site_timeout)}"
        try:
            limit = f"it reached {time_limit}" if crawling.cancelled() else crawling.result()
        except OutOfTime:
            limit = f"waiting out Crawl-delay, Retry-After or --rate would pass {time_limit}"
        self._keep_what_arrived()
        needs_browser = self._lacks_browser and self._seems_scripted
        return self._harvest.result(limit, needs_browser=needs_browser)

    async def _crawl(self) -> str:
        """Gives the limit that ended it, if one did."""
        await self._visit_all(last_rank=0)
        if self._entrance.is_passed and self._rules.max_depth != 0:
            # Pages that are only listed come after those that are linked, but before the masses.
            sitemaps = listed_pages(self._fetcher, self._frontier.scope, self._entrance.url)
            while self._pages_left > 0 or not self._frontier:
                if (links := await anext(sitemaps, None)) is None:
                    break
                self._frontier.offer(links, depth=1)
                await self._visit_all(last_rank=0)
            await sitemaps.aclose()
        await self._visit_all(last_rank=math.inf)
        if len(self._harvest.tally.words) > MAX_WORDS:
            return f"it has more than {counted(MAX_WORDS, 'distinct word')}"
        return f"it reached --max-pages {self._rules.max_pages}" if self._frontier else ""

    async def _visit_all(self, last_rank: float) -> None:
        while len(self._harvest.tally.words) <= MAX_WORDS:
            self._begin_loads(last_rank)
            # A task leaves its queue only when it is done, so that an early end finds it.
            if self._loads and len(self._renders) < _RENDERS_AHEAD:
                loaded = await self._loads[0][1]
                self._take_load(self._loads.popleft()[0], loaded)
            elif self._renders:
                rendered = await self._renders[0][1]
                self._take_render(self._renders.popleft()[0], rendered)
            else:
                return

    def _begin_loads(self, last_rank: float) -> None:
        frontier = self._frontier
        while frontier and len(self._loads) < _LOADS_AHEAD and frontier.next_rank <= last_rank:
            is_another_page = frontier.next_rank >= 0
            if is_another_page and self._pages_left <= 0:
                return
            if visit := frontier.take():
                self._pages_left -= is_another_page
                visit.visitor = visit.visitor or self._visitor or new_visitor()
                task = asyncio.create_task(self._fetcher.load(visit.url, visit.visitor))
                self._loads.append((visit, task))

    def _take_load(self, visit: Visit, loaded: Loaded) -> None:
        raw = loaded.reading
        if not self._entrance.is_passed:
            if raw and (target := self._entrance.forwarding(raw)):
                cause = f"to {self._options.shown(target)}"
                loaded, raw = Loaded(REDIRECTED, cause, loaded.status, redirect=target), None
            self._entrance.note(visit, loaded)
        loaded.describe(visit.page)
        if loaded.outcome == BLOCKED:
            self._pages_left += 1
        elif loaded.redirect:
            self._redirect(visit, loaded.redirect)
        elif raw:
            self._take_raw(visit, raw)

    def _redirect(self, visit: Visit, target: Url) -> None:
        if self._entrance.is_passed:
            self._frontier.redirect(visit, target, is_filtered=True)
        else:
            self._entrance.move(visit, target)

    def _take_raw(self, visit: Visit, raw: Reading) -> None:
        self._on_page()
        is_first = not self._entrance.is_passed
        if is_first and self._frontier.scope.key(visit.url) in visit.trail:
            self._visitor = visit.visitor if visit.visitor and visit.visitor.jar else None
        is_scripted = seems_scripted(raw)
        self._seems_scripted |= is_scripted
        may_count = visit.is_start or is_scripted or self._harvest.wants(raw)
        need = self._policy.need(visit, raw) if may_count else "none"
        # The crawl need not wait for a sample, unless that may redirect, or repeat its frames.
        is_counted = need == "none" or (need == "sample" and not (is_scripted or raw.frames))
        if is_counted:
            self._harvest.take(visit, raw)
        if need != "none":
            self._begin_render(_Render(visit, raw, is_counted))

    def _begin_render(self, render: _Render) -> None:
        self._renders.append((render, asyncio.create_task(self._render(render))))

    async def _render(self, render: _Render) -> Loaded | None:
        """None if there is no browser."""
        url = render.visit.url
        try:
            rendered = await self._fetcher.load(url, self._visitor or new_visitor(), render=True)
        except MissingExtra:
            if self._rules.render == "always":
                raise
            self._lacks_browser = True
            return None
        if render.raw is None:
            render.raw = (await self._fetcher.load(url, self._visitor or new_visitor())).reading
        return rendered

    def _take_render(self, render: _Render, loaded: Loaded | None) -> None:
        visit, raw, scope = render.visit, render.raw, self._frontier.scope
        if raw is None:
            return
        if loaded and loaded.reading:
            self._take_rendered(render, raw, loaded.reading)
            return
        target = loaded.redirect if loaded else None
        if loaded and target and not (self._entrance.is_passed or scope.contains(target)):
            loaded.describe(visit.page)
            self._entrance.move(visit, target)
            return
        if not render.is_counted:
            self._harvest.take(visit, raw)
        if target:
            self._frontier.offer([target.href], visit.depth, is_start=visit.is_start)
        elif loaded and loaded.outcome == FAILED:
            visit.page.cause = f"read without its scripts: {loaded.cause}"

    def _take_rendered(self, render: _Render, raw: Reading, rendered: Reading) -> None:
        visit, frontier = render.visit, self._frontier
        has_new_links = frontier.would_take(set(rendered.links).difference(raw.links))
        if render.is_counted:
            self._harvest.tally.remove(visit.url.href, raw)
        rendered.links = list(dict.fromkeys([*rendered.links, *raw.links]))
        self._harvest.take(visit, rendered)
        visit.page.rendered = True
        for earlier in self._policy.learn(visit, raw, rendered, has_new_links):
            self._begin_render(_Render(earlier, None, is_counted=True))

    def _keep_what_arrived(self) -> None:
        """After an early end: the pages that had loaded, but whose turn had not come."""
        for render, rendering in self._renders:
            if render.raw and not render.is_counted:
                loaded = None if _has_no_result(rendering) else rendering.result()
                rendered = loaded.reading if loaded else None
                render.visit.page.rendered = rendered is not None
                self._harvest.take(render.visit, rendered or render.raw)
        for visit, task in self._loads:
            if not _has_no_result(task):
                task.result().describe(visit.page)
                if reading := task.result().reading:
                    self._harvest.take(visit, reading)


def _has_no_result(task: asyncio.Task[object]) -> bool:
    return task.cancelled() or task.exception() is not None
