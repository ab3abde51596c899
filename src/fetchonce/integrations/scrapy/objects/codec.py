"""Python values as JSON, with their types, and with shared objects still shared.

A node is a JSON scalar, `[n]` for the mutable object with that number, or `[tag, *parts]`. An
object is a row `[class, attributes, contents]` of its encoder's table. Encoders are stacked: the
spider's state, then a callback's inputs, then its output. Each numbers on from the one below, so
an output that holds one of its inputs gets that very object again in a replay.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator
from enum import Enum
from functools import reduce
from operator import is_
from types import MethodType
from typing import Any

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response

from fetchonce.integrations.scrapy.objects.anatomy import (
    IMMUTABLE_BASES,
    Layout,
    in_fixed_order,
    layout_of,
    type_name,
)
from fetchonce.integrations.scrapy.objects.errors import Unreplayable

Node = Any

_SCALARS = frozenset({str, int, float, bool, type(None)})
_OWN_FIELDS = frozenset(Request.__slots__)
_encode_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def dump(node: Node) -> bytes:
    return _encode_json(node).encode("utf-8", "surrogatepass")


def unstorable(value: object) -> Unreplayable:
    return Unreplayable("unstorable", f"a value of type {type_name(type(value))} cannot be stored")


class Encoder:
    def __init__(self, spider: Spider, below: Encoder | None = None) -> None:
        self.spider = spider
        self.table: list[Node] = []
        self.methods: set[str] = set()
        """The names of the spider's methods that were met."""
        self._below = below
        self._first = below.end if below else 0
        self._numbers: dict[int, int] = {}
        self._objects: list[object] = []
        self._states: list[tuple[int, Layout, list[Any], list[Any]]] = []

    @property
    def end(self) -> int:
        return self._first + len(self._objects)

    def object_at(self, number: int) -> object:
        if self._below and number < self._first:
            return self._below.object_at(number)
        return self._objects[number - self._first]

    def number_of(self, value: object) -> int | None:
        number = self._numbers.get(id(value))
        return self._below.number_of(value) if number is None and self._below else number

    def changed(self) -> Iterator[int]:
        """The numbers of the objects that are no longer as they were when encoded."""
        for number, layout, attributes, contents in self._states:
            now = layout.state(self._objects[number - self._first])
            if not (are_same(attributes, now[0]) and are_same(contents, now[1])):
                yield number

    def encode(self, value: Any) -> Node:
        cls = type(value)
        if cls in _SCALARS:
            return value
        if (number := self.number_of(value)) is not None:
            return [number]
        layout = layout_of(cls)
        if layout.leaf:
            return ["leaf", layout.name, *self.encode_all(layout.leaf.parts(value))]
        if value is self.spider:
            return ["spider"]
        if cls is MethodType and value.__self__ is self.spider:
            if getattr(self.spider, value.__name__, None) == value:
                self.methods.add(value.__name__)
                return ["method", value.__name__]
        elif isinstance(value, Enum):
            return ["enum", self.encode_class(cls), self.encode(value.value)]
        elif isinstance(value, Request):
            return ["request", value.url, self.request_details(value)]
        elif layout.base in IMMUTABLE_BASES and not layout.attributes(value):
            plain = IMMUTABLE_BASES[layout.base](value)
            return ["subclass", self.encode_class(cls), self.encode(plain)]
        return self.encode_object(value, layout)

    def encode_all(self, values: Iterable[Any]) -> list[Node]:
        return [value if type(value) in _SCALARS else self.encode(value) for value in values]

    def encode_object(self, value: Any, layout: Layout) -> Node:
        is_live = isinstance(value, Response | Spider | Crawler) or type(value) is object
        if is_live or not layout.is_mutable:
            raise unstorable(value)
        number, row = self.add(value)
        state = layout.state(value)
        self.remember(number, layout, state)
        row += (self.encode_class(layout.cls), *self.encode_state(layout, *state))
        return [number]

    def remember(self, number: int, layout: Layout, state: tuple[list[Any], list[Any]]) -> None:
        """Keep an object's state for `changed`."""
        self._states.append((number, layout, *state))

    def encode_state(self, layout: Layout, attributes: list[Any], contents: list[Any]) -> Node:
        contents = in_fixed_order(contents) if layout.base is set else contents
        return [self.encode_all(attributes), self.encode_all(contents)]

    def add(self, value: object) -> tuple[int, list[Node]]:
        """Number an object before its parts, which may lead back to it. Gives its empty row."""
        number = self._numbers[id(value)] = self.end
        self._objects.append(value)
        self.table.append([])
        return number, self.table[-1]

    def encode_class(self, cls: type) -> Node:
        if (number := self.number_of(cls)) is not None:
            return number
        name = type_name(cls)
        if _class_named(name) is not cls:
            raise Unreplayable("unstorable", f"the class {name} cannot be found by its name")
        return name

    def request_details(self, request: Request) -> Node:
        """All of a request but its URL. Most of a page's requests have the same."""
        cls, headers = type(request), request.headers
        extras = [] if cls is Request else layout_of(cls).attributes(request)
        extras = _flat(pair for pair in _pairs(extras) if pair[0] not in _OWN_FIELDS)
        return [
            self.encode_class(cls),
            self.encode_all((request.callback, request.errback, request.method, request.encoding)),
            self.encode_all((request.priority, request.dont_filter, request.body or None)),
            self.encode(request.cookies or None),
            [self.encode_all((name, *values)) for name, values in dict.items(headers)],
            self.encode_all(request.flags),
            self.encode_all(_flat(request.meta.items())),
            self.encode_all(_flat(request.cb_kwargs.items())),
            self.encode_all(extras),
        ]


