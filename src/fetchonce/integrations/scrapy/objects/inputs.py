"""Which parts of a response's meta, headers and flags a callback read, and what they held.

Depth, referrer, link text and dates vary with the order of a crawl and from one visit to the next.
Were they all in the key, little would be replayed. So only what the callback read counts.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from scrapy.http import Headers

from fetchonce.integrations.scrapy.objects.codec import Encoder, Node, dump
from fetchonce.integrations.scrapy.objects.errors import (
    ENCODING_ERRORS,
    Unreplayable,
    as_unreplayable,
)

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.http import Response

    from fetchonce.integrations.scrapy.objects.state import State

Read = tuple[str, str | None]
"""A part's name, and one key of it or None for all."""

# A download leaves these, and a hit does not. They count only when asked for by name.
_OF_THE_DOWNLOAD = frozenset({"download_latency", "download_slot", "_download_slot_stamp"})
_OF_THE_CONNECTION = frozenset({b"connection", b"keep-alive", b"transfer-encoding"})

_BY_KEY = "__getitem__ __setitem__ __delitem__ __contains__ get pop setdefault getlist"
_AS_A_WHOLE = (
    "__iter__ __reversed__ __len__ __eq__ __ne__ __repr__ __or__ __ror__ __ior__ __add__"
    " keys values items copy update clear popitem count index"
)


class _Watched:
    """A dict or list that reports what is read of it, until `report` is taken away."""

    report: Callable[[object], None] | None = None

    def __init_subclass__(cls, base: type) -> None:
        for name in (_BY_KEY + " " + _AS_A_WHOLE).split():
            if hasattr(base, name):
                is_keyed = base is not list and name in _BY_KEY.split()
                setattr(cls, name, _reporting(getattr(base, name), is_keyed))


def _reporting(method: Any, is_keyed: bool) -> Any:
    def watched(self: _Watched, *arguments: object, **named: object) -> object:
        if self.report is not None:
            self.report(arguments[0] if is_keyed and arguments else None)
        return method(self, *arguments, **named)

    return watched


class _Meta(_Watched, dict[Any, Any], base=dict):
    pass


class _Headers(_Watched, Headers, base=Headers):
    pass


class _Flags(_Watched, list[str], base=list):
    pass


class Inputs:
    """What one call of a callback was given, encoded as it was before the callback touched it."""

    def __init__(self, state: State, request: Request, response: Response) -> None:
        self.encoder = Encoder(state.spider, state)
        self.reads: dict[Read, Node] = {}
        self.failure: Unreplayable | None = None
        self.state, self.request, self._response = state, request, response
        self._meta = request.meta
        self._parts: dict[str, Any] = {
            "headers": response.headers,
            "request headers": request.headers,
            "flags": response.flags,
        }
        self._watched: dict[str, _Watched] = {}
        given: list[object] = [tuple(request.cb_kwargs.items())]
        if "request" in state.usage.attributes:
            # The fragment and the priority depend on which page had the first link to this one.
            given += [(request.url, request.priority, request.dont_filter, tuple(request.flags))]
            errback = getattr(request.errback, "__qualname__", None)
            given += [(type(request).__name__, errback, request.cookies)]
        self._given = self._encode(tuple(given))

    def anew(self) -> Inputs:
        """The same inputs as they are now, with nothing read."""
        return Inputs(self.state, self.request, self._response)

    def are_current(self) -> bool:
        """Whether no other callback has changed them, or the state, meanwhile."""
        return self.state.is_current() and next(self.encoder.changed(), None) is None

    def read(self, part: str, key: str | None) -> None:
        if (part, key) not in self.reads and (part, None) not in self.reads:
            self.reads[part, key] = self._encode(self._value(part, key))

    def digest(self) -> bytes:
        nodes = [self._given, list(self.reads.items()), self.encoder.table]
        return sha256(dump(nodes)).digest()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Put copies that report their reads in the place of the parts. They stay there."""
        request, response = self.request, self._response
        if not self._watched:
            watched = self._watched
            request._meta = watched["meta"] = _Meta(self._meta)
            request.headers = watched["request headers"] = _copy(request.headers)
            response.headers = watched["headers"] = _copy(response.headers)
            response.flags = watched["flags"] = _Flags(response.flags)
        for part, copy in self._watched.items():
            copy.report = partial(self._report, part)
        try:
            yield
        finally:
            for copy in self._watched.values():
                copy.report = None

    def meta_changes(self) -> tuple[list[tuple[Any, Any]], list[Any]]:
        """What the callback set in its request's meta, and the keys that it removed."""
        # Scrapy gives a start request its depth between the two stages of a call.
        before, now = {"depth": 0} | self._meta, self.request.meta
        changed = [(k, v) for k, v in now.items() if k not in before or before[k] is not v]
        return changed, [key for key in self._meta if key not in now]

    def read_parts_in(self, output: Encoder) -> bool:
        """Count as read each part that an output holds as it is. Gives whether any is new."""
        count = len(self.reads)
        for part, copy in self._watched.items():
            if output.number_of(copy) is not None:
                self.read(part, None)
        return len(self.reads) > count

    def _encode(self, value: object) -> Node:
        node = self.encoder.encode(value)
        if unseen := self.encoder.methods - self.state.attributes:
            raise Unreplayable("opaque_state", f"it is handed the method {min(unseen)} to call")
        return node

    def _report(self, part: str, key: object) -> None:
        if part != "meta" and isinstance(key, str | bytes):
            key = (key if isinstance(key, str) else key.decode("latin-1")).lower()
        try:
            self.read(part, key if isinstance(key, str) else None)
        except ENCODING_ERRORS as error:
            self.failure = as_unreplayable(error)

    def _value(self, part: str, key: str | None) -> object:
        if part == "meta":
            meta = self._meta
            if key is None:
                return tuple(pair for pair in meta.items() if pair[0] not in _OF_THE_DOWNLOAD)
            return (meta[key],) if key in meta else None
        if part == "flags":
            return tuple(self._parts[part])
        headers = self._parts[part]
        if key is not None:
            return tuple(headers.getlist(key))
        lines = ((name.lower(), *values) for name, values in headers.items())
        return tuple(line for line in lines if line[0] not in _OF_THE_CONNECTION)


def _copy(headers: Headers) -> _Headers:
    return _Headers(headers, encoding=headers.encoding)
