"""The response cache: the flow, driven from a downloader middleware.

The flow stops at its first `Send`, Scrapy downloads the request as it always does, and the flow
goes on with the response. A hit never reaches a download slot, so no delay applies to it.
"""

from __future__ import annotations

import time
from collections import defaultdict
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakKeyDictionary, finalize

from scrapy import signals
from scrapy.exceptions import CloseSpider, IgnoreRequest, StopDownload
from scrapy.utils.asyncio import run_in_thread, sleep

from fetchonce import log
from fetchonce.client.driver import Run
from fetchonce.core.cookies import Session
from fetchonce.core.errors import BodyTooLarge, InvalidURL, NetworkError, NotCached
from fetchonce.core.flow import exchange
from fetchonce.core.response import StreamingResponse
from fetchonce.core.steps import Background, Send, Sleep
from fetchonce.integrations.scrapy import messages
from fetchonce.integrations.scrapy.configuration import Configuration, refusing_bad_settings
from fetchonce.integrations.scrapy.retries import Retries
from fetchonce.integrations.scrapy.sender import OWN_REQUEST, EngineSender, as_network_error

if TYPE_CHECKING:
    from collections.abc import Callable

    from scrapy import Request
    from scrapy.crawler import Crawler
    from scrapy.http import Headers, Response

    from fetchonce.core import response as core
    from fetchonce.integrations.bridge.terms import Terms

# With one of these in its meta, a request asks for more than the server's bytes at that URL.
_NOT_PLAIN_HTTP = (
    *("playwright", "playwright_include_page", "playwright_page", "pyppeteer", "selenium"),
    *("splash", "zyte_api", "zyte_api_automap", "download_handler", "body_file"),
)
_SCALARS = (str, int, float, type(None))
_REFRESH_POLL_SECONDS = 0.01

on_download: ContextVar[Callable[[], object] | None] = ContextVar("on_download", default=None)
"""Tells a callback that is being recorded that it has awaited a request."""


class NotCachedRequest(NotCached, IgnoreRequest):
    """A miss while offline, which Scrapy gives to the errback and does not retry."""


@dataclass(slots=True)
class Stored:
    """Where the cache holds a request's response."""

    key: bytes
    variant: str
    """What tells it from other responses at its URL, and is the same on the next run."""
    url: str
    """With its secrets masked."""
    fetched_at: float
    keep: float
    terms: Terms


@dataclass(slots=True)
class _Exchange:
    """A request's flow. It holds no reference to the request, and ends if that is dropped."""

    running: Run[core.Response]
    terms: Terms
    bypasses: bool
    own_headers: Headers | None = None
    meta_keys: frozenset[str] = frozenset()


