"""HAR 1.2 files, as browsers save them. They are read as a stream, one entry at a time."""

from __future__ import annotations

import io
import json
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, BinaryIO
from urllib.parse import parse_qsl, urlencode

from fetchonce.client.archives.capture import (
    INCOMPLETE,
    Capture,
    Damaged,
    format_time,
    label_of,
    parse_time,
)
from fetchonce.client.archives.json_stream import JsonStream
from fetchonce.core.headers import Headers
from fetchonce.core.messages import REDIRECTS
from fetchonce.core.options import Options
from fetchonce.core.version import VERSION

if TYPE_CHECKING:
    from fetchonce.core.messages import Entry

_LABEL = "_fetchonce"
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_UNKNOWN_SIZES = {"headersSize": -1, "bodySize": -1}


def write(entries: Iterable[Entry], emit: Callable[[bytes], object]) -> None:
    creator = json.dumps({"name": "fetchonce", "version": VERSION})
    emit(f'{{"log": {{"version": "1.2", "creator": {creator}, "entries": ['.encode())
    separator = "\n"
    for entry in entries:
        emit((separator + json.dumps(_described(entry), ensure_ascii=False)).encode())
        separator = ",\n"
    emit(b"\n]}}\n")


def _described(entry: Entry) -> dict[str, object]:
    body, milliseconds = entry.body(), round(entry.latency * 1000, 3)
    content = {"size": len(body), "mimeType": entry.headers.get("content-type") or ""}
    content |= _content_of(body)
    query = parse_qsl(entry.url.partition("?")[2], keep_blank_values=True)
    shared = {"httpVersion": "HTTP/1.1", "cookies": [], **_UNKNOWN_SIZES}
    request = {"method": entry.method, "url": entry.url, "headers": [], "queryString": _list(query)}
    response = {
        "status": entry.status,
        "statusText": entry.reason,
        "headers": _list(entry.headers.multi_items()),
        "redirectURL": entry.headers.get("location") or "",
        "content": content,
    }
    return {
        "startedDateTime": format_time(entry.fetched_at),
        "time": milliseconds,
        "request": request | shared,
        "response": response | shared,
        "cache": {},
        "timings": {"send": 0, "wait": milliseconds, "receive": 0},
        _LABEL: label_of(entry),
    }


def _content_of(body: bytes) -> dict[str, str]:
    if b"\0" not in body:  # Each would take six characters.
        with suppress(UnicodeDecodeError):
            return {"text": body.decode()}
    return {"text": b64encode(body).decode(), "encoding": "base64"}


def _list(pairs: Iterable[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in pairs]


def read(file: BinaryIO, max_body: int) -> Iterator[Capture | str]:
    # An entry is parsed whole. Base64 and escapes make its text longer than its body.
    max_chars = 2 * max(max_body, Options.max_body)
    for number, entry in enumerate(_entries(file, max_chars), start=1):
        try:
            yield _capture(entry)
        except KeyError as error:
            raise Damaged(f"entry {number:,} has no {error}") from None
        except (TypeError, ValueError, OverflowError, AttributeError, Damaged) as error:
            raise Damaged(f"entry {number:,} is malformed ({error})") from None


def _entries(file: BinaryIO, max_chars: int) -> Iterator[Any]:
    encoding = json.detect_encoding(file.read(4))
    file.seek(0)
    with io.TextIOWrapper(file, encoding, newline="") as text:
        stream = JsonStream(text, max_chars)
        try:
            yield from stream.items(("log", "entries"))
        except UnicodeDecodeError as error:
            raise Damaged(f"it is not valid {error.encoding.upper()} ({error.reason})") from None
    if not stream.has_list:
        raise Damaged("it is not a HAR file: it has no log.entries")


def _capture(entry: dict[str, Any]) -> Capture | str:
    request, response, label = entry["request"], entry["response"], _text(entry.get(_LABEL, ""))
    method, status = _text(request["method"]), int(response["status"])
    headers = Headers.of(_pairs(response.get("headers")))
    content = response.get("content") or {}
    text = _text(content.get("text") or "")
    has_failed = response.get("_error") or response.get("_failureText")
    if not (text or label or method == "HEAD" or status in REDIRECTS or status == 304):
        is_empty = content.get("size") == 0 or headers.get("content-length") == "0" or status == 204
        has_failed = has_failed or not is_empty or headers.get("content-length", "0") != "0"
    if has_failed or status <= 0:
        return INCOMPLETE
    if content.get("encoding") == "base64":
        body = b64decode("".join(text.split()), validate=True)
    elif label or text.isascii():
        body = text.encode()
    else:
        headers, body = _encoded_again(headers, text)
    if not label and method != "HEAD":  # The browser has decoded the body.
        headers = headers.without(("content-encoding",))
    # People edit the bodies in their own exports too.
    if method != "HEAD" and headers.get("content-length") not in (None, str(len(body))):
        headers = headers.replacing([("Content-Length", str(len(body)))])
    return Capture(
        method,
        _text(request["url"]),
        _request_headers(request),
        _request_body(request),
        status,
        _text(response.get("statusText") or "").replace("\n", " "),
        headers,
        body,
        parse_time(_text(entry["startedDateTime"])),
        label,
    )


def _encoded_again(headers: Headers, text: str) -> tuple[Headers, bytes]:
    """A browser saves a page as text. Its bytes must be in the encoding that it declares."""
    from w3lib.encoding import html_body_declared_encoding, http_content_type_encoding

    content_type = headers.get("content-type") or "text/html"
    declared = http_content_type_encoding(content_type)
    if declared is None and ("html" in content_type or "xml" in content_type):
        declared = html_body_declared_encoding(text)
    with suppress(UnicodeError, LookupError):
        return headers, text.encode(declared or "utf-8")
    in_utf_8 = content_type.partition(";")[0] + "; charset=utf-8"
    return headers.replacing([("Content-Type", in_utf_8)]), text.encode()


def _request_headers(request: dict[str, Any]) -> list[tuple[str, str]]:
    """With those that some programs record only in other fields."""
    headers = _pairs(request.get("headers"))
    if request.get("cookies"):
        headers.append(("Cookie", ""))
    media_type = (request.get("postData") or {}).get("mimeType")
    if media_type and all(name.lower() != "content-type" for name, _ in headers):
        headers.append(("Content-Type", _text(media_type)))
    return headers


def _request_body(request: dict[str, Any]) -> bytes | None:
    posted = request.get("postData") or {}
    if text := posted.get("text"):
        return _text(text).encode()
    if posted.get("params") and "urlencoded" in posted.get("mimeType", ""):
        return urlencode(_pairs(posted["params"])).encode()
    return None if posted or int(request.get("bodySize") or 0) > 0 else b""


def _pairs(listed: list[dict[str, Any]] | None) -> list[tuple[str, str]]:
    """Without HTTP/2's pseudo-headers. Browsers join repeated fields with line feeds."""
    return [
        (name, line)
        for pair in listed or ()
        if (name := _text(pair["name"])) and ":" not in name and "\n" not in name
        for line in _text(str(pair.get("value", ""))).split("\n")
    ]


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{str(value)[:40]} should be text")
    # JavaScript's strings may hold half a character, which no encoding can.
    return value if value.isascii() else _LONE_SURROGATE.sub("\ufffd", value)
