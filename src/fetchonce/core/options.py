"""The options: defined once, and spelled the same in every way of asking."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from fetchonce.core.errors import UsageError
from fetchonce.core.freshness import DEFAULT_TTL, Policy
from fetchonce.core.secrets import mask_text, mask_values
from fetchonce.core.ttl import TtlByUrl, glob_pattern, parse_ttl
from fetchonce.core.units import FOREVER, parse_duration, parse_rate, parse_size
from fetchonce.core.wording import unknown_option

if TYPE_CHECKING:
    from datetime import timedelta

    from fetchonce.core.certificates import Certificate
    from fetchonce.core.http_rules import HttpRules
    from fetchonce.core.reasons import Decision
    from fetchonce.core.response import Response
    from fetchonce.core.store import Store
    from fetchonce.core.urls import Url

    Duration = float | timedelta | str
    FilePath = str | os.PathLike[str]


class OptionArguments(TypedDict, total=False):
    """The options as keyword arguments.

    `None` turns an option off. For `cache`, `ttl` and `offline` it means "as already set".
    """

    cache: FilePath | Store | None
    ttl: Duration | HttpRules | Mapping[str, Duration | HttpRules] | None
    refresh: bool
    offline: bool
    stale_if_error: bool | Duration | None
    stale_while_revalidate: bool | Duration | None
    reject: str | bytes | re.Pattern[Any] | Callable[[Response], object] | None
    cache_post: bool
    identity: str | None
    ignore: str | Iterable[str] | None
    secrets: str | Iterable[str] | None
    rate: str | float | None
    retries: int
    render: bool | str | None
    adblock: FilePath | bytes | Iterable[FilePath | bytes] | None
    browser: FilePath | None
    max_size: int | str | None
    max_body: int | str
    timeout: Duration | tuple[Duration | None, Duration | None] | None
    follow_redirects: bool
    proxy: str | None
    verify: bool | FilePath
    cert: FilePath | tuple[FilePath, FilePath] | None


class Gate(NamedTuple):
    """Which other documents a rendered page may ask for, as frames or on its way out."""

    name: str
    """The same for gates that allow the same."""
    allows: Callable[[Url], bool]


class Options:
    """A checked set of options, with their defaults."""

    cache: str | Store | None = None
    ttl: Policy | TtlByUrl = DEFAULT_TTL
    refresh = False
    offline = False
    stale_if_error = 0.0
    stale_while_revalidate = 0.0
    reject: Callable[[Response], object] | None = None
    cache_post = False
    identity: str | None = None
    ignore: Callable[[str], bool] | None = None
    secrets: tuple[str, ...] = ()
    rate = 0.0
    """Seconds between two requests to one host."""
    retries = 2
    render: bool | str = False
    """True, or the CSS selector of an element to wait for."""
    adblock: tuple[bytes, ...] = ()
    """The rules of each AdBlock list, in UTF-8."""
    browser: str | None = None
    max_size: int | None = None
    max_body = 128 * 2**20
    timeout = (30.0, 30.0)
    """Seconds to connect, and seconds of silence after that."""
    follow_redirects = True
    proxy: str | None = None
    verify: bool | str = True
    cert: Certificate | None = None
    incidental = False
    """No option: it marks traffic that the user may not have written, as under `install()`."""
    key: str | None = None
    """No option: a name that stands for the method, URL, body and headers in the key."""
    gate: Gate | None = None
    """No option: a crawl holds the browser to robots.txt with it."""
    listener: Callable[[Decision], object] | None = None
    """No option: who gets the flow's decisions in place of the debug log."""
    given: frozenset[str] = frozenset()
    """No option: the names of those that were given."""

    def __init__(self, values: Mapping[str, object] | None = None) -> None:
        # An instance holds the defaults too, since Python is slow to find them in the class.
        vars(self).update(values or _DEFAULTS)

    def overridden(self, given: Mapping[str, object], *, parsed: bool = False) -> Options:
        """A copy of these options, with `given` put over them, and checked unless `parsed`."""
        options = Options(vars(self))
        for name, value in given.items():
            if value is not None or name not in _PARSERS or name == "timeout":
                setattr(options, name, value if parsed else parse_option(name, value))
                options.given |= {name}
            elif name not in _INHERITED_BY_NONE:
                setattr(options, name, _DEFAULTS[name])
                options.given -= {name}
        return options

    @property
    def rendering(self) -> str:
        """What tells one way of rendering a page from another, in its key."""
        way = f"{self.render!r} gate {self.gate.name}" if self.gate else repr(self.render)
        if not self.adblock:
            return way
        from fetchonce.core.adblock import fingerprint

        return f"{way} {fingerprint(self.adblock)}"

    def is_given(self, name: str) -> bool:
        return name in self.given

    def shown(self, url: Url) -> str:
        """A URL as it may be stored, logged or put in an error."""
        masked = url.masked(self.ignore)
        return mask_values(masked, self.secrets) if self.secrets else masked


_DEFAULTS = {
    name: value
    for name, value in vars(Options).items()
    if not (name.startswith("_") or callable(value) or isinstance(value, property))
}


