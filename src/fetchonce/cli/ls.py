"""`fetchonce ls`: one line for each entry."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fetchonce.cli import looking
from fetchonce.cli.main import DONE
from fetchonce.core.units import format_duration, format_size

if TYPE_CHECKING:
    from fetchonce.client.inspection.stored import Listed

_EXAMPLES = f"""{looking.PATTERNS}

examples:
  fetchonce ls | head
  fetchonce ls 'example.org/api/*' --status 4xx --newer-than 1d"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [PATTERN] [OPTIONS]"
    parser.epilog = _EXAMPLES
    parser.add_argument("pattern", nargs="?", metavar="PATTERN", help="which URLs (default: all)")
    looking.add_filter_flags(parser)
    looking.add_cache_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    cache = looking.open_cache(arguments)
    listed = cache.ls(arguments.pattern, **looking.given_filters(arguments))
    if arguments.json:
        _print_json(listed)
    elif not _print_table(listed):
        looking.hint(looking.no_match(arguments.pattern, cache.location))
    return DONE


def _print_json(listed: Iterator[Listed]) -> None:
    opening = "[\n"
    for entry in listed:
        sys.stdout.write(opening + looking.to_json(looking.described(entry)))
        opening = ",\n"
    print("[]" if opening == "[\n" else "\n]")


def _print_table(listed: Iterator[Listed]) -> int:
    count = 0
    for count, entry in enumerate(listed, start=1):
        if count == 1 and sys.stdout.isatty():
            looking.say(_line("STATUS", "SIZE", "AGE", "URL"), looking.BOLD)
        notes = entry.tags if entry.method == "GET" else [entry.method, *entry.tags]
        url = f"{entry.url} ({', '.join(notes)})" if notes else entry.url
        size, age = format_size(entry.size), format_duration(entry.age)
        sys.stdout.write(_line(entry.status_code, size, age, looking.harmless(url)) + "\n")
    return count


def _line(status: object, size: str, age: str, url: str) -> str:
    return f"{status:<6} {size:>10} {age:>8}  {url}"