class ScrapyObjectDownloaderMiddleware:
    """Caches responses. Its place, 901, is below cookies, redirects, retries and compression."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self.configuration = Configuration(crawler)
        self.stored: WeakKeyDictionary[Request, Stored] = WeakKeyDictionary()
        self._downloading: WeakKeyDictionary[Request, _Exchange] = WeakKeyDictionary()
        self._sessions: defaultdict[Any, Session] = defaultdict(Session)
        self._has_jars = crawler.settings.getbool("COOKIES_ENABLED")
        self._retries = Retries()
        self._refreshing: set[bytes] = set()
        crawler.signals.connect(self._close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        with refusing_bad_settings():
            return cls(crawler)

    async def process_request(self, request: Request) -> Response | None:
        if notify := on_download.get():
            notify()
        is_http = request.url[:6].lower().startswith(("http:", "https:"))
        if OWN_REQUEST in request.meta or not is_http:
            return None
        is_plain = not any(map(request.meta.get, _NOT_PLAIN_HTTP))
        terms = self.configuration.for_request(request)
        try:
            if terms.options.offline and not is_plain:
                raise NotCached("offline, and the request needs a browser, handler or file")
            bypasses = not is_plain or self.configuration.bypasses(request)
            return await self._begin(request, terms, bypasses)
        except (NotCached, BodyTooLarge, InvalidURL) as error:
            if not terms.options.offline:
                return None  # Whether it is too large or malformed is for Scrapy to say.
            self._crawler.stats.inc_value("fetchonce/not_cached")
            log.warn(str(error))
            raise NotCachedRequest(str(error)) from None

    async def process_response(self, request: Request, response: Response) -> Response:
        pending = self._take(request)
        if pending is None:
            return response
        added = request.meta.keys() - pending.meta_keys
        # A download handler that hands over a live object, such as a page, must run every time.
        if pending.bypasses or not all(isinstance(request.meta[key], _SCALARS) for key in added):
            reply = messages.head_of(response)
        else:
            reply = messages.reply_of(response, pending.terms.max_body)
        send = await self._advance(request, pending, reply, None)
        return await self._finish(request, pending, send, response)

    async def process_exception(self, request: Request, exception: Exception) -> Response | None:
        pending = self._take(request)
        if pending is None:
            return None
        if isinstance(exception, IgnoreRequest | CloseSpider | StopDownload):
            pending.running.close()
            return None
        try:
            send = await self._advance(request, pending, None, as_network_error(exception))
            return await self._finish(request, pending, send, None)
        except NetworkError:
            return None  # Scrapy goes on with its own exception.

    async def _begin(self, request: Request, terms: Terms, bypasses: bool) -> Response | None:
        options = terms.options
        options.refresh = options.refresh or self._retries.is_retry(request)
        asked = messages.flow_request(request, bypasses=bypasses)
        flow = exchange(asked, options, self._session(request), time.time())
        pending = _Exchange(Run(flow, terms.gateway, may_block=False), terms, bypasses)
        send = await self._advance(request, pending, None, None)
        if send is None or options.render:
            request.meta["download_latency"] = 0.0
            return await self._finish(request, pending, send, None)
        if send.edits:
            pending.own_headers = request.headers
            request.headers = messages.edited_headers(request, send.edits)
        pending.meta_keys = frozenset(request.meta)
        self._downloading[request] = pending
        finalize(request, pending.running.close)
        return None

    def _take(self, request: Request) -> _Exchange | None:
        pending = self._downloading.pop(request, None)
        if pending is not None and pending.own_headers is not None:
            request.headers = pending.own_headers  # A retry or redirect must not copy the edits.
        return pending

    async def _finish(
        self, request: Request, pending: _Exchange, send: Send | None, live: Response | None
    ) -> Response:
        while send is not None:
            sender, reply, failure = self._sender(request, pending), None, None
            try:
                reply = await sender.send(send)
            except NetworkError as error:
                failure = error
            except BaseException:
                pending.running.close()
                raise
            send, live = await self._advance(request, pending, reply, failure), sender.response
        return self._answer(request, pending, live)

    async def _advance(
        self, request: Request, pending: _Exchange, value: object, failure: NetworkError | None
    ) -> Send | None:
        """Perform the flow's steps up to its next `Send`, or to its end."""
        running, step = pending.running, None
        try:
            step = running.resume(value, failure)
            while not (step is None or isinstance(step, Send)):
                value = None
                if isinstance(step, Sleep):
                    await sleep(step.seconds)
                elif isinstance(step, Background):
                    self._sender(request, pending).in_background(step, pending.terms.gateway)
                elif isinstance(step, tuple):
                    value = await run_in_thread(running.call_store, step)
                step = running.resume(value)
            if step is None and running.holds_lease and pending.terms.gateway.remote:
                await run_in_thread(running.close)
            return step
        finally:
            if not isinstance(step, Send):
                running.close()

    def _answer(self, request: Request, pending: _Exchange, live: Response | None) -> Response:
        answer, options = pending.running.result, pending.terms.options
        self._crawler.stats.inc_value(f"fetchonce/{answer.cache_status}")
        self._retries.note_answer(request, answer.status_code)
        if isinstance(answer, StreamingResponse) and live is not None:
            if answer.lease is not None:
                answer.lease.release()
            return live
        if answer.key is not None:
            keep = options.ttl.for_url(answer.location).seconds
            # After a login, keys are new on every run.
            is_passing = self._session(request).mix(answer.location) and not options.identity
            variant = repr(request.meta.get("cookiejar")) if is_passing else answer.key.hex()
            self.stored[request] = Stored(
                answer.key, variant, answer.masked_url, answer.timestamp, keep, pending.terms
            )
        return messages.scrapy_response(request, answer, live)

    def _session(self, request: Request) -> Session:
        if self._has_jars and not request.meta.get("dont_merge_cookies"):
            return self._sessions[request.meta.get("cookiejar")]
        return Session(lasting=False)

    def _sender(self, request: Request, pending: _Exchange) -> EngineSender:
        return EngineSender(self._crawler.engine, request, pending.terms.max_body, self._refreshing)

    async def _close(self) -> None:
        while self._refreshing:
            await sleep(_REFRESH_POLL_SECONDS)
        for pending in list(self._downloading.values()):
            pending.running.close()
        self._sessions.clear()  # Their cookies are now free for the next crawl in this process.
        self.configuration.close()
