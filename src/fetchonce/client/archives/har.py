"""HAR 1.2 files, as browsers save them. They are read as a stream, one entry at a time."""

from __future__ import annotations

import json
from base64 import b64decode, b64encode
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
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
from fetchonce.core.headers import Headers
from fetchonce.core.messages import REDIRECTS
from fetchonce.core.version import VERSION

if TYPE_CHECKING:
    from fetchonce.core.messages import Entry

_LABEL = "_fetchonce"
_MAX_DEPTH = 1000
_BUFFER_BYTES = 2**18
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
    try:
        content["text"] = body.decode()
    except UnicodeDecodeError:
        content |= {"text": b64encode(body).decode(), "encoding": "base64"}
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


def _list(pairs: Iterable[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in pairs]


def read(file: BinaryIO, max_body: int) -> Iterator[Capture | str]:
    for number, entry in enumerate(_entries(file), start=1):
        try:
            yield _capture(entry)
        except KeyError as error:
            raise Damaged(f"entry {number:,} has no {error}") from None
        except (TypeError, ValueError, AttributeError, Damaged) as error:
            raise Damaged(f"entry {number:,} is malformed ({error})") from None


def _entries(file: BinaryIO) -> Iterator[Any]:
    import ijson

    start = file.read(len(BOM_UTF8))
    if not start or start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise Damaged(
            "it is in UTF-16, and a HAR file must be in UTF-8" if start else "it is empty"
        )
    if start != BOM_UTF8:
        file.seek(0)
    try:
        # Without `use_float`, a number of thousands of digits crashes ijson's C code.
        yield from _built_entries(ijson.basic_parse(file, buf_size=_BUFFER_BYTES, use_float=True))
    except (ijson.JSONError, UnicodeDecodeError) as error:
        cause = error.args[0] if error.args else ""
        cause = cause.decode(errors="replace") if isinstance(cause, bytes) else str(error)
        cause = cause.partition("\n")[0].rstrip(".")
        raise Damaged(
            "it is cut off" if "premature" in cause else f"it is not valid JSON ({cause})"
        ) from None


def _built_entries(events: Iterable[tuple[str, Any]]) -> Iterator[Any]:
    """The items of `log.entries`. `ijson.items` would take quadratic memory over deep nesting."""
    parents: list[tuple[Any, object]] = []
    container: Any = None
    name, entries = None, None
    for event, value in events:
        if event == "map_key":
            name = value
            continue
        if event in ("start_map", "start_array"):
            if len(parents) >= _MAX_DEPTH:
                raise Damaged(f"it is nested more than {_MAX_DEPTH} levels deep")
            parents.append((container, name))
            container = {} if event == "start_map" else []
            if event == "start_array" and len(parents) == 3 and _is_log_entries(parents):
                entries = container
            continue
        if event in ("end_map", "end_array"):
            value, (container, name) = container, parents.pop()
        if container is entries is not None:
            yield value
        elif type(container) is dict:
            container[name] = value
        elif len(parents) > 3:  # Long lists outside the entries, such as the pages, are not kept.
            container.append(value)
    if entries is None:
        raise Damaged("it is not a HAR file: it has no log.entries")


def _is_log_entries(parents: list[tuple[Any, object]]) -> bool:
    return [name for _, name in parents[1:]] == ["log", "entries"]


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
        if "content-length" in headers:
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
    return None if posted or (request.get("bodySize") or 0) > 0 else b""


def _pairs(listed: list[dict[str, Any]] | None) -> list[tuple[str, str]]:
    """Without HTTP/2's pseudo-headers. Browsers join repeated fields with line feeds."""
    return [
        (name, line)
        for pair in listed or ()
        if (name := _text(pair["name"])) and ":" not in name and "\n" not in name
        for line in str(pair.get("value", "")).split("\n")
    ]


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{str(value)[:40]} should be text")
    return value