def parse_option(name: str, value: object, spelled: str | None = None) -> object:
    """One option's checked value. An error calls it `spelled`, as a flag or a variable."""
    if (parse := _PARSERS.get(name)) is None:
        raise unknown_option(name, _PARSERS, REQUEST_ARGUMENTS)
    try:
        return parse(value)
    except (ValueError, OverflowError) as error:
        wanted = "a smaller number" if isinstance(error, OverflowError) else error
        shown = "this" if name == "secrets" else mask_text(repr(value)[:200])
        raise UsageError(f"{spelled or name} cannot be {shown}: give {wanted}") from None


def _switch(value: object) -> bool:
    # Variables and settings files give words.
    word = str(value).strip().lower()
    if word not in ("true", "1", "yes", "on", "false", "0", "no", "off"):
        raise ValueError("true or false")
    return word in ("true", "1", "yes", "on")


def _window(value: object) -> float:
    if isinstance(value, bool) or str(value).lower() in ("true", "false"):
        return FOREVER if _switch(value) else 0.0
    return parse_duration(value)


def _count(value: object) -> int:
    if not (isinstance(value, int | str) and str(value).isdecimal()):
        raise ValueError("a whole number, 0 or more")
    return int(value)


def _text(value: object) -> str:
    if not isinstance(value, str) or not value or re.search(r"[\0\ud800-\udfff]", value):
        raise ValueError("some text")
    return value


def _texts(value: object) -> tuple[str, ...]:
    values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return tuple(map(_text, values))


def _path(value: object) -> str:
    path = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(path, str) or not path or "\0" in path:
        raise ValueError("a path")
    return path


def _cache(value: object) -> object:
    if isinstance(value, str | os.PathLike):
        return _path(value)
    if not hasattr(value, "try_lease"):
        raise ValueError("a folder, a redis:// URL or a store object")
    return value


def _reject(value: object) -> object:
    if callable(value):
        return value
    try:
        pattern = re.compile(value)  # type: ignore[call-overload]
    except (re.error, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"a function or a regular expression ({error})") from None
    if not pattern.pattern:
        raise ValueError("a pattern that is not empty")
    if isinstance(pattern.pattern, bytes):
        return lambda response: pattern.search(response.content)
    return lambda response: pattern.search(response.text)


def _ignore(value: object) -> Callable[[str], bool] | None:
    names = [name.strip() for text in _texts(value) for name in text.split(",")]
    if not names:
        return None
    pattern = re.compile("|".join(map(glob_pattern, names)), re.IGNORECASE)
    return lambda name: pattern.fullmatch(name) is not None


def _render(value: object) -> bool | str:
    with suppress(ValueError):
        return _switch(value)
    # The modes of `fetchonce words` would pass for selectors, and wait in vain.
    if not isinstance(value, str) or value.strip() in ("", "auto", "always", "never"):
        raise ValueError("true, false, or the CSS selector of an element to wait for")
    return value.strip()


def _adblock(value: object) -> tuple[bytes, ...]:
    from fetchonce.core.adblock import read_rules

    is_one = isinstance(value, str | bytes) or not isinstance(value, Iterable)
    lists: Any = [value] if is_one else value
    return tuple(rules if isinstance(rules, bytes) else read_rules(_path(rules)) for rules in lists)


def _timeout(value: object) -> tuple[float, float]:
    if hasattr(value, "connect") and hasattr(value, "read"):  # httpx.Timeout
        value = value.connect, value.read
    connect, read = (FOREVER if part is None else parse_duration(part) for part in _pair(value))
    if not (connect and read):
        raise ValueError('a time above zero, or "forever" for no limit')
    return connect, read


def _verify(value: object) -> bool | str:
    return value if isinstance(value, bool) else _path(value)


def _cert(value: object) -> Certificate:
    from fetchonce.core.certificates import Certificate, read_certificate

    if isinstance(value, Certificate):  # From an integration, whose library has loaded it.
        return value
    return read_certificate(*map(_path, _pair(value)))


def _pair(value: object) -> tuple[object, object]:
    """Two values, or one that stands for both."""
    if isinstance(value, tuple | list) and len(value) == 2:
        return value[0], value[1]
    return value, value


_CACHE_PARSERS: dict[str, Callable[[object], object]] = {
    "cache": _cache,
    "ttl": parse_ttl,
    "refresh": _switch,
    "offline": _switch,
    "stale_if_error": _window,
    "stale_while_revalidate": _window,
    "reject": _reject,
    "cache_post": _switch,
    "identity": _text,
    "ignore": _ignore,
    "secrets": _texts,
    "rate": parse_rate,
    "retries": _count,
    "max_size": parse_size,
    "max_body": parse_size,
}
_PARSERS = _CACHE_PARSERS | {
    "render": _render,
    "adblock": _adblock,
    "browser": _path,
    "timeout": _timeout,
    "follow_redirects": _switch,
    "proxy": _text,
    "verify": _verify,
    "cert": _cert,
}

# `fetch(url, cache=args.cache)` must not escape the client's cache, or `FETCHONCE_OFFLINE`.
_INHERITED_BY_NONE = frozenset({"cache", "ttl", "offline"})

REQUEST_ARGUMENTS = frozenset(
    {"method", "params", "headers", "data", "json", "files", "auth", "cookies"}
)
"""What `fetch` takes beside the options."""
OPTION_NAMES = tuple(_PARSERS)
CACHE_OPTION_NAMES = frozenset(_CACHE_PARSERS)
"""The options that apply when another library does the sending."""
