"""`fetchonce shell`: try `WebpageFetch` by hand, on example pages or on your own."""

from __future__ import annotations

import argparse
import cmd
import math
import sys
from contextlib import suppress
from dataclasses import dataclass

from fetchonce.cli.bakery import PAGES, open_bakery, scratch_cache
from fetchonce.cli.flags import given_options
from fetchonce.cli.looking import add_cache_flags, harmless, say, to_json
from fetchonce.cli.main import DONE, report
from fetchonce.core.errors import Error, UsageError
from fetchonce.core.secrets import mask_text
from fetchonce.core.units import format_size
from fetchonce.core.urls import Url
from fetchonce.fetcher import Pages

_DEFAULT_MINUTES = 0.1
_HELP = f"""Fetch pages, and watch the cache. A new URL is kept for {_DEFAULT_MINUTES} minutes.

  e [NUMBER [MINUTES]]   fetch an example URL
  m [URL [MINUTES]]      fetch a URL of your own, which joins the examples
  l                      list the URLs used
  history                list your commands
  help                   show this
  q                      quit
"""


@dataclass
class _Example:
    url: str
    pages: Pages
    remark: str = ""
    fetches: int = 0
    hits: int = 0

    @property
    def shown(self) -> str:
        return Url(self.url).masked()


class _Shell(cmd.Cmd):
    prompt = "fetchonce> "

    def __init__(self, examples: list[_Example], own_pages: Pages, *, as_json: bool) -> None:
        # With --json, standard output holds the results and nothing else.
        super().__init__(stdout=sys.stderr if as_json else sys.stdout)
        self.use_rawinput = not as_json
        self._examples = examples
        self._own_pages = own_pages
        self._as_json = as_json
        self._history: list[str] = []

    def do_e(self, line: str) -> None:
        number, _, minutes = line.partition(" ")
        if not number:
            for index, example in enumerate(self._examples):
                self._tell(f"  {index}  {example.shown}  {example.remark}".rstrip())
            number = self._ask("Number: ")
        if number not in map(str, range(len(self._examples))):
            last = len(self._examples) - 1
            raise UsageError(f"there is no example {number[:20]!r}; give a number from 0 to {last}")
        self._fetch(self._examples[int(number)], minutes, asks=not line)

    def do_m(self, line: str) -> None:
        url, minutes = line.partition(" ")[::2] if line else (self._ask("URL: "), "")
        Url(url)  # One that is not valid never joins the examples.
        example = next((known for known in self._examples if known.url == url), None)
        if example is None:
            self._examples.append(example := _Example(url, self._own_pages))
        self._fetch(example, minutes, asks=not line)

    def do_l(self, line: str) -> None:
        used = [(index, e) for index, e in enumerate(self._examples) if e.fetches]
        if self._as_json:
            print(
                to_json([{"url": e.shown, "fetches": e.fetches, "hits": e.hits} for _, e in used])
            )
            return
        for index, example in used:
            say(f"  {index}  {example.shown}  fetches: {example.fetches}, hits: {example.hits}")
        if not used:
            say("No URL has been used yet.")

    def do_history(self, line: str) -> None:
        for number, command in enumerate(self._history, start=1):
            self._tell(f"  {number}  {command}")

    def do_help(self, line: str) -> None:
        print(_HELP, file=self.stdout)

    def do_q(self, line: str) -> bool:
        return True

    do_h = do_help
    do_quit = do_exit = do_q

    def do_EOF(self, line: str) -> bool:
        self._tell("")
        return True

    def emptyline(self) -> bool:
        return False

    def default(self, line: str) -> None:
        if "://" not in line:
            raise UsageError(f"unknown command {line.split()[0][:20]!r}; type help for the list")
        self.do_m(line)

    def onecmd(self, line: str) -> bool:
        line = " ".join(line.split())
        if line not in ("", "EOF"):
            self._history.append(" ".join(map(mask_text, line.split())))
        try:
            return super().onecmd(line.lower() if len(line) == 1 else line)
        except Error as error:
            sys.stdout.flush()
            report(error)
        except EOFError:
            return self.do_EOF("")
        return False

    def _fetch(self, example: _Example, minutes: str, *, asks: bool) -> None:
        if asks:
            minutes = self._ask("Minutes to keep it (blank = unchanged): ")
        interval = _minutes(minutes)
        was_stored = example.pages.is_stored(example.url)
        example.fetches += 1
        page = example.pages.fetch(example.url, interval)
        example.hits += page.cache_status == "hit"
        if self._as_json:
            facts = {"url": example.shown, "cache_status": page.cache_status}
            changed = page.changed if was_stored else None
            print(to_json(facts | {"size": len(page.content), "changed": changed}), flush=True)
            return
        say(f"{format_size(len(page.content))}: {' '.join(page.text[:500].split())[:60]}")
        if was_stored:
            say(f"The HTML is {'different from' if page.changed else 'the same as'} last time.")

    def _ask(self, question: str) -> str:
        if self._as_json:
            print(question, end="", file=sys.stderr, flush=True)
        return input("" if self._as_json else question).strip()

    def _tell(self, text: str) -> None:
        print(harmless(text), file=self.stdout)


def _minutes(text: str) -> float | None:
    if not text:
        return None
    with suppress(ValueError):
        if 0 <= (minutes := float(text)) < math.inf:
            return minutes
    raise UsageError(f"{text[:20]!r} is not a number of minutes, such as 0.5 or 10")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS]"
    parser.epilog = _HELP
    add_cache_flags(parser, "offline")


def run(arguments: argparse.Namespace) -> int:
    is_verbose = not arguments.json
    own_pages = Pages(_DEFAULT_MINUTES, verbose=is_verbose, **given_options(arguments))
    with scratch_cache() as cache, open_bakery() as bakery:
        bakery_pages = Pages(_DEFAULT_MINUTES, verbose=is_verbose, cache=cache, offline=False)
        examples = [
            _Example(bakery.url(path), bakery_pages, f"({what})") for path, what in PAGES.items()
        ]
        shell = _Shell(examples, own_pages, as_json=arguments.json)
        shell.do_help("")
        while True:
            try:
                shell.cmdloop()
                return DONE
            except KeyboardInterrupt:  # As in any shell, it ends the command and not the session.
                if not sys.stdin.isatty():
                    raise
                print(file=shell.stdout)
