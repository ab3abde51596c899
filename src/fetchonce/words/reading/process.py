"""A process that reads bodies. Each job is a line of JSON and a body, and each answer a line."""

from __future__ import annotations

import faulthandler
import html
import json
import re
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

from xxhash import xxh3_64_hexdigest

from fetchonce.core.decoding import decode
from fetchonce.core.errors import Error
from fetchonce.core.headers import Headers
from fetchonce.words.reading.language import judge_language, stop_words
from fetchonce.words.reading.markup import Markup, resolve
from fetchonce.words.reading.tokens import count_words

if TYPE_CHECKING:
    from fetchonce.client.work import Json

MAX_SECONDS = 20
MAX_MEMORY = 400 * 2**20
MAX_TAGS = 500_000
"""A tree takes about 200 bytes a tag."""
# The limits of the sitemap protocol.
MAX_SITEMAP_URLS, MAX_SITEMAP_BYTES = 50_000, 50 * 2**20

_LOCATION = re.compile(
    rb"<(?!image:)(?:\w{1,20}:)?loc>\s*(?:<!\[CDATA\[\s*)?([^<\s]{1,2048}?)\s*(?:\]\]>\s*)?</"
)
_INDEX = re.compile(rb"<(?:\w+:)?sitemapindex")
_LISTED_URL = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?(https?://\S{1,2048})\r?$")
_SELF_CLOSED = re.compile(rb"<(script|style|title|textarea|iframe)\b([^<>]*)/>")


def read_page(
    body: bytes, url: str, content_type: str, is_rendered: bool, drops_stop_words: bool
) -> Json:
    if body.count(b"<") > MAX_TAGS:
        return {"error": f"the page has more than {MAX_TAGS:,} tags"}
    if "xhtml" in content_type and not is_rendered:
        body = _SELF_CLOSED.sub(rb"<\1\2></\1>", body)
    charset = re.search(r"charset\s*=\s*[\"']?([\w:.-]+)", content_type)
    markup = Markup(body, url, charset[1] if charset else None)
    text, links, frames = markup.content(is_rendered=is_rendered)
    counts, spaced = count_words(text)
    language = judge_language(spaced, markup.declared_language)
    length = counts.total()
    if drops_stop_words:
        for word in stop_words(language):
            counts.pop(word, None)
    return {
        "words": " ".join(counts),
        "counts": list(counts.values()),
        "length": length,
        "digest": xxh3_64_hexdigest(spaced),
        "language": language,
        "links": links,
        "frames": frames,
        "refresh": markup.refresh,
        "scripts": markup.scripts.mark,
        "writes_text": markup.scripts.writes_text,
    }


def read_sitemap(body: bytes, base: str) -> Json:
    """By pattern, since an XML parser would expand entities and refuse sloppy files."""
    if body.startswith(b"\x1f\x8b"):
        _, body = decode(Headers.of([("Content-Encoding", "gzip")]), body, MAX_SITEMAP_BYTES)
    found = (_LOCATION if b"<" in body[:1024] else _LISTED_URL).finditer(body)
    written = (url[1].decode(errors="replace") for url in islice(found, MAX_SITEMAP_URLS))
    unescaped = (
        re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), url) for url in written
    )
    urls = [url for link in unescaped if (url := resolve(base, link))]
    return {"urls": urls, "is_index": bool(_INDEX.search(body, 0, 4096))}


_READERS: dict[str, Callable[..., Json]] = {"page": read_page, "sitemap": read_sitemap}


def _answer(kind: str, body: bytes, details: dict[str, Any]) -> Json:
    try:
        return _READERS[kind](body, **details)
    except (RecursionError, MemoryError):
        return {"error": "it could not be parsed within the limit of memory"}
    except Error as error:
        return {"error": str(error)}


def _die_after(seconds: int) -> None:
    """0 calls it off. It needs no interpreter, so it also ends a parser that is stuck in C."""
    if sys.platform != "win32":
        signal.alarm(seconds)
    elif seconds:  # This one starts a thread each time, and waits for it to end.
        faulthandler.dump_traceback_later(seconds, exit=True)
    else:
        faulthandler.cancel_dump_traceback_later()


def serve() -> None:
    """Until standard input ends, as it does when the parent dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "linux":  # Some markup makes a tree that grows with the square of its size.
        import resource

        with suppress(ValueError):  # The limit is lower already.
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    jobs, answers = sys.stdin.buffer, sys.stdout.buffer
    answers.write(b"ready\n")
    answers.flush()
    for line in jobs:
        kind, size, details = json.loads(line)
        body = jobs.read(size)
        _die_after(MAX_SECONDS)
        answer = json.dumps(_answer(kind, body, details), separators=(",", ":"))
        _die_after(0)
        answers.write(answer.encode() + b"\n")
        answers.flush()


if __name__ == "__main__":
    serve()