class Decoder:
    """Makes the values of one encoder's nodes, given the same encoder below it."""

    def __init__(self, below: Encoder, table: list[Node]) -> None:
        self._below = below
        self._first = below.end
        self._table = table
        self._built: dict[int, object] = {}

    def decode(self, node: Node) -> Any:
        match node:
            case [int(number)]:
                return self._object(number)
            case ["leaf", name, *parts]:
                layout = layout_of(self._class(name))
                return layout.leaf and layout.leaf.build(layout.cls, *self.decode_all(parts))
            case ["spider"]:
                return self._below.spider
            case ["method", name]:
                return getattr(self._below.spider, name)
            case ["enum", name, value] if issubclass(cls := self._class(name), Enum):
                return cls(self.decode(value))
            case ["request", url, details]:
                return self.request(url, details)
            case ["subclass", name, value]:
                layout = layout_of(self._class(name))
                return layout.base.__new__(layout.cls, self.decode(value))
            case list():
                raise ValueError("an unknown kind of value")
        return node

    def decode_all(self, nodes: list[Node]) -> list[Any]:
        return [self.decode(node) if type(node) is list else node for node in nodes]

    def request(self, url: str, details: Node) -> Request:
        name, calls, sending, cookies, headers, flags, meta, cb_kwargs, extras = details
        callback, errback, method, encoding = self.decode_all(calls)
        priority, dont_filter, body = self.decode_all(sending)
        cls = self._class(name)
        request: Request = Request.__new__(cls)
        # A subclass's own `__init__` takes other arguments, and has done its work already.
        layout_of(cls).set_attributes(request, self.decode_all(extras))
        Request.__init__(
            request,
            url,
            callback=callback,
            errback=errback,
            method=method,
            encoding=encoding,
            priority=priority,
            dont_filter=dont_filter,
            body=body,
            cookies=self.decode(cookies),
            flags=self.decode_all(flags),
            meta=dict(_pairs(self.decode_all(meta))),
            cb_kwargs=dict(_pairs(self.decode_all(cb_kwargs))),
        )
        if headers:
            lines = map(self.decode_all, headers)
            request.headers = Headers({line[0]: line[1:] for line in lines}, encoding=encoding)
        return request

    def _object(self, number: int) -> object:
        if number < self._first:
            return self._below.object_at(number)
        if number not in self._built:
            name, attributes, contents = self._table[number - self._first]
            layout = layout_of(self._class(name))
            value = self._built[number] = layout.blank()
            layout.fill(value, self.decode_all(attributes), self.decode_all(contents))
        return self._built[number]

    def _class(self, node: Node) -> Any:
        cls = self._object(node) if isinstance(node, int) else _class_named(node)
        if not isinstance(cls, type):
            raise ValueError(f"the class {node} is not loaded")
        return cls


def are_same(before: list[Any], now: list[Any]) -> bool:
    return len(before) == len(now) and all(map(is_, before, now))


def _class_named(name: str) -> object:
    """Only what is loaded already: reading a cache imports nothing."""
    module, _, path = name.partition(":")
    found = sys.modules.get(module)
    return reduce(lambda owner, part: getattr(owner, part, None), path.split("."), found)


def _flat(pairs: Iterable[tuple[Any, Any]]) -> list[Any]:
    return [part for pair in pairs for part in pair]


def _pairs(flat: list[Any]) -> Iterator[tuple[Any, Any]]:
    return zip(flat[::2], flat[1::2], strict=True)
