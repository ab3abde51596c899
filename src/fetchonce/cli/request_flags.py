"""A request as flags, in curl's spellings."""

from __future__ import annotations

import argparse
import os
import sys
from codecs import BOM_UTF8
from typing import Any

from fetchonce.core.errors import UsageError
from fetchonce.core.urls import Url

_FORM = b"application/x-www-form-urlencoded"


def add_request_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "-H",
        "--header",
        action="append",
        default=[],
        metavar="HEADER",
        help="a header, as 'Name: value'",
    )
    add("-X", "--request", metavar="METHOD", help="the method (default: GET, or POST with -d)")
    add(
        "-d",
        "--data",
        action="append",
        metavar="DATA",
        help="a body, sent as a form unless -H sets Content-Type; "
        "@FILE reads a file, @- standard input",
    )
    add("-u", "--user", metavar="USER:PASSWORD", help="credentials for Basic authentication")


def request_arguments(arguments: argparse.Namespace) -> dict[str, Any]:
    """The flags as keyword arguments for `fetch`."""
    headers = [_header(line) for line in arguments.header]
    given: dict[str, Any] = {"headers": headers, "method": arguments.request or "GET"}
    if arguments.data is not None:
        stated = [value for name, value in headers if name.lower() == "content-type"]
        if not stated:
            headers.append(("Content-Type", _FORM))
        is_form = not stated or _FORM in stated[0].lower()
        given["data"] = b"&".join(_data(part, is_form=is_form) for part in arguments.data)
        given["method"] = arguments.request or "POST"
    if arguments.user is not None:
        given["auth"] = os.fsencode(arguments.user).partition(b":")[::2]
    return given


def checked_urls(urls: list[str]) -> list[str]:
    """A mistyped URL is bad usage, and is reported before anything is fetched."""
    for url in urls:
        Url(url)
    return urls


def _header(line: str) -> tuple[str, bytes]:
    name, colon, value = line.partition(":")
    if not colon:
        raise UsageError("a header after -H has no colon; write it as 'Name: value'")
    return name.strip(), os.fsencode(value)


def _data(given: str, *, is_form: bool) -> bytes:
    if not given.startswith("@"):
        return os.fsencode(given)
    content = _read(given[1:])
    # What an editor adds would become part of the first name and the last value.
    return content.removeprefix(BOM_UTF8).rstrip(b"\r\n") if is_form else content


def _read(path: str) -> bytes:
    if path == "-":
        return sys.stdin.buffer.read()
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise UsageError(f"-d cannot read {path}: {error.strerror}") from None
