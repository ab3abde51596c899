"""All that a callback can see beside its response: code, the spider's attributes and globals.

From the callback, the names in its code are followed to methods, functions, classes and data,
and on from those. That finds too much rather than too little. The hash of what was found is part
of a stored output's key, and a callback that changes any of it is not stored.
"""

from __future__ import annotations

import builtins
import functools
import logging
import operator
import os
import time
import types
from collections.abc import Callable, Collection, Mapping
from hashlib import sha256
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any

from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings
from scrapy.statscollectors import StatsCollector

from fetchonce.core.units import DAY
from fetchonce.integrations.scrapy.objects.anatomy import Layout, Leaf, type_name
from fetchonce.integrations.scrapy.objects.bytecode import Usage, usage_of
from fetchonce.integrations.scrapy.objects.codec import Encoder, Node, are_same, dump
from fetchonce.integrations.scrapy.objects.errors import Unreplayable
from fetchonce.integrations.scrapy.objects.outside import Outside

if TYPE_CHECKING:
    from scrapy import Spider

    from fetchonce.integrations.scrapy.objects.sources import Sources

MAX_VALUES = 200_000
"""Past this, comparing the state before and after each page costs more than parsing does."""

STATS_READERS = frozenset({"get_value", "get_stats"})
_STATS_WRITERS = frozenset({"inc_value", "set_value", "max_value", "min_value"})

_MISSING = object()
# What leads from `self.crawler` to the rest of the crawl. Its settings are part of the key.
_OF_THE_CRAWL = STATS_READERS.union(
    {"engine", "signals", "stop", "stop_async", "get_addon", "get_extension"},
    {"get_item_pipeline", "get_spider_middleware", "get_downloader_middleware"},
)
_CRAWL_PARTS = (Crawler, StatsCollector)
_NOT_DATA = (
    *(BaseSettings, logging.Logger, logging.LoggerAdapter),
    *(types.MemberDescriptorType, types.GetSetDescriptorType, type(Leaf.parts)),
)
_KNOWN_BY_REPR = (
    *(operator.attrgetter, operator.itemgetter, operator.methodcaller),
    *(types.MethodDescriptorType, types.WrapperDescriptorType, types.EllipsisType),
    *(types.GenericAlias, types.UnionType, types.NotImplementedType),
)
_REPR_PREFIXES = ("typing:", "lxml.etree:XPath")
_MEMO = type(functools.cache(len))
_WRAPPERS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    types.MethodWrapperType: ("__name__", "__self__"),
    types.BuiltinFunctionType: ("__qualname__", "__self__"),
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    functools.partial: ("func", "args", "keywords"),
    functools.cached_property: ("func",),
    _MEMO: ("__wrapped__",),
}


