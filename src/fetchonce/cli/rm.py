"""`fetchonce rm`: remove entries."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from fetchonce.cli import looking
from fetchonce.cli.main import DONE, FAILED, report
from fetchonce.core.errors import UsageError
from fetchonce.terminal import printable

if TYPE_CHECKING:
    from fetchonce.client.cache import Cache

_EXAMPLES = f"""{looking.PATTERNS}

examples:
  fetchonce rm https://example.org/prices
  fetchonce rm --host example.org --status 404

`ls` with the same arguments shows what would go. Entries kept "forever" and
imported ones go too. Exit status: 0 done, 1 nothing matched, 2 bad usage."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s (PATTERN | --all) [OPTIONS]"
    parser.epilog = _EXAMPLES
    add = parser.add_argument
    add("pattern", nargs="?", metavar="PATTERN", help="which URLs")
    add("--all", action="store_true", help="remove every entry, after asking")
    add("-y", "--yes", action="store_true", help="do not ask")
    looking.add_filter_flags(parser)
    looking.add_cache_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    pattern, filters = arguments.pattern, looking.given_filters(arguments)
    is_filtered = any(value is not None for value in filters.values())
    if arguments.all and (pattern is not None or is_filtered):
        raise UsageError("--all takes no pattern and no filter")
    if pattern is None and not (arguments.all or is_filtered):
        raise UsageError("say what to remove: a pattern, a filter or --all")
    cache = looking.open_cache(arguments)
    pattern = "*" if pattern is None else pattern
    is_everything = set(pattern.strip()) == {"*"} and not is_filtered
    if is_everything and not (arguments.yes or _is_confirmed(cache)):
        report("nothing was removed")
        return FAILED
    removed = cache.rm(pattern, **filters)
    if arguments.json:
        looking.print_json({"removed": removed})
    elif removed or is_everything:
        looking.say(f"Removed {looking.entries(removed)}.")
    else:
        report(looking.no_match(pattern, cache.location))
    return DONE if removed or is_everything else FAILED


def _is_confirmed(cache: Cache) -> bool:
    if not (count := cache.stats().entries):
        return True
    question = f"Empty the cache at {cache.location} ({looking.entries(count)})? [y/N] "
    print(printable(question), end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not (answer and sys.stdin.isatty()):
        print(file=sys.stderr)
    if not answer:
        raise UsageError("nobody answered, so nothing was removed; --yes skips the question")
    return answer.strip().lower() in ("y", "yes")
