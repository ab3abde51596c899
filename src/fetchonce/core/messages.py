"""What passes between a caller, the flow, the network and a store."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from fetchonce.core.headers import Headers
    from fetchonce.core.urls import Url

CacheStatus = Literal["miss", "hit", "revalidated", "stale", "bypass"]
Pairs = Sequence[tuple[str, str]]

REDIRECTS = frozenset({301, 302, 303, 307, 308})


class Request:
    """One hop. `headers` are those that the caller or the jar set, not a library's defaults."""

    __slots__ = ("body", "headers", "holds_file", "http_only", "method", "url")

    def __init__(
        self,
        method: str,
        url: Url,
        headers: Pairs = (),
        body: bytes | None = b"",
        holds_file: Callable[[bytes], bool] | None = None,
        http_only: frozenset[str] = frozenset(),
    ) -> None:
        self.method = method
        self.url = url
        self.headers = headers
        self.body = body
        """None for an upload from a stream, which can be neither keyed nor sent again."""
        self.holds_file = holds_file
        """A download's test of a stored receipt: whether that file is still as it was left."""
        self.http_only = http_only
        """The names of its cookies that a rendered page's scripts may not read."""

    def with_headers(self, headers: Pairs) -> Request:
        return Request(self.method, self.url, headers, self.body, self.holds_file, self.http_only)


class Reply:
    """A response as it arrived, but for its body, which is decoded."""

    __slots__ = ("body", "headers", "is_incomplete", "is_receipt", "reason", "status")

    def __init__(
        self,
        status: int,
        headers: Headers,
        body: bytes | None,
        reason: str = "",
        *,
        is_receipt: bool = False,
    ) -> None:
        self.status = status
        self.headers = headers
        self.body = body
        """None while it is still arriving: the caller will read it as a stream."""
        self.reason = reason
        self.is_receipt = is_receipt
        """Whether `body` describes a downloaded file that is too large to store."""
        self.is_incomplete = False
        """Whether it is a rendered page of which a part failed to load, and so is not stored."""


class Entry:
    """A stored response. Stores subclass it, so as to unpack only the body that is used."""

    __slots__ = (
        "expired",
        "fetched_at",
        "flags",
        "headers",
        "key",
        "latency",
        "method",
        "payload",
        "reason",
        "status",
        "traits",
        "url",
    )

    RECEIPT = 1
    """The body describes a downloaded file."""
    HAS_TOKEN = 2
    """The body has a form or token that works only in the session that fetched it."""
    HAS_LOGIN = 4
    """The body has a password field, or is nothing but a token."""
    PRIVATE = 8
    """It was fetched with credentials."""
    RENDERED = 16
    UNVERIFIED = 32
    """It was fetched without checking the server's certificate."""
    NAMED = 64
    """The `key` option stands for its URL."""
    IMPORTED = 128
    FOREIGN = 256
    """It is from another program's archive, and answers whatever headers a request has."""
    PARSED = 512
    """It holds what a spider made of a page. It goes with the page, and is never listed."""

    def __init__(
        self,
        key: bytes,
        method: str,
        url: str,
        traits: str,
        status: int,
        reason: str,
        headers: Headers,
        payload: bytes,
        fetched_at: float,
        latency: float = 0.0,
        flags: int = 0,
        expired: bool = False,
    ) -> None:
        self.key = key
        self.method = method
        self.url = url
        """With its secrets masked."""
        self.traits = traits
        """Hashes of the request's headers and cookies: see `keys`."""
        self.status = status
        self.reason = reason
        self.headers = headers
        self.payload = payload
        self.fetched_at = fetched_at
        self.latency = latency
        """Seconds from the request to the response."""
        self.flags = flags
        self.expired = expired
        """Whether the URL has been written to since."""

    def body(self) -> bytes:
        return self.payload

    @property
    def size(self) -> int:
        """The length of `body()`."""
        return len(self.payload)

    @property
    def host(self) -> str:
        return self.url.partition("//")[2].partition("/")[0]
