"""`fetchonce import`: entries from a WARC or HAR file."""

from __future__ import annotations

import argparse

from fetchonce.cli import looking
from fetchonce.cli.main import DONE

_EXAMPLES = """example:
  fetchonce import pages.warc.gz
  fetchonce get https://example.org/ --offline

Entries keep their dates, so use them with --offline or a long --ttl.
Exit status: 0 done, 1 the cache failed, 2 a damaged file, which stores nothing."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE [OPTIONS]"
    parser.epilog = _EXAMPLES
    parser.add_argument("file", metavar="FILE", help="a .warc, .warc.gz or .har file")
    looking.add_cache_flags(parser, "ignore", "max_body")


def run(arguments: argparse.Namespace) -> int:
    done = looking.open_cache(arguments).import_(arguments.file)
    if arguments.json:
        looking.print_json(done._asdict())
    else:
        looking.say(f"Imported {looking.entries(done.entries)} from {arguments.file}.")
        looking.say_skipped(done.skipped)
    return DONE
