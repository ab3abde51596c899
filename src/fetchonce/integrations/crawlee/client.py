"""`CacheableCrawlee`: an HTTP client for Crawlee that asks another only for what is not stored."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from crawlee.http_clients import HttpClient, HttpCrawlingResult, ImpitHttpClient

from fetchonce.client.driver import begin
from fetchonce.core import messages
from fetchonce.core.errors import NotCached, TooManyRedirects, UsageError
from fetchonce.core.response import Response
from fetchonce.integrations.crawlee import wire
from fetchonce.integrations.crawlee.chores import Chores
from fetchonce.integrations.crawlee.crawler import (
    Attempt,
    calling_crawler,
    current_attempt,
    retries_of,
)
from fetchonce.integrations.crawlee.options import Choices
from fetchonce.integrations.crawlee.responses import CachedResponse
from fetchonce.integrations.crawlee.sender import CallSender
from fetchonce.integrations.crawlee.sessions import Visitors

if TYPE_CHECKING:
    from datetime import timedelta

    from crawlee import Request
    from crawlee._types import HttpMethod
    from crawlee.crawlers import BasicCrawler
    from crawlee.proxy_configuration import ProxyInfo
    from crawlee.sessions import Session
    from crawlee.statistics import Statistics

Crawler = TypeVar("Crawler", bound="BasicCrawler[Any, Any]")

_IMPIT_ARGUMENTS = frozenset(
    {"persist_cookies_per_session", "http3", "verify", "browser", "headers", "proxy", "timeout"}
    | {"follow_redirects", "max_redirects"}
)


class CacheableCrawlee(HttpClient):
    """Pass it to a crawler as `http_client=`, or `install` it around a crawler's own client.

    It takes fetchonce's options, those of `HttpRules`, and `store_name`. Requests are sent by
    `http_client`, or else by an `ImpitHttpClient`, whose arguments may be given here too.
    """

    def __init__(self, http_client: HttpClient | None = None, **options: Any) -> None:
        for_impit = {name: options.pop(name) for name in sorted(_IMPIT_ARGUMENTS & options.keys())}
        if http_client is not None and for_impit:
            raise UsageError(f"give {', '.join(for_impit)} to the http_client itself")
        if not isinstance(http_client, HttpClient | None):
            raise UsageError("http_client must be one of Crawlee's, such as HttpxHttpClient()")
        if isinstance(http_client, CacheableCrawlee):
            http_client = http_client._wrapped
        self._has_own_client = http_client is not None or bool(for_impit)
        self._wrapped: HttpClient = http_client or ImpitHttpClient(**for_impit)
        self._given = options
        self._wire = wire.Wire(self._wrapped, has_identity=bool(options.get("identity")))
        super().__init__(persist_cookies_per_session=self._wire.keeps_cookies)
        self._choices = Choices(options, self._wire.options)
        self._visitors = Visitors(keeps_cookies=self._wire.keeps_cookies)
        self._chores = Chores()
        self._has_entered_client = False

    def install(self, crawler: Crawler) -> Crawler:
        """Cache the requests of a crawler that is already built, and return it."""
        if not hasattr(crawler, "_http_client"):
            raise UsageError("install takes one of Crawlee's crawlers, such as HttpCrawler()")
        wire.refuse_browsers(crawler._http_client)
        client = self._wrapped if self._has_own_client else crawler._http_client
        crawler._http_client = type(self)(client, **self._given)
        return crawler

    async def crawl(
        self,
        request: Request,
        *,
        session: Session | None = None,
        proxy_info: ProxyInfo | None = None,
        statistics: Statistics | None = None,
        timeout: timedelta | None = None,
    ) -> HttpCrawlingResult:
        sender = self._sender(session, proxy_info, timeout, request)
        asked = self._request(request.url, request.method, request.headers, request.payload)
        try:
            response = await self._answer(asked, sender)
        except NotCached:
            request.no_retry = True
            raise
        if statistics:
            statistics.register_status_code(response.status_code)
        loaded_url = self._wire.loaded_url(request.url, response.location)
        request.loaded_url = sender.redirected_to or loaded_url
        return HttpCrawlingResult(http_response=sender.response(response))

    async def send_request(
        self,
        url: str,
        *,
        method: HttpMethod = "GET",
        headers: Mapping[str, str] | None = None,
        payload: bytes | None = None,
        session: Session | None = None,
        proxy_info: ProxyInfo | None = None,
        timeout: timedelta | None = None,
    ) -> CachedResponse:
        sender = self._sender(session, proxy_info, timeout)
        response = await self._answer(self._request(url, method, headers, payload), sender)
        return sender.response(response)

    @asynccontextmanager
    async def stream(
        self,
        url: str,
        *,
        method: HttpMethod = "GET",
        headers: Mapping[str, str] | None = None,
        payload: bytes | None = None,
        session: Session | None = None,
        proxy_info: ProxyInfo | None = None,
        timeout: timedelta | None = None,
    ) -> AsyncIterator[CachedResponse]:
        async with AsyncExitStack() as streams:
            sender = self._sender(session, proxy_info, timeout)
            sender.streams = streams
            response = await self._answer(self._request(url, method, headers, payload), sender)
            yield sender.response(response)

    async def __aenter__(self) -> CacheableCrawlee:
        await super().__aenter__()
        if not self._wire.client.active:
            await self._wire.client.__aenter__()
            self._has_entered_client = True
        return self

    async def cleanup(self) -> None:
        await self._chores.finish()
        await self._choices.stores.detach()
        self._visitors.end_crawl()
        self._choices.close()
        if self._has_entered_client:
            self._has_entered_client = False
            await self._wire.client.__aexit__(None, None, None)
        elif not self._wire.client.active:
            await self._wire.client.cleanup()

    def _request(
        self, url: str, method: str, headers: Mapping[str, str] | None, payload: bytes | None
    ) -> messages.Request:
        request = self._wire.template.request(url, method, headers=headers or None)
        request.body = payload.encode() if isinstance(payload, str) else payload or b""
        return request

    def _sender(
        self,
        session: Session | None,
        proxy_info: ProxyInfo | None,
        timeout: timedelta | None,
        crawled: Request | None = None,
    ) -> CallSender:
        crawler, navigated = calling_crawler()
        self._choices.stores.attach(crawler.get_key_value_store if crawler else None)
        navigation = Attempt(crawler, navigated, self._chores) if navigated else None
        if navigated and session:
            self._visitors.assign(session, by_chance=navigated.session_id is None)
        page, attempt = crawled or navigated, current_attempt.get()
        choice = self._choices.for_request(page)
        if retries_of(page) if page else attempt and attempt.retries:
            # The stored answer may be the reason for the retry.
            choice = choice._replace(options=choice.options.overridden({"refresh": True}))
        return CallSender(
            self._wire, self._chores, choice, session, proxy_info, timeout, crawled, navigation
        )

    async def _answer(self, request: messages.Request, sender: CallSender) -> Response:
        options, gateway, cache_control = sender.choice
        names = [name.lower() for name, _ in request.headers]
        visitor = self._visitors.of(sender.session, request.url.origin if "cookie" in names else "")
        if cache_control and "cache-control" not in names:
            request = request.with_headers([*request.headers, ("cache-control", cache_control)])
            sender.unsent = ("cache-control",)
        begun = begin(request, options, gateway, visitor, may_block=False)
        response = begun if isinstance(begun, Response) else await sender.run(begun)
        if 0 <= self._wire.max_redirects < len(response.history):
            first = response.history[0].masked_url
            raise TooManyRedirects(f"{first} redirects more than {self._wire.max_redirects} times")
        if (attempt := current_attempt.get()) and not options.offline:
            attempt.note(response, gateway)
        if sender.navigation and not sender.has_sent:
            sender.navigation.skip_crawl_delay()
        return response