class State(Encoder):
    """A snapshot of what one callback can see. It raises `Unreplayable` if none can be taken."""

    def __init__(self, spider: Spider, callback: object, sources: Sources) -> None:
        super().__init__(spider)
        self.size = 0
        self.usage = Usage()
        """What the project's own code that was reached refers to."""
        self.memos: set[object] = set()
        """The project's functions that remember their results, which cannot be looked at."""
        self._sources = sources
        self._modules = {type(spider).__module__}
        self.attributes: set[str] = {"cache_object_version"}
        """The names that are watched on the spider, and on the project's classes and modules."""
        self._has_crawl = False
        self._outside = Outside()
        self._spider_classes = type(spider).__mro__[:-1]
        self._namespaces: list[Mapping[str, Any]] = [
            vars(owner) for owner in (spider, *self._spider_classes)
        ]
        self._variables: set[tuple[int, str]] = set()
        self._getters: list[Callable[[str, object], object]] = []
        self._names: list[str] = []
        self._views: list[Collection[object]] = []
        """What the plain lists, sets and dicts hold at any time."""
        self._cells: list[types.CellType] = []
        self._values: list[object] = []
        self._nodes: list[Node] = []

        try:
            self._nodes.append(self.encode(callback))
            self._follow_attributes()
        finally:  # This names the cause better than a value that could not be compared.
            self._outside.names |= self.usage.of_others
            self._outside.refuse()
        if self._outside.reads_environment:
            self._nodes.append(sorted(os.environ.items()))
        if self._outside.reads_clock:
            # A page may be kept for ever, but "yesterday" must move on.
            self._nodes.append([*time.localtime(now := time.time())[:3], int(now // DAY)])
        self.is_unsteady = self._outside.reads_clock or self._outside.uses_chance
        self.writes_stats = not self.usage.attributes.isdisjoint(_STATS_WRITERS)
        self._cell_values = list(map(_contents, self._cells))
        self._sizes = list(map(len, self._views))
        self._members = list(chain.from_iterable(self._views))
        if self._has_crawl and (used := self.usage.attributes & _OF_THE_CRAWL):
            raise Unreplayable("outside_world", f"it uses the crawler's {min(used)}")
        self.digest = sha256(
            dump([sources.digest(self._modules), self._nodes, self.table])
        ).digest()

    def is_current(self) -> bool:
        # It runs for every page, so each comparison is one pass in C.
        values = list(map(operator.call, self._getters, self._names, repeat(_MISSING)))
        return (
            are_same(self._values, values)
            and are_same(self._cell_values, list(map(_contents, self._cells)))
            and self._sizes == list(map(len, self._views))
            and all(map(operator.is_, self._members, chain.from_iterable(self._views)))
            and next(self.changed(), None) is None
        )

    def _follow_attributes(self) -> None:
        """Whose attribute a name is cannot be told, so it is looked for in every namespace."""
        progress = None
        while progress != (progress := (len(self._variables), len(self._namespaces))):
            prefixes = tuple(self.usage.prefixes)
            for space in list(self._namespaces):
                computed = {n for n in space if n.startswith(prefixes) and not n.startswith("__")}
                names = self.attributes | computed | self.usage.prefixes
                for name in sorted(names - {"__dict__", "__init__", "__new__", "__weakref__"}):
                    self._watch(space, name)

    def _watch(self, space: Mapping[str, Any], name: str) -> None:
        if (id(space), name) in self._variables:
            return
        value = space.get(name, _MISSING)
        self._variables.add((id(space), name))
        self._getters.append(space.get)
        self._names.append(name)
        self._values.append(value)
        if value is not _MISSING:
            try:
                self._nodes.append([name, self.encode(value)])
            except Unreplayable as error:
                if error.reason != "unstorable":
                    raise
                raise Unreplayable("opaque_state", f"it uses `{name}`, and {error}") from None

    def encode(self, value: Any) -> Node:
        self._outside.modules.add(type(value).__module__)
        if type(value) is types.MethodType and value.__self__ is self.spider:
            self.attributes.add(value.__name__)
            return ["method", self.encode(value.__func__)]
        return super().encode(value)

    def encode_state(self, layout: Layout, attributes: list[Any], contents: list[Any]) -> Node:
        self.size += len(attributes) + len(contents) + 1
        if self.size > MAX_VALUES:
            raise Unreplayable("large_state", f"it can see over {MAX_VALUES:,} values")
        return super().encode_state(layout, attributes, contents)

    def remember(self, number: int, layout: Layout, state: tuple[list[Any], list[Any]]) -> None:
        value: Any = self.object_at(number)
        if layout.cls is dict:
            self._views += (value.keys(), value.values())
        elif layout.cls in (list, set):
            self._views.append(value)
        else:
            super().remember(number, layout, state)

    def encode_class(self, cls: type) -> Node:
        return self.encode(cls)

    def encode_object(self, value: Any, layout: Layout) -> Node:
        cls = layout.cls
        self._has_crawl |= isinstance(value, _CRAWL_PARTS)
        if isinstance(value, _CRAWL_PARTS + _NOT_DATA):
            return ["ignored"]
        if value is os.environ:
            self._outside.names.add("environ")
            return ["environ"]
        if cls is types.BuiltinFunctionType:
            self._outside.names.add(value.__name__)
        if cls is types.MappingProxyType:
            return ["proxy", self.encode(dict(value))]
        if isinstance(value, type):
            describe: Any = self._describe_class
        elif isinstance(value, _KNOWN_BY_REPR) or layout.name.startswith(_REPR_PREFIXES):
            return ["repr", repr(value)]
        elif cls is types.FunctionType:
            describe = self._describe_function
        elif cls is types.ModuleType:
            describe = self._describe_module
        elif cls in _WRAPPERS:
            describe = self._describe_wrapper
        elif cls is object:  # A sentinel, which an output may hold.
            return [self.add(value)[0]]
        else:
            return super().encode_object(value, layout)
        number, row = self.add(value)
        row += describe(value)
        return [number]

    def _describe_wrapper(self, wrapper: object) -> list[Node]:
        if type(wrapper) is _MEMO and self._sources.is_own(wrapper.__module__):
            self.memos.add(wrapper)
        return self.encode_all(getattr(wrapper, name) for name in _WRAPPERS[type(wrapper)])

    def _describe_module(self, module: types.ModuleType) -> list[Node]:
        if self._is_own(module.__name__):
            self._namespaces.append(vars(module))
        return [module.__name__]

    def _describe_class(self, cls: type) -> list[Node]:
        if cls not in self._spider_classes and self._is_own(cls.__module__):
            self.encode_all(cls.__bases__)
            space = vars(cls)
            self._namespaces.append(space)
            # Libraries call its methods, validators and processors by names of their own.
            for name, member in list(space.items()):
                # attrs writes a number into `__hash__` that differs between processes.
                is_method = isinstance(member, types.FunctionType) and name != "__hash__"
                if is_method or not name.startswith("_"):
                    self._watch(space, name)
            self.encode_all(
                f.default_factory for f in space.get("__pydantic_fields__", {}).values()
            )
        return [type_name(cls)]

    def _describe_function(self, function: types.FunctionType) -> list[Node]:
        code, space = function.__code__, function.__globals__
        name = [function.__module__, function.__qualname__]
        if not self._is_own(space.get("__name__")):
            self._outside.names.add(function.__name__)
            owner = function.__qualname__.rpartition(".")[0]
            if any(owner == cls.__qualname__ for cls in self._spider_classes):
                self.attributes |= usage_of(code).attributes
            # A library's decorator or factory keeps the project's functions in its closure.
            wrapped = map(_contents, function.__closure__ or ())
            return name + self.encode_all(f for f in wrapped if type(f) is types.FunctionType)
        usage = usage_of(code)
        self.attributes |= usage.attributes
        self.usage.include(usage)
        for module in usage.imports:
            self._is_own(module)
        for variable in sorted(usage.globals):
            self._watch(space, variable)
            if variable not in space:
                # An output may hold a built-in, as in `defaultdict(list)`.
                self.encode(vars(builtins).get(variable))
        self._namespaces.append(vars(function))
        cells = function.__closure__ or ()
        self._cells += cells
        held = [function.__defaults__, function.__kwdefaults__, *map(_contents, cells)]
        return [*name, usage.digest, *self.encode_all(held)]

    def _is_own(self, module: Any) -> bool:
        """Notes that the module is used."""
        is_own = self._sources.is_own(module)
        (self._modules if is_own else self._outside.modules).add(module)
        return is_own


def _contents(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING
