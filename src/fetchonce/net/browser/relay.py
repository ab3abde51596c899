"""Makes a page's requests for it, through libcurl."""

from __future__ import annotations

import asyncio
from base64 import b64decode, b64encode
from collections import defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING

from fetchonce.core.asked import CONDITIONS
from fetchonce.core.errors import BodyTooLarge
from fetchonce.core.headers import Headers
from fetchonce.core.messages import REDIRECTS, Reply, Request
from fetchonce.core.redirects import keeps_credentials, named_url_if_valid
from fetchonce.core.steps import Send
from fetchonce.net.sinks import MemorySink

if TYPE_CHECKING:
    from fetchonce.core.urls import Url
    from fetchonce.net.browser.devtools import Message
    from fetchonce.net.reach import Reach

MAX_BYTES = 64 * 2**20
"""Of anything that is handed to the browser, whose pipe takes 100 MB in one message."""

_PER_HOST = 6
_MAX_PEEKS = 5
_STREAM_SECONDS = 0.5
_FOR_EVERY_HOST = frozenset({"user-agent", "accept-language"})
_FOR_THE_PAGE_ALONE = CONDITIONS | {
    *("accept", "content-type", "content-length", "cookie", "range", "if-range", "referer"),
    *("cache-control", "pragma", "origin"),
}


class Relay:
    def __init__(self, page: Send, reach: Reach) -> None:
        self._page, self._reach = page, reach
        self._options = page.options.overridden({"max_body": min(page.options.max_body, MAX_BYTES)})
        self._stranger_options = self._options.overridden({"cert": None})
        self._slots: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(_PER_HOST)
        )

    def is_own(self, url: Url) -> bool:
        """Whether a URL is of the page's origin, and so may see the caller's credentials."""
        return keeps_credentials(self._page.request.url, url)

    async def send(self, url: Url, asked: Message) -> Reply:
        """`asked` is the request as DevTools describes it."""
        parts = [b64decode(part.get("bytes", "")) for part in asked.get("postDataEntries", ())]
        step = self._step(asked["method"], url, asked["headers"], b"".join(parts))
        async with self._slots[url.host]:
            return await _whole_or_first_events(self._reach, step)

    async def peek(self, url: Url, asked: Message) -> Reply:
        """The status and headers at the end of a URL's redirects."""
        headers = asked["headers"]
        for _ in range(_MAX_PEEKS):
            reply = await _head_of(self._reach, self._step("HEAD", url, headers))
            if reply.status in (405, 501):
                reply = await _head_of(self._reach, self._step("GET", url, headers))
            target = named_url_if_valid(url, reply.headers) if reply.status in REDIRECTS else None
            if target is None:
                break
            if not keeps_credentials(url, target):
                headers = {
                    name: headers[name] for name in headers if name.lower() in _FOR_EVERY_HOST
                }
            url = target
        return reply

    def _step(self, method: str, url: Url, browsers: dict[str, str], body: bytes = b"") -> Send:
        """With the browser's headers, and those of the caller's that this host may see."""
        is_own = self.is_own(url)
        headers = {name.lower(): (name, value) for name, value in browsers.items()}
        for name, value in self._page.request.headers:
            if (lowered := name.lower()) in _FOR_EVERY_HOST:
                headers[lowered] = name, value
            elif is_own and lowered not in _FOR_THE_PAGE_ALONE:
                headers.setdefault(lowered, (name, value))
        request = Request(method, url, list(headers.values()), body)
        return Send(request, {}, self._options if is_own else self._stranger_options, True)


class _HeadSink(MemorySink):
    """Takes no body, and so hangs up when one begins."""

    def __init__(self) -> None:
        super().__init__(limit=0)

    def begin(self, status: int, headers: Headers) -> None:
        self.head = Reply(status, headers, b"")
        super().begin(status, headers)


async def _head_of(reach: Reach, step: Send) -> Reply:
    sink = _HeadSink()
    with suppress(BodyTooLarge):
        await reach.send(step, sink)
    return sink.head


class _EventSink(MemorySink):
    """Ends a stream of server-sent events a moment after the first one."""

    def __init__(self, limit: float, patience: asyncio.Timeout) -> None:
        super().__init__(limit)
        self._patience = patience
        self._is_stream = False

    def begin(self, status: int, headers: Headers) -> None:
        super().begin(status, headers)
        self._is_stream = (headers.get("content-type") or "").startswith("text/event-stream")

    def write(self, data: bytes) -> None:
        super().write(data)
        if self._is_stream and b"data:" in data and self._patience.when() is None:
            self._patience.reschedule(asyncio.get_running_loop().time() + _STREAM_SECONDS)


async def _whole_or_first_events(reach: Reach, step: Send) -> Reply:
    """The browser takes a body in one piece, so an endless stream would never reach the page."""
    try:
        async with asyncio.timeout(None) as patience:
            sink = _EventSink(step.options.max_body, patience)
            return await reach.send(step, sink)
    except TimeoutError:
        if not patience.expired():
            raise
        return sink.finish("")


def as_fulfilment(reply: Reply) -> Message:
    """A reply as the parameters of `Fetch.fulfillRequest`."""
    lines = [f"{name}: {value}" for name, value in reply.headers.multi_items()]
    return {
        "responseCode": reply.status,
        "responsePhrase": "Relayed",  # Without one, a status that Chromium doesn't know is refused.
        "binaryResponseHeaders": b64encode("\0".join(lines).encode("latin-1")).decode(),
        "body": b64encode(reply.body or b"").decode(),
    }
