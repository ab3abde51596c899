"""A crawl's own options, checked. They are JSON, and hold lists by content, so they can travel."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fetchonce.core.errors import UsageError
from fetchonce.core.ttl import glob_pattern
from fetchonce.core.units import FOREVER, parse_duration
from fetchonce.words.language_codes import language_code
from fetchonce.words.listing import decode_text

PRESET_SITE_TIMEOUT = 15.0


@dataclass(frozen=True)
class Rules:
    max_pages: int = 1000
    """0 for no limit."""
    max_depth: int | None = None
    site_timeout: float = 600.0
    """0 for no limit."""
    include: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    preset: str | None = None
    render: str = "auto"
    lang: list[str] = field(default_factory=list)
    stop_words: list[str] | None = None
    """None for the function words of each page's language."""
    user_agent: str | None = None


def parse_rules(given: Mapping[str, object], spell: Callable[[str], str] = str) -> Rules:
    """The rules among the `given` options. An error calls an option `spell(name)`."""
    values: dict[str, Any] = {}
    for name, parse in _PARSERS.items():
        if (value := given.get(name)) is not None:
            values[name] = _checked(spell(name), value, parse)
    if "preset" in values:
        values.setdefault("site_timeout", PRESET_SITE_TIMEOUT)
    return Rules(**values)


def _checked(name: str, value: object, parse: Callable[[Any], Any]) -> Any:
    try:
        return parse(value)
    except ValueError as error:
        raise UsageError(f"{name} cannot be {repr(value)[:200]}: give {error}") from None


def _count(value: object) -> int:
    if not str(value).isdecimal():
        raise ValueError("a whole number, 0 or more")
    return int(str(value))


def _seconds(value: object) -> float:
    seconds = parse_duration(value)
    return 0.0 if seconds == FOREVER else seconds


def _texts(value: Any) -> list[str]:
    values = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(text, str) and text for text in values):
        raise ValueError("some text, or a list of texts")
    return values


def _patterns(value: object) -> list[str]:
    """As regular expressions to search a URL for."""
    if isinstance(value, re.Pattern):
        return [value.pattern]
    return [pattern for text in _texts(value) for pattern in _meanings(text)]


def _meanings(text: str) -> list[str]:
    if "*" in text and not re.search(r"\.\*|[\\^$(\[|+]", text):
        return [f"^{glob_pattern('*' + text)}$"]
    if "?" in text and not re.search(r"[\\^$(\[|+*]", text):  # A piece of a URL, with its query.
        return [re.escape(text), *([] if text.startswith("?") or "??" in text else [text])]
    try:
        return [re.compile(text).pattern]
    except re.error as error:
        raise ValueError(f"a glob or a regular expression ({error})") from None


def _one_of(*choices: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        if (choice := str(value).lower()) not in choices:
            raise ValueError(" or ".join(choices))
        return choice

    return parse


def _render(value: object) -> str:
    if isinstance(value, bool):
        return "always" if value else "never"
    return _one_of("auto", "always", "never")(value)


def _languages(value: object) -> list[str]:
    tags = re.findall(r"[^,;\s]+", ",".join(_texts(value)))
    codes = {language_code(tag) for tag in tags}
    if None in codes:
        raise ValueError("language codes such as en, de or zh, with commas between them")
    return sorted(filter(None, codes))


def _stop_words(value: Any) -> list[str]:
    from fetchonce.words.reading.tokens import words_in

    if isinstance(value, str) and value.lower() == "none":
        return []
    if not isinstance(value, str | os.PathLike):
        lines = _texts(value)
    else:
        try:
            lines = decode_text(Path(value).read_bytes()).splitlines()
        except OSError as error:
            raise ValueError(f'a file of words, or "none" ({error.strerror})') from None
    listed = " ".join(line for line in lines if not line.lstrip().startswith("#"))
    return sorted({*words_in(listed.replace("’", "'")), *words_in(listed.replace("'", "’"))})


def _user_agent(value: object) -> str:
    if not (isinstance(value, str) and value.strip() and value.isascii() and value.isprintable()):
        raise ValueError("one line of ASCII text")
    return value.strip()


_PARSERS: dict[str, Callable[[Any], object]] = {
    "max_pages": _count,
    "max_depth": _count,
    "site_timeout": _seconds,
    "include": _patterns,
    "exclude": _patterns,
    "preset": _one_of("company"),
    "render": _render,
    "lang": _languages,
    "stop_words": _stop_words,
    "user_agent": _user_agent,
}
RULE_NAMES = tuple(_PARSERS)
