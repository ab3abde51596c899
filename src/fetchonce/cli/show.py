"""`fetchonce show`: one stored response."""

from __future__ import annotations

import argparse
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from fetchonce.cli import looking
from fetchonce.cli.looking import say
from fetchonce.cli.main import DONE
from fetchonce.core.errors import NotCached, UsageError
from fetchonce.core.units import format_duration, format_size

if TYPE_CHECKING:
    from collections.abc import Iterator

    from fetchonce.client.cache import Cache
    from fetchonce.client.inspection.stored import Stored

_EXAMPLES = """examples:
  fetchonce show https://example.org/
  fetchonce show https://example.org/logo.png --body > logo.png

Exit status: 0 done, 1 the URL is not stored, 2 bad usage."""

_MAX_LISTED = 20
_TAGS = {
    "private": "fetched with credentials",
    "rendered": "rendered in a browser",
    "unverified": "certificate not checked",
    "receipt": "only the receipt for a large download",
    "imported": "imported",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s URL [--body] [OPTIONS]"
    parser.epilog = _EXAMPLES
    looking.add_variant_arguments(parser)
    parser.add_argument(
        "--body", action="store_true", help="write only the body, after any stored redirects"
    )
    looking.add_cache_flags(parser, "ignore")


def run(arguments: argparse.Namespace) -> int:
    cache = looking.open_cache(arguments)
    stored = cache.show(arguments.url, variant=arguments.variant, follow_redirects=arguments.body)
    if arguments.body and "receipt" in stored.tags:
        raise NotCached(f"the body of {stored.url} was too large to store; it is in its download")
    if arguments.json:
        looking.print_json(_as_json(cache, stored, arguments))
    elif arguments.body:
        _write_body(stored)
    else:
        _print_response(stored)
        _print_variants(cache, stored, arguments.url)
    return DONE


def _write_body(stored: Stored) -> None:
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(stored.content)
        return
    from fetchonce.client.inspection.outline import is_text

    if not is_text(text := stored.text):
        raise UsageError("the body is not text, so it is not shown; add > FILE to save it")
    for line in text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else ():
        say(line)


def _as_json(cache: Cache, stored: Stored, arguments: argparse.Namespace) -> dict[str, Any]:
    facts = looking.described(stored) | {
        "reason": stored.reason,
        "headers": stored.headers.multi_items(),
        "request_headers": stored.request_headers,
        "request_cookies": stored.request_cookies,
        "expired_by_write": stored.expired_by_write,
        "variants": list(map(looking.described, cache.variants(arguments.url))),
    }
    if arguments.body:
        from base64 import b64encode

        facts["body_base64"] = b64encode(stored.content).decode()
    return facts


def _print_response(stored: Stored) -> None:
    say(f"{stored.method} {stored.url}", looking.BOLD)
    when = f"{stored.fetched_at:%Y-%m-%d %H:%M:%S} UTC, {format_duration(stored.age)} ago"
    facts = {
        "status": f"{stored.status_code} {stored.reason}".strip(),
        "fetched": when,
        "size": f"{format_size(stored.size)}; {format_size(stored.stored_size)} as stored",
        "asked with": ", ".join(_asked_with(stored)),
        "notes": ", ".join(_notes(stored)),
    }
    for name, value in facts.items():
        if value:
            say(f"  {name:<12}{value}")
    say()
    for name, value in stored.headers.multi_items():
        with suppress(UnicodeError):  # Headers are Latin-1, but file names often come in UTF-8.
            value = value.encode("latin-1").decode()
        print(f"{looking.styled(looking.harmless(name), looking.CYAN)}: {looking.harmless(value)}")


def _asked_with(stored: Stored) -> list[str]:
    cookies = [f"cookie {name}" for name in stored.request_cookies]
    return [name.title() for name in stored.request_headers] + cookies


def _notes(stored: Stored) -> Iterator[str]:
    yield from (_TAGS[tag] for tag in stored.tags)
    if stored.expired_by_write:
        yield "expired by a write to this URL"


def _print_variants(cache: Cache, shown: Stored, url: str) -> None:
    variants = cache.variants(url)
    if len(variants) < 2:
        return
    say()
    say(f"{len(variants)} variants; choose one with --variant N", looking.BOLD)
    for number, listed in enumerate(variants[:_MAX_LISTED], start=1):
        try:
            details = [*_asked_with(cache.show(listed.key)), *listed.tags]
        except NotCached:
            details = ["damaged"]
        size, age = format_size(listed.size), format_duration(listed.age)
        mark = "*" if listed.key == shown.key else " "
        facts = f"{listed.method:<4} {listed.status_code} {size:>10} {age:>8}"
        say(f"{mark} {number:>2}  {facts}  {', '.join(details)}".rstrip())
    if len(variants) > _MAX_LISTED:
        say(f"  and {len(variants) - _MAX_LISTED} more")
