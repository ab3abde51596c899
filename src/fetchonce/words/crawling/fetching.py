"""A crawl's requests: through the cache, and as robots.txt allows."""

from __future__ import annotations

import asyncio
import re
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fetchonce.client.driver import run_async
from fetchonce.core.browse import Visitor, browse
from fetchonce.core.errors import (
    BodyTooLarge,
    Error,
    InvalidURL,
    NetworkError,
    NotCached,
    TooManyRedirects,
)
from fetchonce.core.messages import REDIRECTS, Request
from fetchonce.core.redirects import named_url
from fetchonce.core.units import format_size
from fetchonce.core.urls import Url
from fetchonce.words.addresses import site_host
from fetchonce.words.crawling.limits import MACHINE, PER_HOST
from fetchonce.words.crawling.robots import Robots
from fetchonce.words.outcomes import BLOCKED, FAILED, NOT_HTML, READ, REDIRECTED, PageResult
from fetchonce.words.reading import pool

if TYPE_CHECKING:
    from fetchonce.client.driver import AsyncSender
    from fetchonce.client.gateway import Gateway
    from fetchonce.core.options import Gate, Options
    from fetchonce.core.response import Response
    from fetchonce.words.rules import Rules

_BODIES_PER_SITE = 12
_MAX_SITEMAP_BYTES = 50 * 2**20
_MAX_LOCATION_LENGTH = 8192
_HTML = re.compile(r"(?i)\s*(?:text/html|application/xhtml\+xml)\b")
# Any other error, such as a missing CA bundle, would fail every site alike.
_FAULTS_OF_A_PAGE = (NetworkError, NotCached, BodyTooLarge, TooManyRedirects, InvalidURL)


@dataclass(slots=True)
class Loaded:
    outcome: str
    cause: str = ""
    status: int | None = None
    reading: pool.Reading | None = None
    redirect: Url | None = None
    may_be_misspelt: bool = False
    """Whether another spelling of the host's name is worth trying."""

    def describe(self, page: PageResult) -> None:
        page.outcome, page.cause, page.status = self.outcome, self.cause, self.status


