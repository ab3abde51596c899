"""`fetchonce why`: what `get` would do."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from fetchonce.cli import looking
from fetchonce.cli.flags import add_option_flags, given_options
from fetchonce.cli.main import DONE
from fetchonce.cli.request_flags import add_request_flags, checked_urls, request_arguments
from fetchonce.client.clients import Client

if TYPE_CHECKING:
    from fetchonce.client.inspection.explaining import Explanation

_EXAMPLES = """examples:
  fetchonce why https://example.org/ --ttl 7d
  fetchonce why https://example.org/ -H 'Accept-Language: de'

It takes the flags of `get`, sends nothing and changes nothing. Where stored
redirects lead on, each URL has its line. Exit status: 0, for a miss too."""

_STYLES = {"hit": looking.GREEN, "stale": looking.YELLOW, "miss": looking.RED}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s URL... [OPTIONS]"
    parser.epilog = _EXAMPLES
    add = parser.add_argument
    add("urls", nargs="+", metavar="URL", help="what `get` would be asked for")
    add("--json", action="store_true", help="print JSON")
    add("-o", "--output", metavar="FILE", help="the file that `get` would save to")
    add("-i", "--include", "-s", "--silent", action="store_true", help=argparse.SUPPRESS)
    add_request_flags(parser)
    add_option_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    options, request = given_options(arguments), request_arguments(arguments)
    cache = Client(cache=options.pop("cache", None)).cache
    path = None if arguments.output == "-" else arguments.output
    urls = checked_urls(arguments.urls)
    explanations = [cache.why(url, path=path, **request, **options) for url in urls]
    if arguments.json:
        described = list(map(_as_json, explanations))
        looking.print_json(described if len(urls) > 1 else described[0])
        return DONE
    hops = [hop for explanation in explanations for hop in explanation.hops]
    for hop in hops:
        _print_decision(hop.outcome, hop.reason, hop.url if len(hops) > 1 else "")
    return DONE


def _as_json(explanation: Explanation) -> dict[str, object]:
    hops = [hop._asdict() for hop in explanation.hops]
    return hops[-1] | {"hops": hops}


def _print_decision(outcome: str, reason: str, url: str) -> None:
    lines = [f"{outcome}: {reason}"]
    if sys.stdout.isatty():
        from shutil import get_terminal_size
        from textwrap import wrap

        width = get_terminal_size().columns
        lines = wrap(lines[0], width, subsequent_indent="  ", break_on_hyphens=False)
    if url:
        looking.say(url, looking.BOLD)
    text = "\n".join(map(looking.harmless, lines)).removeprefix(outcome)
    print(looking.styled(outcome, _STYLES.get(outcome, "")) + text)
