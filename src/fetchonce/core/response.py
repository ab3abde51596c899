"""The answer to a request, from the network or from the cache."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from fetchonce.core.errors import HTTPStatusError, InvalidJSON
from fetchonce.core.urls import Url

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from fetchonce.core.headers import Headers
    from fetchonce.core.messages import CacheStatus
    from fetchonce.core.options import Options
    from fetchonce.core.steps import Flow
    from fetchonce.core.store import Lease

_FROM_CACHE = frozenset({"hit", "revalidated", "stale"})


class Response:
    """An HTTP response of any status, with what the cache knows of it."""

    changed = False
    """Whether the body differs from the one stored before. False if there was none."""
    history: Sequence[Response]
    """The redirects that led here, first to last."""
    rejected = False
    """Whether `reject` marked it as a bad page."""
    is_receipt = False
    """Whether `content` only describes a downloaded file."""
    key: bytes | None = None
    """The entry that holds it, if one does."""
    delete_entry: Callable[[bytes], object] | None = None
    _text: str | None = None

    def __init__(
        self,
        location: Url,
        options: Options,
        status_code: int,
        reason: str,
        headers: Headers,
        content: bytes,
        cache_status: CacheStatus,
        timestamp: float,
    ) -> None:
        self.location = location
        self._shown = options.shown
        self.status_code = status_code
        self.reason = reason
        self.headers = headers
        self.content = content
        self.cache_status = cache_status
        self.timestamp = timestamp
        self.history = []

    @property
    def url(self) -> str:
        """The URL that answered, after redirects."""
        return self.location.href

    @property
    def masked_url(self) -> str:
        """`url` without its secrets, fit for a log."""
        return self._shown(self.location)

    @property
    def ok(self) -> bool:
        return self.status_code < 400

    @property
    def from_cache(self) -> bool:
        """Whether the body came from the cache."""
        return self.cache_status in _FROM_CACHE

    @property
    def fetched_at(self) -> datetime:
        """When the server sent this response, or last confirmed it, in UTC."""
        return datetime.fromtimestamp(self.timestamp, UTC)

    @property
    def text(self) -> str:
        """The body, decoded as a browser would decode it."""
        if self._text is None:
            import w3lib.encoding

            content_type = self.headers.get("content-type") or ""
            # RFC 8259 §8.1. Markup that JSON quotes must not name the encoding.
            is_json = content_type.partition(";")[0].strip().lower().endswith("json")
            default = "; charset=utf-8" if is_json else ""
            self._text = w3lib.encoding.html_to_unicode(content_type + default, self.content)[1]
        return self._text

    def json(self, **loads_options: Any) -> Any:
        import json

        try:
            return json.loads(self.text, **loads_options)
        except (ValueError, RecursionError) as error:
            raise InvalidJSON(
                f"{self.masked_url} (status {self.status_code}) is not JSON: {error}"
            ) from error

    def raise_for_status(self) -> Response:
        """Raise `HTTPStatusError` if the status is 400 or more."""
        if not self.ok:
            raise status_error(self)
        return self

    def forget(self) -> None:
        """Remove this response, and the redirects that led to it, from the cache."""
        for hop in (*self.history, self):
            if hop.key is not None and hop.delete_entry is not None:
                hop.delete_entry(hop.key)

    def preview(self, size: int) -> tuple[bytes, int]:
        """The first bytes of the body, and its length."""
        return self.content[:size], len(self.content)

    def __getstate__(self) -> dict[str, object]:
        # A copy in another process, such as a pool worker's result, has no cache to forget from.
        return vars(self) | {"delete_entry": None, "_shown": Url.masked}

    def __repr__(self) -> str:
        return f"<Response {self.status_code} {self.cache_status} {self.masked_url}>"

    def _repr_html_(self) -> str:
        from fetchonce.core.notebook import response_html

        return response_html(self)


class StreamingResponse(Response):
    """A response whose body is still arriving, and which its caller reads from the sender."""

    finish: Callable[[Headers, bytes], Flow[object]] | None = None
    """The flow that stores it, given the whole decoded body. None if it is not to be stored."""
    lease: Lease | None = None
    """To be released when the body has been stored or given up."""


def status_error(response: Response) -> HTTPStatusError:
    reason = response.reason if response.reason.isprintable() else ""
    status = f"{response.status_code} {reason}".strip()
    error = HTTPStatusError(f"{response.masked_url} answered {status}")
    error.response = response
    return error
