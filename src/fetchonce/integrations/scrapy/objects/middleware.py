"""The spider middleware, which puts a replay or a recording in the place of a callback."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator, Callable
from functools import cached_property, partial
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakSet

from xxhash import xxh3_128_digest

from fetchonce.integrations.scrapy.configuration import refusing_bad_settings
from fetchonce.integrations.scrapy.downloader import ScrapyObjectDownloaderMiddleware, Stored
from fetchonce.integrations.scrapy.messages import is_plain
from fetchonce.integrations.scrapy.objects.callbacks import Callbacks
from fetchonce.integrations.scrapy.objects.calling import Call
from fetchonce.integrations.scrapy.objects.duplicates import Duplicates
from fetchonce.integrations.scrapy.objects.effects import AppendedFiles, Effects
from fetchonce.integrations.scrapy.objects.errors import (
    ENCODING_ERRORS,
    Unreplayable,
    as_unreplayable,
)
from fetchonce.integrations.scrapy.objects.inputs import Inputs
from fetchonce.integrations.scrapy.objects.loader import Reloader
from fetchonce.integrations.scrapy.objects.output import link_urls, pack_output, unpack_output
from fetchonce.integrations.scrapy.objects.shelf import Shelf

if TYPE_CHECKING:
    from scrapy import Request, Spider
    from scrapy.crawler import Crawler
    from scrapy.http import Response

Callback = Callable[..., Any]

_logger = logging.getLogger("fetchonce")
_WORTH_A_WARNING = ("unstorable", "unreadable")


class ScrapyObjectSpiderMiddleware:
    """Stores what callbacks yield, and replays it. Every other middleware runs as it does live."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._reloader = Reloader(crawler.settings)
        self._files = AppendedFiles()
        self._under_way: WeakSet[Call] = WeakSet()
        self._told: set[tuple[str, str]] = set()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        with refusing_bad_settings():
            return cls(crawler)

    # The spider and the other middlewares are not there yet when this one is made.
    @cached_property
    def _spider(self) -> Spider:
        assert self._crawler.spider is not None
        return self._crawler.spider

    @cached_property
    def _responses(self) -> ScrapyObjectDownloaderMiddleware | None:
        responses = self._crawler.get_downloader_middleware(ScrapyObjectDownloaderMiddleware)
        if responses is None:
            _logger.warning("nothing is cached: ScrapyObjectDownloaderMiddleware is not enabled")
        return responses

    @cached_property
    def _callbacks(self) -> Callbacks:
        return Callbacks(self._spider)

    @cached_property
    def _duplicates(self) -> Duplicates:
        return Duplicates(self._crawler)

    def process_spider_input(self, response: Response) -> None:
        request, responses = response.request, self._responses
        if request and responses and responses.configuration.caches_objects(request):
            stored = responses.stored.pop(request, None)
            request.callback = partial(self._stand_in, request.id, request.callback, stored)

    def _stand_in(
        self,
        request_id: int,
        own_callback: Callback | None,
        stored: Stored | None,
        response: Response,
        /,
        **arguments: Any,
    ) -> Any:
        request, callback = response.request, own_callback or self._spider._parse
        assert request is not None
        request.callback = own_callback
        # If a later middleware raised, an errback may have copied the request with this in it.
        if request.id != request_id:
            return callback(response, **arguments)
        try:
            if stored is None or not is_plain(response):
                raise Unreplayable("response_not_cached", "its response is not cached")
            state, version = self._callbacks.current(callback)
            if state.is_unsteady:
                # Its time stamps must be no older than the server's last word on the page.
                version += repr(stored.fetched_at).encode()
            inputs = Inputs(state, request, response)
            shelf = _shelf(self._spider, callback, request, response, stored, version)
        except ENCODING_ERRORS as error:
            self._count_live(callback, as_unreplayable(error))
            self._interrupt()
            return callback(response, **arguments)
        return self._answer(callback, response, inputs, shelf)

    async def _answer(
        self, callback: Callback, response: Response, inputs: Inputs, shelf: Shelf
    ) -> list[Any] | AsyncIterator[Any]:
        replayed = await self._replay(callback, inputs, shelf)
        self._interrupt()
        if replayed is not None:
            self._crawler.stats.inc_value("fetchonce/objects/replayed")
            return self._reloader.reload(replayed)
        call = Call(inputs.anew(), Effects(self._files))
        call.is_alone = not self._under_way
        self._under_way.add(call)
        await call.start(callback, response)
        return self._record(callback, call, shelf)

    async def _replay(self, callback: Callback, inputs: Inputs, shelf: Shelf) -> list[Any] | None:
        try:
            record = await shelf.load(inputs)
        except ENCODING_ERRORS:
            return None  # What another call read has a value here that cannot be compared.
        if record is None or (shelf.is_remote and not inputs.are_current()):
            return None
        if not self._files.still_hold(record["appended"]):
            return None
        try:
            return unpack_output(
                record, self._duplicates.sift(record["urls"], inputs.request), inputs
            )
        except Exception as error:
            self._duplicates.forget()
            self._tell(callback, Unreplayable("unreadable", f"its output was not rebuilt: {error}"))
            return None

    async def _record(self, callback: Callback, call: Call, shelf: Shelf) -> AsyncIterator[Any]:
        await call.gather()
        self._under_way.discard(call)
        inputs, failure = call.inputs, call.hindrance()
        if call.effects.failure:
            # A library may keep the file's text or the connection, and show nothing next time.
            self._callbacks.refuse(callback, inputs.state, call.effects.failure)
        if failure is None:
            try:
                urls = link_urls(call.outputs, inputs)
                packed = pack_output(call.outputs, urls, inputs, call.effects.appended())
                await shelf.save(inputs, packed)
            except ENCODING_ERRORS as error:
                failure = as_unreplayable(error)
        if failure is None:
            self._crawler.stats.inc_value("fetchonce/objects/parsed")
            places = self._duplicates.sift(urls, inputs.request)
            call.outputs = [call.outputs[place] for place in places]
        else:
            self._count_live(callback, failure)
        async for output in call.in_full():
            yield output

    def _interrupt(self) -> None:
        for call in self._under_way:
            call.is_alone = False

    def _count_live(self, callback: Callback, failure: Unreplayable) -> None:
        self._crawler.stats.inc_value(f"fetchonce/objects/live/{failure.reason}")
        self._tell(callback, failure)

    def _tell(self, callback: Callback, failure: Unreplayable) -> None:
        name = getattr(callback, "__name__", "a callback").lstrip("_")
        if (name, failure.reason) not in self._told:
            self._told.add((name, failure.reason))
            level = logging.WARNING if failure.reason in _WORTH_A_WARNING else logging.INFO
            _logger.log(
                level, "%s runs live: %s", name, str(failure), extra={"spider": self._spider}
            )


def _shelf(
    spider: Spider,
    callback: Callback,
    request: Request,
    response: Response,
    stored: Stored,
    version: bytes,
) -> Shelf:
    asked = stored.terms.options.key or [request.method, response.url, request.body.hex()]
    name = ascii([spider.name, callback.__qualname__, asked, stored.variant]).encode()
    kind = f"{response.status} {type(response).__name__} {getattr(response, 'encoding', None)}"
    page = kind.encode() + xxh3_128_digest(response.body)
    return Shelf(stored, sha256(name).digest(), version + page)
