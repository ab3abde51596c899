"""How Python values are taken apart and put together again, without running their classes' code."""

from __future__ import annotations

import re
from base64 import b64decode, b64encode
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from itertools import chain
from types import MemberDescriptorType
from typing import Any, NamedTuple


class Leaf(NamedTuple):
    """An immutable type, whose values are made anew from their parts."""

    parts: Callable[[Any], Sequence[object]]
    build: Callable[..., object] = lambda cls, *parts: cls(*parts)


def type_name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def in_fixed_order(members: Any) -> list[object]:
    """A set's members. Its own order differs from one process to the next."""
    return sorted(members, key=repr)


def _clock(value: time | datetime) -> tuple[object, ...]:
    return value.hour, value.minute, value.second, value.microsecond, value.tzinfo, value.fold


def _with_fold(cls: Any, *parts: object) -> object:
    return cls(*parts[:-1], fold=parts[-1])


def _from_members(cls: Any, *members: object) -> object:
    return cls(members)


_AS_TEXT = Leaf(lambda value: (str(value),))

# By name, so that a module is not imported before its values turn up.
LEAVES = {
    "builtins:bytes": Leaf(lambda value: (b64encode(value).decode(),), lambda _, t: b64decode(t)),
    "builtins:tuple": Leaf(tuple, _from_members),
    "builtins:frozenset": Leaf(in_fixed_order, _from_members),
    "builtins:complex": Leaf(lambda value: (value.real, value.imag)),
    "builtins:range": Leaf(lambda value: (value.start, value.stop, value.step)),
    type_name(date): Leaf(lambda value: (value.year, value.month, value.day)),
    type_name(time): Leaf(_clock, _with_fold),
    type_name(datetime): Leaf(lambda v: (v.year, v.month, v.day, *_clock(v)), _with_fold),
    type_name(timedelta): Leaf(lambda value: (value.days, value.seconds, value.microseconds)),
    type_name(timezone): Leaf(lambda value: value.__getinitargs__()),
    type_name(re.Pattern): Leaf(lambda v: (v.pattern, v.flags), lambda _, *p: re.compile(*p)),
    "zoneinfo:ZoneInfo": Leaf(lambda value: (value.key,)),
    "decimal:Decimal": _AS_TEXT,
    "fractions:Fraction": _AS_TEXT,
    "uuid:UUID": _AS_TEXT,
    "lxml.etree:_ElementUnicodeResult": _AS_TEXT,
    **{
        f"{module}:{pure}{system}Path": _AS_TEXT
        for module in ("pathlib", "pathlib._local")
        for pure in ("", "Pure")
        for system in ("Posix", "Windows")
    },
    "pydantic_core._pydantic_core:Url": _AS_TEXT,
    "pydantic_core._pydantic_core:TzInfo": Leaf(lambda v: (v.utcoffset(None).total_seconds(),)),
}


class _Contents(NamedTuple):
    """How a built-in type that can be subclassed is read, and filled in place."""

    read: Callable[[Any], list[Any]]
    fill: Callable[[Any, list[Any]], object]


def _mapping(base: Any) -> _Contents:
    def fill(mapping: Any, flat: list[Any]) -> None:
        base.clear(mapping)
        for key, value in zip(flat[::2], flat[1::2], strict=True):
            base.__setitem__(mapping, key, value)

    return _Contents(lambda mapping: list(chain.from_iterable(base.items(mapping))), fill)


def _fill_defaultdict(mapping: defaultdict[Any, Any], flat: list[Any]) -> None:
    mapping.default_factory = flat[0]
    _DICT.fill(mapping, flat[1:])


_DICT = _mapping(dict)
_NOTHING = _Contents(lambda _: [], lambda *_: None)
_MUTABLE_BASES: dict[type, _Contents] = {
    object: _NOTHING,
    tzinfo: _NOTHING,
    dict: _DICT,
    OrderedDict: _mapping(OrderedDict),
    defaultdict: _Contents(lambda d: [d.default_factory, *_DICT.read(d)], _fill_defaultdict),
    list: _Contents(list.copy, list.__init__),
    set: _Contents(lambda members: list(set.__iter__(members)), set.__init__),
    deque: _Contents(
        lambda queue: [queue.maxlen, *deque.__iter__(queue)],
        lambda queue, flat: deque.__init__(queue, flat[1:], flat[0]),
    ),
}
IMMUTABLE_BASES: dict[type, Callable[[Any], object]] = {
    tuple: lambda value: tuple(tuple.__iter__(value)),
    str: str.__str__,
    int: int.__int__,
    float: float.__float__,
}
"""For subclasses such as named tuples: the value as one of the base type."""

_IS_HEAP_TYPE, _IS_IMMUTABLE_TYPE = 1 << 9, 1 << 8


class Layout:
    """Where the instances of one class keep their state."""

    def __init__(self, cls: type) -> None:
        self.cls = cls
        self.name = type_name(cls)
        self.leaf = LEAVES.get(self.name)
        self.base: Any = next(filter(_is_native, cls.__mro__))
        self._contents = _MUTABLE_BASES.get(self.base, _NOTHING)
        self.is_mutable = self.base in _MUTABLE_BASES and not hasattr(cls, "__del__")
        self._has_dict = cls.__dictoffset__ != 0
        self._slots = {
            name: slot
            for owner in reversed(cls.__mro__)
            if not _is_native(owner)
            for name, slot in vars(owner).items()
            if isinstance(slot, MemberDescriptorType)
        }

    def attributes(self, value: object) -> list[Any]:
        """Names and values in turn."""
        flat = _DICT.read(vars(value)) if self._has_dict else []
        for name, slot in self._slots.items():
            try:
                flat += (name, slot.__get__(value))
            except AttributeError:
                continue
        return flat

    def state(self, value: object) -> tuple[list[Any], list[Any]]:
        return self.attributes(value), self._contents.read(value)

    def blank(self) -> Any:
        return self.base.__new__(self.cls)

    def set_attributes(self, value: object, flat: list[Any]) -> None:
        for name, attribute in zip(flat[::2], flat[1::2], strict=True):
            if name in self._slots:
                self._slots[name].__set__(value, attribute)
            else:
                vars(value)[name] = attribute

    def fill(self, value: object, attributes: list[Any], contents: list[Any]) -> None:
        """Give a blank or a used value the state that `state` read from another."""
        if self._has_dict:
            vars(value).clear()
        for name in self.attributes(value)[::2]:
            self._slots[name].__delete__(value)
        self.set_attributes(value, attributes)
        self._contents.fill(value, contents)


layout_of: Callable[[Any], Layout] = lru_cache(maxsize=1024)(Layout)


def _is_native(cls: type) -> bool:
    """Whether a class is not written in Python, and so may hold state that Python cannot see."""
    if not cls.__flags__ & _IS_HEAP_TYPE or cls.__flags__ & _IS_IMMUTABLE_TYPE:
        return True
    explains_size = not vars(cls).keys().isdisjoint(("__slots__", "__dict__", "__weakref__"))
    return not explains_size and cls.__basicsize__ > (cls.__base__ or object).__basicsize__
