"""For each of a crawl's callbacks, its state and a hash of all but the page that it depends on."""

from __future__ import annotations

from collections import Counter
from hashlib import sha256
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any

from scrapy.settings import BaseSettings, default_settings

from fetchonce.integrations.scrapy.objects.anatomy import Layout
from fetchonce.integrations.scrapy.objects.bytecode import usage_of
from fetchonce.integrations.scrapy.objects.codec import Encoder, Node, dump
from fetchonce.integrations.scrapy.objects.errors import (
    ENCODING_ERRORS,
    Unreplayable,
    as_unreplayable,
)
from fetchonce.integrations.scrapy.objects.sources import Sources
from fetchonce.integrations.scrapy.objects.state import STATS_READERS, State

if TYPE_CHECKING:
    from scrapy import Spider

_CACHE_SETTINGS = ("FETCHONCE_", "MOKESKIN_", "OBJECT_CACHE_")
_MAX_SNAPSHOTS = 20
"""A callback whose state has changed this often is taken to keep changing it."""


class Callbacks:
    def __init__(self, spider: Spider) -> None:
        self._spider = spider
        self._sources = Sources(type(spider).__module__)
        self._known: dict[object, tuple[State, bytes] | Unreplayable] = {}
        self._snapshots: Counter[object] = Counter()
        self._spoiled_memos: set[object] = set()

    def current(self, callback: Any) -> tuple[State, bytes]:
        """Raises `Unreplayable` for a callback whose output must not be stored."""
        is_method = type(callback) is MethodType and callback.__self__ is self._spider
        if not (is_method or (type(callback) is FunctionType and "<" not in callback.__qualname__)):
            raise Unreplayable("opaque_state", "it is no method of the spider or plain function")
        known = self._known.get(callback)
        if known is None or (isinstance(known, tuple) and not known[0].is_current()):
            known = self._known[callback] = self._snapshot(callback)
        if isinstance(known, Unreplayable):
            raise as_unreplayable(known)
        if not known[0].memos.isdisjoint(self._spoiled_memos):
            raise Unreplayable(
                "outside_world", "it shares a cached function with a callback that reaches outside"
            )
        return known

    def refuse(self, callback: object, state: State, failure: Unreplayable) -> None:
        """Have it run live for the rest of the crawl, with those that may get what it has read."""
        self._known[callback] = failure
        self._spoiled_memos |= state.memos

    def _snapshot(self, callback: object) -> tuple[State, bytes] | Unreplayable:
        self._snapshots[callback] += 1
        if self._snapshots[callback] > _MAX_SNAPSHOTS:
            return Unreplayable("changed_state", "the state that it can see keeps changing")
        try:
            state = State(self._spider, callback, self._sources)
            if state.writes_stats and _reads_stats(self._spider):
                return Unreplayable(
                    "outside_world", "it adds to the stats, which the project reads"
                )
            return state, sha256(state.digest + self._settings(state)).digest()
        except ENCODING_ERRORS as error:
            return as_unreplayable(error)

    def _settings(self, state: State) -> bytes:
        """The project's own settings, and those of Scrapy and the cache that the code names."""
        settings = self._spider.settings
        names = [
            name
            for name in map(str, settings)
            if name in state.usage.texts
            or not (hasattr(default_settings, name) or name.startswith(_CACHE_SETTINGS))
        ]
        encoder = _SettingsEncoder(self._spider)
        nodes = [[name, encoder.encode(settings[name])] for name in sorted(names)]
        return dump([nodes, encoder.table])


def _reads_stats(spider: Spider) -> bool:
    """Whether a part of the crawl may act on a count. Else the stats only tell what has run."""
    crawler, engine = spider.crawler, spider.crawler.engine
    managers = (
        *(crawler.extensions, engine.downloader.middleware),
        *(engine.scraper.spidermw, engine.scraper.itemproc),
    )
    return any(
        not usage_of(method.__code__).attributes.isdisjoint(STATS_READERS)
        for part in (spider, *(part for manager in managers for part in manager.middlewares))
        for cls in type(part).__mro__
        if not cls.__module__.startswith("scrapy.")
        for method in vars(cls).values()
        if type(method) is FunctionType
    )


class _SettingsEncoder(Encoder):
    """A setting may hold anything. What cannot be compared counts by its name or type."""

    def encode_class(self, cls: type) -> Node:
        return cls.__qualname__

    def encode_object(self, value: Any, layout: Layout) -> Node:
        if isinstance(value, BaseSettings):
            return self.encode(dict(value))
        try:
            return super().encode_object(value, layout)
        except Unreplayable:
            return [layout.name, getattr(value, "__qualname__", None)]
