"""`fetchonce gc`: verify the cache, and collect its garbage now."""

from __future__ import annotations

import argparse

from fetchonce.cli import looking
from fetchonce.cli.looking import say
from fetchonce.cli.main import DONE
from fetchonce.client.inspection.selection import checked
from fetchonce.core.units import format_size, parse_duration, parse_size
from fetchonce.core.wording import counted

_EXAMPLES = """examples:
  fetchonce gc --max-size 1GiB --dry-run
  fetchonce gc --older-than 30d

It removes damaged entries, and those that have expired and gone unused for 30
days. It leaves what is kept "forever" and what was imported: `rm` takes those."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS]"
    parser.epilog = _EXAMPLES
    add = parser.add_argument
    add(
        "--max-size",
        dest="size_for_once",
        metavar="SIZE",
        help="shrink to this size, this once: expired entries go first, then the least used",
    )
    add("--older-than", metavar="TIME", help="also remove what was fetched longer ago")
    add("-n", "--dry-run", action="store_true", help="only say what would be removed")
    looking.add_cache_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    done = looking.open_cache(arguments).gc(
        max_size=checked("--max-size", arguments.size_for_once, parse_size),
        older_than=checked("--older-than", arguments.older_than, parse_duration),
        dry_run=arguments.dry_run,
    )
    if arguments.json:
        looking.print_json(done._asdict() | {"dry_run": arguments.dry_run})
        return DONE
    removed, about = ("Would remove", "about ") if arguments.dry_run else ("Removed", "")
    verdict = f"{removed} {done.damaged:,} damaged" if done.damaged else "None is damaged"
    say(f"Verified {counted(done.checked, 'checksum')}. {verdict}.")
    sizes = f"{format_size(done.size_before)} before, {about}{format_size(done.size_after)} after"
    say(f"{removed} {looking.entries(done.removed)}: {sizes}.")
    if done.size_after > done.max_size:
        limit = format_size(done.max_size)
        say(f'That is over {limit}: the rest is kept "forever", imported, or indexes.')
    return DONE
