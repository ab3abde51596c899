"""Every error that fetchonce raises. None has a credential in its text."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fetchonce.core.response import Response


class Error(Exception):
    """The root of all fetchonce errors."""


class UsageError(Error, ValueError, TypeError):
    """An unknown option, a bad value, or a request that cannot be sent."""


class InvalidURL(UsageError):
    """A URL that does not parse, or is not http or https."""


class MissingExtra(Error, ImportError):
    """A feature whose extra is not installed."""


class NotCached(Error):
    """The call is offline, and the cache cannot answer it."""


class NetworkError(Error):
    """No complete response arrived."""

    transient = True
    """Whether another attempt is worth making at once."""
    unresolved = False
    """Whether the host's name was not found."""


class Timeout(NetworkError, TimeoutError):
    """The server was silent for longer than `timeout`."""

    transient = False


class TLSError(NetworkError):
    """The server's certificate was refused, or the client's could not be used."""

    transient = False


class DecodingError(NetworkError):
    """The body is not what its `Content-Encoding` says."""

    transient = False


class Throttled(NetworkError):
    """The host's `Retry-After` asks for a pause too long to sit through unannounced."""

    transient = False
    retry_at = 0.0
    """When the host may be asked again, as a Unix time."""


class BodyTooLarge(Error):
    """The decoded body is larger than `max_body`."""


class TooManyRedirects(Error):
    """A chain of redirects does not end."""


class InvalidJSON(Error, ValueError):
    """`Response.json()` was called on a body that is not JSON."""


class HTTPStatusError(Error):
    """An error status, where the caller asked for a success."""

    response: Response


class Rejected(Error):
    """`reject` marked a download as a bad page, so it was not saved."""


class FileError(Error, OSError):
    """A download's target cannot be written."""


class StoreError(Error):
    """A store could not do what it was asked. A fetch logs this and goes on without the cache."""


class CacheFormatError(Error):
    """The cache was written by a newer release. It is left untouched."""


def fails_every_url(error: Error) -> bool:
    """Whether the mistake is in the call or the installation, so that going on is of no use."""
    return isinstance(error, UsageError | MissingExtra) and not isinstance(error, InvalidURL)