class Fetcher:
    """Loads the pages of one site."""

    def __init__(
        self, options: Options, gateway: Gateway, sender: AsyncSender, rules: Rules
    ) -> None:
        self._options, self._gateway, self._rules = options, gateway, rules
        self._headers = [("User-Agent", rules.user_agent)] if rules.user_agent else []
        self._sender = sender
        self._robots: dict[str, asyncio.Task[Robots | Loaded]] = {}
        self._slots = asyncio.Semaphore(PER_HOST)
        self._bodies = asyncio.Semaphore(_BODIES_PER_SITE)

    @property
    def tasks(self) -> list[asyncio.Task[Robots | Loaded]]:
        """Those that it has started, for the crawl to cancel at its end."""
        return list(self._robots.values())

    async def load(self, url: Url, visitor: Visitor, *, render: bool = False) -> Loaded:
        """One hop: a redirect is reported, and not followed."""
        robots = await self.robots(url)
        if isinstance(robots, Loaded):
            return robots
        if not robots.allows(url):
            return Loaded(BLOCKED)
        gate = robots.gate(url.origin)
        async with self._bodies:
            try:
                response = await self._fetch(url, visitor, robots.delay, gate, render=render)
                return await self._read(response, is_rendered=render)
            except _FAULTS_OF_A_PAGE as error:
                return self._failure(url, error)

    async def sitemap(self, url: Url) -> tuple[list[str], bool]:
        """Its URLs, and whether they are those of further sitemaps."""
        robots = await self.robots(url)
        if isinstance(robots, Loaded) or not robots.allows(url):
            return [], False
        try:
            response = await self._fetch(
                url, new_visitor(), robots.delay, max_body=_MAX_SITEMAP_BYTES
            )
            if target := _redirect(response):
                return [target.href], True
            return (
                await pool.read_sitemap(response.content, url.href) if response.ok else ([], False)
            )
        except (*_FAULTS_OF_A_PAGE, pool.Unreadable):
            return [], False

    async def robots(self, url: Url) -> Robots | Loaded:
        """The rules of the URL's origin, or why nothing there can be loaded."""
        if url.origin not in self._robots:
            self._robots[url.origin] = asyncio.create_task(
                self._load_robots(Url("/robots.txt", url))
            )
        return await self._robots[url.origin]

    async def _load_robots(self, url: Url) -> Robots | Loaded:
        """RFC 9309 §2.3.1: a file that is not there allows all, and a server's failure nothing."""
        agent = self._rules.user_agent
        try:
            response = await self._fetch(url, new_visitor(), follow_redirects=True)
        except NetworkError as error:
            return self._failure(url, error)
        except _FAULTS_OF_A_PAGE:
            return Robots(b"", agent)
        if response.status_code >= 500 or response.status_code == 429:
            return Loaded(FAILED, f"{_status(response)} for robots.txt, so nothing may be crawled")
        return Robots(response.content if response.status_code < 300 else b"", agent)

    async def _fetch(
        self, url: Url, visitor: Visitor, delay: float = 0, gate: Gate | None = None, **own: object
    ) -> Response:
        options = self._options.overridden({"follow_redirects": False, **own})
        options.rate, options.gate = max(options.rate, delay), gate
        async with self._slots, MACHINE.host(site_host(url.host)):
            flow = browse(Request("GET", url, self._headers), options, visitor, time.time())
            return await run_async(flow, self._gateway, self._sender)

    async def _read(self, response: Response, *, is_rendered: bool) -> Loaded:
        status, content_type = response.status_code, response.headers.get("content-type") or ""
        if target := _redirect(response):
            cause = f"to {self._options.shown(target)}"
            return Loaded(REDIRECTED, cause, status, redirect=target)
        if not 200 <= status < 300:
            return Loaded(FAILED, _status(response), status)
        if response.rejected:
            return Loaded(FAILED, "--reject matches it", status)
        if not (_HTML.match(content_type) if content_type else _may_be_html(response.content)):
            return Loaded(NOT_HTML, content_type.partition(";")[0][:100], status)
        try:
            reading = await pool.read_page(
                response.content,
                response.url,
                content_type,
                is_rendered=is_rendered,
                drops_stop_words=self._rules.stop_words is None,
            )
        except pool.Unreadable as error:
            return Loaded(FAILED, str(error), status)
        return Loaded(READ, "", status, reading)

    def _failure(self, url: Url, error: Error) -> Loaded:
        cause = str(error).removeprefix(f"{self._options.shown(url)}: ")
        if isinstance(error, NotCached):
            cause = "offline, and it is not in the cache"
        elif isinstance(error, BodyTooLarge):
            cause = f"it is larger than {format_size(self._options.max_body)} (--max-body)"
        # libcurl says how long it tried, which would make two runs' results differ.
        cause = re.sub(r" after \d+ (?:ms|milliseconds)", "", cause)
        is_unknown = (
            error.unresolved if isinstance(error, NetworkError) else isinstance(error, NotCached)
        )
        return Loaded(FAILED, cause, may_be_misspelt=is_unknown)


def new_visitor() -> Visitor:
    """Each page has its own cookies, so that no page depends on which came before it."""
    return Visitor(lasting=False)


def _redirect(response: Response) -> Url | None:
    is_redirect = response.status_code in REDIRECTS
    target = named_url(response.location, response.headers) if is_redirect else None
    if target and len(target.href) > _MAX_LOCATION_LENGTH:
        raise InvalidURL(f"it redirects to a URL of more than {_MAX_LOCATION_LENGTH:,} characters")
    return target and Url(target.href)  # Without a user name.


def _status(response: Response) -> str:
    return f"status {response.status_code}"


def _may_be_html(body: bytes) -> bool:
    return not body.startswith(b"%PDF") and (b"\0" not in body[:1024] or b"<\0" in body[:8])
