"""`fetchonce demo`: six fetches of one page, from a built-in site that counts its requests."""

from __future__ import annotations

import argparse
import shutil
import sys
import textwrap
import time
from collections.abc import Generator, Iterator
from contextlib import closing, nullcontext
from dataclasses import asdict, dataclass
from http import HTTPStatus

from fetchonce.cli.bakery import Bakery, open_bakery, scratch_cache
from fetchonce.cli.flags import given_options
from fetchonce.cli.looking import BOLD, CYAN, DIM, GREEN, YELLOW, print_json, say, styled
from fetchonce.cli.main import DONE
from fetchonce.client.functions import SETTINGS
from fetchonce.core.response import Response
from fetchonce.core.wording import counted
from fetchonce.fetcher import Pages
from fetchonce.terminal import StatusLine

_SITE_DELAY = 0.2
_NEXT_STEPS = """Now with a page of your own:

  fetchonce get URL --ttl 1h     fetch it; a second time, it is a hit
  fetchonce why URL              say what a fetch would do, and why
  fetchonce exec SCRIPT.py       cache a script's requests, httpx or aiohttp
  fetchonce shell                try intervals by hand

  import fetchonce
  page = fetchonce.fetch(url, ttl="1h")"""


@dataclass(frozen=True)
class Phase:
    title: str
    comment: str
    pause: int = 0
    """Seconds since the phase before."""
    minutes: float | None = None
    force: bool = False
    new_price: float | None = None

    @property
    def call(self) -> str:
        arguments = f", expirationIntervalMin={self.minutes}" if self.minutes else ""
        arguments += ", forceUpdateCache=True" if self.force else ""
        return f"fetcher.WebpageFetch(url{arguments})"


PHASES = (
    Phase(
        "The first fetch",
        "The cache has never seen this URL, so it asks the server. It keeps the page for the "
        "interval that the call names: 0.2 minutes, or 12 seconds.",
        minutes=0.2,
    ),
    Phase(
        "A hit",
        "The copy is young enough, so the server hears nothing. It is in the cache on disk: "
        "another script, or the next run, would get it too.",
        pause=5,
    ),
    Phase(
        "The copy expires, and the interval changes",
        "The copy was older than 12 seconds, so it was fetched again, with the new price. "
        "The new interval, 6 seconds, sticks to this URL from now on.",
        pause=8,
        minutes=0.1,
        new_price=3.40,
    ),
    Phase(
        "Expired, but nothing has changed",
        "This call names no interval, and the 6 seconds still hold. The cache asked whether its "
        "copy is current, and the server said yes without sending the page again.",
        pause=7,
    ),
    Phase(
        "Expired, and the page has changed",
        "The same question, but this time the server sent a new page. The cache keeps the "
        "version before it too, which is what `fetchonce diff` shows.",
        pause=7,
        new_price=3.60,
    ),
    Phase(
        "A forced update",
        "The copy had not expired, so a plain call would have shown the old price. "
        "Forcing skips the copy, and replaces it.",
        pause=3,
        force=True,
        new_price=1.80,
    ),
)


@dataclass(frozen=True)
class Outcome:
    """What a phase really brought, as the cache and the server each saw it."""

    cache_status: str
    milliseconds: float
    html: str
    changed: bool | None
    """None the first time."""
    server_statuses: list[int]
    server_requests: int


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--fast] [--json] [--cache WHERE]"
    add = parser.add_argument
    add("--fast", action="store_true", help="make the stored copy older instead of waiting")
    add("--json", action="store_true", help="print the phases as JSON")
    add("--cache", metavar="WHERE", help="a folder or a redis:// URL (default: a temporary folder)")


def run(arguments: argparse.Namespace) -> int:
    given = given_options(arguments).get("cache")
    with (
        nullcontext(given) if given else scratch_cache() as cache,
        open_bakery(_SITE_DELAY) as bakery,
        closing(_tour(bakery, cache, fast=arguments.fast)) as tour,
    ):
        if arguments.json:
            print_json(
                [
                    {"title": phase.title, "call": phase.call, "comment": phase.comment}
                    | asdict(outcome)
                    for phase, outcome in tour
                ]
            )
        else:
            _narrate(tour, bakery)
    return DONE


