"""The options as flags, for every command that fetches."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Collection
from itertools import pairwise
from typing import Any

from fetchonce.core.options import OPTION_NAMES, parse_option

_OPTIONAL_DURATION: dict[str, Any] = {"nargs": "?", "const": True, "metavar": "TIME"}
_SWITCH: dict[str, Any] = {"action": "store_true"}


class _Render(argparse.Action):
    """A switch that leaves the selector of an earlier `--wait-for` in place."""

    def __call__(self, parser: object, namespace: argparse.Namespace, *_: object) -> None:
        namespace.render = namespace.render or True


_FLAGS: dict[str, tuple[str, dict[str, Any]]] = {
    "cache": (
        "the cache's folder, or a redis:// URL (default: your user's cache folder)",
        {"metavar": "WHERE"},
    ),
    "ttl": (
        "how old a copy will do: 90s, 1h, 7d, forever; 0 always asks; "
        "http follows the server's headers",
        {"metavar": "TIME"},
    ),
    "refresh": ("fetch anew, whatever is stored", _SWITCH),
    "offline": ("use any stored copy, and never the network", _SWITCH),
    "stale_if_error": ("use an expired copy when the server fails", _OPTIONAL_DURATION),
    "stale_while_revalidate": (
        "use an expired copy, and refresh it afterwards",
        _OPTIONAL_DURATION,
    ),
    "reject": ("do not store a page whose body has this pattern", {"metavar": "REGEX"}),
    "cache_post": ("treat POST as a read, keyed by its body", _SWITCH),
    "identity": ("a name for the account, so that its tokens may change", {"metavar": "NAME"}),
    "ignore": (
        "a parameter, header, cookie or field to leave out of the key",
        {"action": "append", "metavar": "NAME"},
    ),
    "rate": ("requests to each host, such as 5/s or 60/min", {}),
    "retries": ("further attempts after a failed read (default: 2)", {"metavar": "N"}),
    "render": (
        "load the page in a browser, and take it after its scripts have run",
        {"action": _Render, "nargs": 0},
    ),
    "adblock": (
        "an AdBlock list of what the browser must not load",
        {"action": "append", "metavar": "FILE"},
    ),
    "browser": ("the Chromium to render with (default: the one installed)", {"metavar": "PATH"}),
    "max_size": ("the cache's size, which it remembers (default: 10GiB)", {"metavar": "SIZE"}),
    "max_body": ("the largest body to hold in memory (default: 128MiB)", {"metavar": "SIZE"}),
    "timeout": ("how long a server may be silent (default: 30s)", {"metavar": "TIME"}),
    "follow_redirects": (
        "follow redirects (default: yes)",
        {"action": argparse.BooleanOptionalAction},
    ),
    "proxy": ("a proxy for all requests", {"metavar": "URL"}),
    "verify": ("the CA certificates to trust, as a file or folder", {"metavar": "PATH"}),
    "cert": ("a client certificate with its key, in one PEM file", {"metavar": "FILE"}),
}

_OTHER_SPELLINGS: dict[str, tuple[list[str], dict[str, Any]]] = {
    "render": (
        ["--wait-for"],
        {"metavar": "SELECTOR", "help": "render, and wait for the element with this CSS selector"},
    ),
    "follow_redirects": (["-L"], {"action": "store_true", "help": "the same, as curl spells it"}),
    "verify": (
        ["-k", "--insecure", "--no-verify"],
        {"action": "store_false", "help": "do not check certificates"},
    ),
}


def add_option_flags(
    parser: argparse.ArgumentParser, names: Collection[str] = OPTION_NAMES
) -> None:
    """Add a flag for each of the named options that has one."""
    group = parser.add_argument_group("cache and network options")
    for name, (explanation, details) in _FLAGS.items():
        if name in names:
            group.add_argument(_flag(name), default=None, help=explanation, **details)
            if name in _OTHER_SPELLINGS:
                flags, details = _OTHER_SPELLINGS[name]
                group.add_argument(*flags, dest=name, default=None, **details)


def with_bare_flags_closed(words: list[str], *, hands_on: bool) -> list[str]:
    """argparse would take the URL in `--stale-if-error URL` for that flag's optional time."""
    optional = {_flag(name) for name, (_, details) in _FLAGS.items() if details.get("nargs") == "?"}
    closed = list(words)
    for place, (word, following) in enumerate(pairwise(words)):
        if word == "--" or (hands_on and (word == "-m" or os.path.isfile(word))):
            break
        if word in optional and not re.fullmatch(r"(?i)[\d.]+[\w ]*|forever|true|false", following):
            closed[place] += "=true"
    return closed


def given_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The options that were given as flags, checked, and as keyword arguments for a client."""
    given = {
        name: value for name in _FLAGS if (value := getattr(arguments, name, None)) is not None
    }
    for name, value in given.items():
        parse_option(name, value, _flag(name))
    return given


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
