"""From Scrapy's settings, a spider's attributes and a request's meta to fetchonce's options."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from scrapy.http.request import NO_CALLBACK

from fetchonce.core.errors import UsageError
from fetchonce.core.freshness import MaxAge
from fetchonce.core.units import FOREVER, parse_duration
from fetchonce.integrations.bridge.terms import Bridge, Terms
from fetchonce.integrations.bridge.tls import Tls

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler
    from scrapy.settings import BaseSettings


_PREFIX = "FETCHONCE_"
_OBJECT_TTL_SECONDS = 21600
_KEY_HOOKS = ("get_request_key", "httpcache_get_request_key")


@contextmanager
def refusing_bad_settings() -> Iterator[None]:
    """Ends the `scrapy` command with one line. A program that starts crawls gets the error."""
    try:
        yield
    except UsageError as error:
        modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
        if not any(name.startswith("scrapy.commands") for name in modules):
            raise
        print(f"fetchonce: {error}", file=sys.stderr, flush=True)
        # Twisted logs even `SystemExit` with a traceback, and `CloseSpider` comes only after the
        # feeds have been overwritten. Nothing is open yet.
        os._exit(2)


def _open_bridge(settings: BaseSettings) -> Bridge:
    given = {
        name.removeprefix(_PREFIX).lower(): settings[name]
        for name in settings
        if isinstance(name, str) and name.startswith(_PREFIX)
    }
    if settings["MOKESKIN_HOST"]:
        from fetchonce.integrations.scrapy.mokeskin import open_mokeskin

        given["cache"] = open_mokeskin(settings)
    try:
        return Bridge(given)
    except UsageError as error:
        raise UsageError(f"in the {_PREFIX} settings: {error}") from None


class Configuration:
    """One crawl's options. A request's meta overrides the settings."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        settings = crawler.settings
        seconds = settings.get("MOKESKIN_TTL", _OBJECT_TTL_SECONDS)
        self._object_ttl = _object_ttl(seconds, "MOKESKIN_TTL")
        if (own := getattr(crawler.spider, "mokeskin_ttl", None)) is not None:
            _object_ttl(own, "mokeskin_ttl")  # Else every request would fail over it.
        self._bridge = _open_bridge(settings)
        self._tls = Tls(settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES"), None)
        self._max_bytes = settings.getint("DOWNLOAD_MAXSIZE")

    def for_request(self, request: Request) -> Terms:
        """Its options are the request's own, and the caller may change them."""
        given = request.meta.get("fetchonce") or {}
        if not isinstance(given, Mapping):
            raise UsageError('meta["fetchonce"] must be a dict of options, such as {"ttl": "1d"}')
        shared, gateway, max_body = self._bridge.terms(given, self._tls, None)
        options = shared.overridden({})
        if not options.is_given("ttl") and self.caches_objects(request):
            ttl = self._meta_or_attribute(request, "mokeskin_ttl")
            options.ttl = self._object_ttl if ttl is None else _object_ttl(ttl, "mokeskin_ttl")
        options.max_body = request.meta.get("download_maxsize", self._max_bytes) or shared.max_body
        options.key = self._custom_key(request)
        return Terms(options, gateway, min(max_body, options.max_body))

    def caches_objects(self, request: Request) -> bool:
        return _is_on(self._meta_or_attribute(request, "cache_object_enabled"))

    @staticmethod
    def bypasses(request: Request) -> bool:
        enabled = request.meta.get("cache_object_enabled")
        return bool(request.meta.get("dont_cache")) or not (enabled is None or _is_on(enabled))

    def close(self) -> None:
        self._bridge.close()

    def _meta_or_attribute(self, request: Request, name: str) -> Any:
        value = request.meta.get(name)
        return getattr(self._crawler.spider, name, None) if value is None else value

    def _custom_key(self, request: Request) -> str | None:
        spider = self._crawler.spider
        # Scrapy's own requests, as for robots.txt, lack the meta that a hook may expect.
        if spider is None or request.callback is NO_CALLBACK:
            return None
        hook = next(filter(None, (getattr(spider, name, None) for name in _KEY_HOOKS)), None)
        if hook is None or (key := hook(request)) is None:
            return None
        # A redirect keeps its request's meta, and would else be answered by itself.
        return repr((spider.name, key, request.meta.get("redirect_times", 0)))


def _is_on(value: object) -> bool:
    # `scrapy crawl -a` gives text.
    return bool(value) and str(value).lower() not in ("false", "0", "no", "off")


def _object_ttl(value: object, spelled: str) -> MaxAge:
    try:
        return MaxAge(parse_duration(value) or FOREVER)
    except ValueError as error:
        raise UsageError(f"{spelled} cannot be {value!r}: give {error}") from None
