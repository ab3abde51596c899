"""`fetchonce diff`: what changed between a URL's last two versions."""

from __future__ import annotations

import argparse
import os
import sys
from typing import TYPE_CHECKING

from fetchonce.cli import looking
from fetchonce.cli.main import report
from fetchonce.core.errors import Error

if TYPE_CHECKING:
    from fetchonce.client.inspection.comparing import Diff

_EXAMPLES = """example:
  fetchonce get https://example.org/ --refresh -s > /dev/null
  fetchonce diff https://example.org/

HTML and JSON are laid out in lines first, so minified ones read well too.
Exit status: 0 nothing changed, 1 something did, 2 trouble."""

_SAME, _CHANGED, _TROUBLE = 0, 1, 2
_STYLES = {"-": looking.RED, "+": looking.GREEN, "@": looking.CYAN}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s URL [OPTIONS]"
    parser.epilog = _EXAMPLES
    looking.add_variant_arguments(parser)
    parser.add_argument(
        "-U",
        "--context",
        type=int,
        default=3,
        metavar="N",
        help="unchanged lines to show around each change (default: 3)",
    )
    looking.add_cache_flags(parser, "ignore")


def run(arguments: argparse.Namespace) -> int:
    try:
        cache = looking.open_cache(arguments)
        diff = cache.diff(arguments.url, variant=arguments.variant, context=arguments.context)
    except Error as error:
        report(error)
        return _TROUBLE
    try:
        _print(diff, arguments.json)
        sys.stdout.flush()
    except OSError as error:  # The usual statuses for this, 0 and 1, would be answers here.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            report(error.strerror or error)
            return _TROUBLE
    return _CHANGED if diff.changed else _SAME


def _print(diff: Diff, as_json: bool) -> None:
    if as_json:
        moments = {"previous_fetched_at": diff.previous_fetched_at, "fetched_at": diff.fetched_at}
        dates = {name: at and at.isoformat(timespec="seconds") for name, at in moments.items()}
        looking.print_json(diff._asdict() | dates)
    elif diff.changed:
        for number, line in enumerate(str(diff).split("\n")):
            looking.say(line, looking.BOLD if number < 2 else _STYLES.get(line[:1], ""))
    else:
        looking.hint(f"no change: every fetch of {diff.url} gave the same body")
