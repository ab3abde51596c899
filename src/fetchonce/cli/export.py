"""`fetchonce export`: entries to a WARC or HAR file."""

from __future__ import annotations

import argparse

from fetchonce.cli import looking
from fetchonce.cli.main import DONE
from fetchonce.client.archives.exporting import PRIVATE

_EXAMPLES = f"""{looking.PATTERNS}

examples:
  fetchonce export pages.warc.gz
  fetchonce export api.har 'example.org/api/*'"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE [PATTERN] [OPTIONS]"
    parser.epilog = _EXAMPLES
    add = parser.add_argument
    add("file", metavar="FILE", help="a name that ends in .warc, .warc.gz or .har")
    add("pattern", nargs="?", metavar="PATTERN", help="which URLs (default: all)")
    add(
        "--include-private",
        action="store_true",
        help="keep Set-Cookie, and what was fetched with credentials: the file is then a secret",
    )
    looking.add_filter_flags(parser)
    looking.add_cache_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    cache = looking.open_cache(arguments)
    done = cache.export(
        arguments.file,
        arguments.pattern,
        include_private=arguments.include_private,
        **looking.given_filters(arguments),
    )
    if arguments.json:
        looking.print_json(done._asdict())
        return DONE
    looking.say(f"Exported {looking.entries(done.entries)} to {arguments.file}.")
    looking.say_skipped(done.skipped)
    if PRIVATE in done.skipped:
        looking.say("To export those too, add --include-private.")
    elif not (done.entries or done.skipped):
        looking.hint(looking.no_match(arguments.pattern, cache.location))
    return DONE
