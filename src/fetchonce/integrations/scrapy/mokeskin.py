"""Mokeskin, a key-value service over HTTP, as a store."""

from __future__ import annotations

import json
import time
from base64 import b64decode, b64encode
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from fetchonce.client.senders import SENDER
from fetchonce.core.errors import Error, InvalidURL, StoreError, UsageError
from fetchonce.core.messages import Reply, Request
from fetchonce.core.options import Options
from fetchonce.core.steps import Send
from fetchonce.core.urls import Url
from fetchonce.store.keyvalue import KeyValueStore

if TYPE_CHECKING:
    from scrapy.settings import BaseSettings

_TIMEOUTS = (5, 10)
_REST_SECONDS = 30.0
"""How long a server that gave no answer is left alone, so that each page does not wait for it."""


def open_mokeskin(settings: BaseSettings) -> KeyValueStore:
    host = str(settings["MOKESKIN_HOST"]).strip()
    try:
        origin = Url(host if "://" in host else f"http://{host}").origin
    except InvalidURL as error:
        raise UsageError(f"MOKESKIN_HOST: {error}") from None
    tag = str(settings["MOKESKIN_TAG_NAME"] or "scrapy_spiders")
    backend = _Mokeskin(origin, tag, str(settings["MOKESKIN_API_KEY"] or ""))
    return KeyValueStore(backend, f"{origin} (Mokeskin, tag {tag})")


class _Mokeskin:
    """A `Backend`. No error of its own quotes a URL or a reply, since they hold the API key."""

    def __init__(self, origin: str, tag: str, api_key: str) -> None:
        self._origin = origin
        self._query = urlencode({"tag": tag, "api_key": api_key})
        self._options = Options().overridden({"timeout": _TIMEOUTS})
        self._rests_until = 0.0

    def get(self, name: str) -> bytes | None:
        reply = self._call("GET", f"/items/{name}", (200, 404))
        if reply.status == 404:
            return None
        try:
            return b64decode(json.loads(reply.body or b"")["data"]["data"]["base64"])
        except (ValueError, LookupError, TypeError, RecursionError):
            raise StoreError("its answer is not a value that fetchonce stored") from None

    def set(self, name: str, value: bytes, seconds: int | None) -> None:
        item = {"key": name, "data": {"base64": b64encode(value).decode()}, "exp": seconds}
        self._call("POST", "/items", (201,), json.dumps(item).encode())

    def delete(self, name: str) -> None:
        self._call("DELETE", f"/items/{name}", (200,))

    def _call(self, method: str, path: str, expected: tuple[int, ...], body: bytes = b"") -> Reply:
        if time.monotonic() < self._rests_until:
            raise StoreError("it did not answer a moment ago")
        headers = [("Content-Type", "application/json")] if body else []
        request = Request(method, Url(f"{self._origin}{path}?{self._query}"), headers, body)
        try:
            reply = SENDER.send(Send(request, {}, self._options, whole=True))
        except Error as error:
            self._rests_until = time.monotonic() + _REST_SECONDS
            raise StoreError(f"it did not answer: {type(error).__name__}") from None
        if reply.status == 403:
            raise StoreError("it refused MOKESKIN_API_KEY")
        if reply.status not in expected:
            raise StoreError(f"it answered {reply.status}")
        return reply
