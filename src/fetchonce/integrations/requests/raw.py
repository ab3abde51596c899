"""`Response.raw` for a stored body, and for a live one that is being decoded or stored."""

from __future__ import annotations

import io
from collections.abc import Generator
from http.client import HTTPMessage
from typing import TYPE_CHECKING, Any

from urllib3 import HTTPHeaderDict, HTTPResponse

if TYPE_CHECKING:
    import requests

    from fetchonce.core.headers import Headers
    from fetchonce.core.response import Response
    from fetchonce.integrations.bridge.body import BlockingBody

READ_SIZE = 1 << 16


def header_dict(headers: Headers) -> HTTPHeaderDict:
    fields = HTTPHeaderDict()
    for name, value in headers.multi_items():
        fields.add(name, value)
    return fields


def stored_raw(response: Response, method: str) -> HTTPResponse:
    headers = response.headers
    original: Any = _CookieSource(headers) if headers.sets_cookie else None
    return HTTPResponse(
        io.BytesIO(response.content),
        header_dict(headers),
        response.status_code,
        11,
        "HTTP/1.1",
        response.reason,
        preload_content=False,
        decode_content=False,
        original_response=original,
        enforce_content_length=False,
        request_method=method,
    )


class _CookieSource:
    """Stands in for the `http.client` response, in which requests looks for cookies."""

    def __init__(self, headers: Headers) -> None:
        self.msg = HTTPMessage()
        for name, value in headers.multi_items():
            self.msg[name] = value

    def isclosed(self) -> bool:
        return True

    def close(self) -> None:
        pass


class RelayedRaw(HTTPResponse):
    """Reads a live response through its `Body`."""

    def __init__(self, live: requests.Response, body: BlockingBody) -> None:
        self._live = raw = live.raw
        self._relay = body
        is_as_received = (
            isinstance(raw, HTTPResponse) and live._content is False and not body.decodes
        )
        super().__init__(
            io.BufferedReader(_BodyFile(raw, body), READ_SIZE),
            raw.headers if is_as_received else header_dict(body.headers),
            body.head.status,
            getattr(raw, "version", 11),
            getattr(raw, "version_string", "HTTP/1.1"),
            live.reason,
            preload_content=False,
            decode_content=False,
            original_response=getattr(raw, "_original_response", None),
            retries=getattr(raw, "retries", None),
            enforce_content_length=False,  # The live response does.
            request_method=body.head.method,
        )

    def stream(
        self, amt: int | None = READ_SIZE, decode_content: bool | None = None
    ) -> Generator[bytes, None, None]:
        if not getattr(self._live, "chunked", False):
            yield from super().stream(amt, decode_content)
            return
        while piece := self.read1(amt, decode_content):  # Each chunk as soon as it arrives.
            yield piece

    def shutdown(self) -> None:
        self._relay.give_up()  # What follows may look like the body's end.
        self._live.shutdown()


class _BodyFile(io.RawIOBase):
    def __init__(self, raw: Any, body: BlockingBody) -> None:
        self._raw = raw
        self._body = body
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(self._body.read())
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size

    def readall(self) -> bytes:
        rest, self._rest = self._rest, memoryview(b"")
        return b"".join([rest, *iter(self._body.read, b"")])

    def fileno(self) -> int:
        return int(self._raw.fileno())

    def close(self) -> None:
        self._body.give_up()
        close_raw(self._raw)
        super().close()


def close_raw(raw: Any) -> None:
    """Close a live response. Its connection is kept only if it was read to its end."""
    if raw is not None:
        raw.close()
    if isinstance(raw, HTTPResponse):
        raw.release_conn()
