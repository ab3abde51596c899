"""`fetchonce get`: bodies to standard output or a file."""

from __future__ import annotations

import argparse
import os
import sys
import time
from collections.abc import Iterator
from typing import Any, BinaryIO

from fetchonce.cli.flags import add_option_flags, given_options
from fetchonce.cli.main import DONE, FAILED, report
from fetchonce.cli.request_flags import add_request_flags, checked_urls, request_arguments
from fetchonce.client.clients import Client
from fetchonce.core.errors import Error, HTTPStatusError, InvalidURL, UsageError, fails_every_url
from fetchonce.core.response import Response
from fetchonce.core.units import format_duration, format_size
from fetchonce.terminal import printable

_EXAMPLES = """examples:
  fetchonce get https://example.org/ --ttl 7d
  fetchonce get https://example.org/big.zip -o big.zip
  fetchonce get https://example.org/search -d q=bread --cache-post

For each URL, one line on standard error says hit or miss, and the copy's age.
Exit status: 0 done, 1 a failure or a status of 400 or more, 2 bad usage."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s URL... [-o FILE] [OPTIONS]"
    parser.epilog = _EXAMPLES
    add = parser.add_argument
    add("urls", nargs="+", metavar="URL", help="what to fetch; bodies come out in this order")
    add(
        "-o",
        "--output",
        metavar="FILE",
        help="save one URL's body, of any size; an interrupted download resumes",
    )
    add(
        "-i",
        "--include",
        action="store_true",
        help="write the status line and the headers to standard output first",
    )
    add("-s", "--silent", action="store_true", help="report only failures")
    add_request_flags(parser)
    add_option_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    urls, output = checked_urls(arguments.urls), arguments.output
    request = request_arguments(arguments)
    with Client(**given_options(arguments)) as client:
        if output in (None, "-", "/dev/stdout", "/dev/fd/1"):  # Not the file that it leads to.
            return _write_all(_responses(client, urls, request), sys.stdout.buffer, arguments)
        if os.path.exists(output) and not (os.path.isfile(output) or os.path.isdir(output)):
            with open(output, "wb") as device:  # Such as /dev/null, or a named pipe.
                return _write_all(_responses(client, urls, request), device, arguments)
        if len(urls) > 1:
            raise UsageError(
                "-o saves one URL; for several, leave it out and redirect standard output"
            )
        return _download(client, urls[0], request, arguments)


def _responses(
    client: Client, urls: list[str], request: dict[str, Any]
) -> Iterator[Response | Error]:
    if len(urls) > 1 and request["method"].upper() in ("GET", "HEAD"):
        yield from client.fetch_many(urls, errors="return", **request)
        return
    for url in urls:  # Writes happen in the order given.
        try:
            yield client.fetch(url, **request)
        except Error as error:
            if fails_every_url(error):
                raise
            yield error


def _write_all(
    responses: Iterator[Response | Error], out: BinaryIO, arguments: argparse.Namespace
) -> int:
    status = DONE
    for response in responses:
        if isinstance(response, Error):
            report(response)
            status = FAILED
            continue
        if arguments.include:
            _write_head(response, sys.stdout.buffer)
        _write_body(response, out)
        _tell(response, len(response.content), arguments)
        status = status if response.ok else FAILED
    return status


def _download(
    client: Client, url: str, request: dict[str, Any], arguments: argparse.Namespace
) -> int:
    try:
        saved = client.download(url, arguments.output, progress=not arguments.silent, **request)
    except HTTPStatusError as error:
        if arguments.include:
            _write_head(error.response, sys.stdout.buffer)
        report(f"{error}; {arguments.output} was not written")
        return FAILED
    except InvalidURL as error:
        report(error)
        return FAILED
    if arguments.include:
        _write_head(saved, sys.stdout.buffer)
    _tell(saved, os.path.getsize(saved), arguments)
    return DONE


def _write_head(response: Response, out: BinaryIO) -> None:
    lines = [f"HTTP/1.1 {response.status_code} {response.reason}".rstrip()]
    lines += [f"{name}: {value}" for name, value in response.headers.multi_items()]
    if out.isatty():
        lines = list(map(printable, lines))
    out.write("\r\n".join([*lines, "", ""]).encode("latin-1"))
    out.flush()


def _write_body(response: Response, out: BinaryIO) -> None:
    if not out.isatty():
        out.write(response.content)
    elif b"\0" in response.content[:1024] and "\0" in response.text[:1024]:
        report("the body is not text, so it is not shown; save it with -o FILE")
    elif response.content:
        # A terminal would obey the control codes in a page.
        text = printable(response.text.replace("\r\n", "\n"), keep="\n\t\xa0")
        out.write((text.removesuffix("\n") + "\n").encode(sys.stdout.encoding, "replace"))
    out.flush()


def _tell(response: Response, size: int, arguments: argparse.Namespace) -> None:
    if arguments.silent and response.ok:
        return
    age = format_duration(time.time() - response.timestamp)
    facts = [f"{age} old", f"status {response.status_code}", format_size(size)]
    facts += ["rejected, so not stored"] if response.rejected else []
    print(
        f"{response.cache_status}: {', '.join(facts)}: {printable(response.masked_url)}",
        file=sys.stderr,
    )
