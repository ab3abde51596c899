"""What the commands that look into the cache share: their flags, and their way of printing."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from fetchonce.cli.flags import add_option_flags, given_options
from fetchonce.client.clients import Client
from fetchonce.client.inspection.selection import checked, parse_status
from fetchonce.core.units import parse_duration
from fetchonce.core.wording import counted
from fetchonce.terminal import printable

if TYPE_CHECKING:
    from fetchonce.client.cache import Cache
    from fetchonce.client.inspection.selection import Filters
    from fetchonce.client.inspection.stored import Listed

PATTERNS = """A PATTERN is one of:
  https://example.org/a    that URL, and no other
  'example.org/api/*'      a glob over the whole URL; only * is special
  example.org/api          whole words that the URL contains"""

BOLD, DIM, RED, GREEN, YELLOW, CYAN = "1", "2", "31", "32", "33", "36"


def add_cache_flags(parser: argparse.ArgumentParser, *options: str) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_option_flags(parser, ("cache", *options))


def open_cache(arguments: argparse.Namespace) -> Cache:
    return Client(**given_options(arguments)).cache


def add_filter_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("filters").add_argument
    add("--host", help="only this host; * matches any text")
    add("--status", help="only this status, such as 404, or this class, such as 4xx")
    add("--older-than", metavar="TIME", help="only what was fetched longer ago, such as 7d")
    add("--newer-than", metavar="TIME", help="only what was fetched since, such as 1h")


def given_filters(arguments: argparse.Namespace) -> Filters:
    checked("--status", arguments.status, parse_status)
    return {
        "host": arguments.host,
        "status": arguments.status,
        "older_than": checked("--older-than", arguments.older_than, parse_duration),
        "newer_than": checked("--newer-than", arguments.newer_than, parse_duration),
    }


def add_variant_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL", help="a URL, or a key from `ls --json`")
    parser.add_argument(
        "--variant",
        type=int,
        default=1,
        metavar="N",
        help="which of the URL's entries, as `show` numbers them (default: 1)",
    )


def described(entry: Listed) -> dict[str, Any]:
    return {
        "url": entry.url,
        "method": entry.method,
        "status": entry.status_code,
        "size": entry.size,
        "stored_size": entry.stored_size,
        "fetched_at": entry.fetched_at.isoformat(timespec="seconds"),
        "age": round(entry.age, 3),
        "tags": entry.tags,
        "key": entry.key,
    }


def to_json(value: object, indent: int | None = None) -> str:
    import json

    # All else that a terminal would obey is escaped by the module.
    return json.dumps(value, indent=indent).replace("\x7f", "\\u007f")


def print_json(value: object) -> None:
    print(to_json(value, 2))


def say(text: str = "", style: str = "") -> None:
    """Print one line, which may hold the web's text."""
    print(styled(harmless(text), style))


def harmless(text: str) -> str:
    """Text that standard output can take, and that a terminal only shows."""
    text = printable(text, keep="\t\xa0")
    if text.isascii():
        return text
    return text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding)


def styled(text: str, style: str) -> str:
    if not (style and sys.stdout.isatty()) or os.environ.get("NO_COLOR"):
        return text
    return text if os.environ.get("TERM", "dumb") == "dumb" else f"\x1b[{style}m{text}\x1b[0m"


def hint(text: str) -> None:
    """A remark that is no part of the output."""
    sys.stdout.flush()
    print(printable(text), file=sys.stderr)


def entries(count: int) -> str:
    return counted(count, "entry", "entries")


def say_skipped(skipped: Mapping[str, int]) -> None:
    for reason, count in skipped.items():
        say(f"Left out {count:,}: {reason}.")


def no_match(pattern: str | None, location: str) -> str:
    """Why there was nothing to list, remove or export."""
    from shlex import quote

    from fetchonce.core.secrets import mask_text

    if pattern is None or "*" in pattern:
        return f"no entry matches in {location}"
    wider = mask_text(pattern) + "*" if "://" in pattern else f"*{mask_text(pattern)}*"
    return f"no entry matches in {location}; for part of a URL, try {quote(wider)}"