def _tour(
    bakery: Bakery, cache: str, *, fast: bool
) -> Generator[tuple[Phase, Outcome], None, None]:
    pages, url = Pages(1, verbose=False, cache=cache, offline=False), bakery.url("/bread")
    last: Response | None = None
    try:
        for phase in PHASES:
            if last is not None and fast:
                _make_older(last, cache, phase.pause)
            elif last is not None:
                _wait(phase.pause)
            bakery.price = phase.new_price or bakery.price
            seen, began = len(bakery.statuses), time.perf_counter()
            page = pages.fetch(url, phase.minutes, force=phase.force)
            milliseconds = round((time.perf_counter() - began) * 1000, 1)
            changed, last = None if last is None else page.text != last.text, page
            statuses, total = [*map(int, bakery.statuses[seen:])], len(bakery.statuses)
            yield (
                phase,
                Outcome(page.cache_status, milliseconds, page.text, changed, statuses, total),
            )
    finally:
        if last is not None:
            last.forget()


def _make_older(page: Response, cache: str, seconds: int) -> None:
    _, gateway = SETTINGS.for_call({"cache": cache})
    if page.key is not None and (entry := gateway.call(("load", page.key, 0.0))):
        entry.fetched_at -= seconds
        gateway.call(("save", entry, 0.0))


def _wait(seconds: int) -> None:
    sys.stdout.flush()
    line, until = StatusLine(), time.monotonic() + seconds
    try:
        while (left := until - time.monotonic()) > 0:
            if line.is_due:
                line.draw(f"    The copy is getting older. Next phase in {left + 0.5:.0f} s")
            time.sleep(min(left, 0.1))
    finally:
        line.clear()


def _narrate(tour: Iterator[tuple[Phase, Outcome]], bakery: Bakery) -> None:
    say("fetchonce: fetch a URL once, and get it from the cache after that.", BOLD)
    say()
    _paragraph(
        f"This tour fetches one page {len(PHASES)} times from a bakery's site that runs on this "
        f"machine. The site takes {_SITE_DELAY} s to answer, and counts its requests."
    )
    say()
    say("    >>> from fetchonce import fetcher", CYAN)
    say(f'    >>> url = "{bakery.url("/bread")}"', CYAN)
    say()
    for number, (phase, outcome) in enumerate(tour, start=1):
        _show(number, phase, outcome)
    requests, downloads = len(bakery.statuses), bakery.statuses.count(HTTPStatus.OK)
    say(f"{len(PHASES)} fetches, {requests} requests, {downloads} downloads.", BOLD)
    print(f"\n{_NEXT_STEPS}")


def _show(number: int, phase: Phase, outcome: Outcome) -> None:
    later = f" ({phase.pause} s later)" if phase.pause else ""
    print(styled(f"Phase {number} of {len(PHASES)}: {phase.title}", BOLD) + styled(later, DIM))
    if phase.new_price:
        say(f"    # The bakery changes its price to ${phase.new_price:.2f}.", DIM)
    say(f"    >>> {phase.call}", CYAN)
    say(f"    {outcome.html!r}")
    status = styled(outcome.cache_status, GREEN if outcome.cache_status == "hit" else YELLOW)
    print(f"    Cache:  {status}, in {outcome.milliseconds:.{int(outcome.milliseconds < 10)}f} ms")
    if outcome.changed is not None:
        say(f"    HTML:   {'different from' if outcome.changed else 'the same as'} last time")
    answers = ", ".join(f"{code} {HTTPStatus(code).phrase}" for code in outcome.server_statuses)
    asked = counted(len(outcome.server_statuses), "request") + (f" ({answers})" if answers else "")
    say(f"    Server: {asked}, {outcome.server_requests} in all")
    _paragraph(phase.comment, indent="    ")
    say()


def _paragraph(text: str, indent: str = "") -> None:
    width = min(shutil.get_terminal_size().columns, 80) - 1
    print(textwrap.fill(text, max(width, 20), initial_indent=indent, subsequent_indent=indent))
