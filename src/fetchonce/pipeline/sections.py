"""Reading one object of a config: keys in any case, null for the default, errors with a place."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from fetchonce.core.secrets import mask_text
from fetchonce.pipeline.errors import ConfigError

T = TypeVar("T")


class Section:
    def __init__(
        self,
        value: object,
        keys: Collection[str],
        source: str,
        warn: Callable[[str], None],
        place: str = "",
    ) -> None:
        self._source, self._warn, self.place = source, warn, place
        if not isinstance(value, dict):
            raise self.error("", f"expected an object with keys, not {described(value)}")
        by_lowered = {key.lower(): key for key in keys}
        self._values: dict[str, Any] = {}
        for written, member in value.items():
            if (key := by_lowered.get(written.lower())) is None:
                self._pass_over(written, member, keys)
            elif member is not None:
                if key in self._values:
                    self.warn(key, "it is given twice; the last one counts")
                self._values[key] = member

    def _pass_over(self, written: str, value: object, keys: Collection[str]) -> None:
        if meant := next((key for key in keys if _is_near_miss(written, key)), None):
            raise self.error("", f"unknown key {written!r}; did you mean {meant!r}?")
        if value is not None:
            self.warn("", f"the key {written!r} is unknown here, and is ignored")

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def get(self, key: str) -> Any:
        return self._values.get(key)

    def _about(self, key: str, text: str) -> str:
        return ": ".join(filter(None, (self._source, self._place_of(key), text)))

    def _place_of(self, key: str) -> str:
        return ".".join(filter(None, (self.place, key)))

    def error(self, key: str, cause: str) -> ConfigError:
        return ConfigError(self._about(key, cause))

    def warn(self, key: str, text: str) -> None:
        self._warn(self._about(key, text))

    @contextmanager
    def reading(self, key: str) -> Iterator[None]:
        """A `ValueError` inside becomes an error at this key."""
        try:
            yield
        except ConfigError:
            raise
        except ValueError as error:
            raise self.error(key, str(error)) from None

    def read(self, key: str, parse: Callable[[Any], T], default: T) -> T:
        return self.require(key, parse) if key in self else default

    def require(self, key: str, parse: Callable[[Any], T]) -> T:
        if key not in self:
            raise self.error("", f"the key {key!r} is missing")
        with self.reading(key):
            return parse(self._values[key])

    def sections(self, key: str, keys: Collection[str]) -> list[Section]:
        """The objects in the list at `key`."""
        members: list[object] = self.read(key, as_list, [])
        return [
            Section(member, keys, self._source, self._warn, f"{self._place_of(key)}[{index}]")
            for index, member in enumerate(members)
        ]


def _is_near_miss(written: str, key: str) -> bool:
    """Whether a slip of the fingers, and not another word, tells the two apart."""
    ours, theirs = ("".join(filter(str.isalnum, name.lower())) for name in (key, written))
    if not key.isidentifier() or (len(ours) <= 5 and sorted(ours[:2]) != sorted(theirs[:2])):
        return False
    return _is_within(ours, theirs, edits=1 if len(ours) < 10 else 2)


def _is_within(one: str, other: str, edits: int) -> bool:
    while one and one[0] == other[:1]:
        one, other = one[1:], other[1:]
    if not (edits and one and other):
        return max(len(one), len(other)) <= edits
    rests = [(one[1:], other[1:]), (one[1:], other), (one, other[1:])]
    rests += [(one[2:], other[2:])] if one[:2] == other[1::-1] else []
    return any(_is_within(*rest, edits - 1) for rest in rests)


def described(value: object) -> str:
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    return "null" if value is None else mask_text(repr(value)[:80])


def as_list(value: object) -> list[Any]:
    if not isinstance(value, list):
        raise ValueError(f"expected a list, not {described(value)}")
    return value


def as_string(value: object) -> str:
    if isinstance(value, dict) and list(value.values()) == [None]:
        raise ValueError("in YAML, put quotes around a text that begins with {")
    if not isinstance(value, str):
        raise ValueError(f"expected text, not {described(value)}")
    return value


def as_number(value: Any) -> float:
    """As Json.NET does, this takes a number in quotes too."""
    try:
        if not isinstance(value, bool) and 0 <= float(value) < float("inf"):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"expected a number, 0 or more, not {described(value)}")


def as_integer(value: Any) -> int:
    try:
        if not isinstance(value, bool) and (isinstance(value, str) or int(value) == value):
            return int(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"expected a whole number, not {described(value)}")


def as_count(value: object) -> int:
    if (count := as_integer(value)) < 0:
        raise ValueError(f"expected 0 or more, not {count}")
    return count


def as_switch(value: object) -> bool:
    word = str(value).lower()
    if word not in ("true", "yes", "1", "false", "no", "0"):
        raise ValueError(f"expected true or false, not {described(value)}")
    return word in ("true", "yes", "1")
