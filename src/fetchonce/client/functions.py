"""The module-level functions: a client that keeps no cookies and follows the environment."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, Unpack, overload

from fetchonce.client.arguments import Template
from fetchonce.client.clients import AsyncClient, BaseClient, BatchArguments, CallArguments, Client
from fetchonce.client.settings import AmbientSettings
from fetchonce.core.browse import Visitor

if TYPE_CHECKING:
    import os
    from collections.abc import Generator, Iterable

    from fetchonce.client.downloads import Download
    from fetchonce.core.errors import Error
    from fetchonce.core.response import Response

SETTINGS = AmbientSettings()


class _Forgetful(BaseClient):
    def __init__(self) -> None:
        self._template = Template()
        self._settings = SETTINGS

    def _visitor(self) -> Visitor:
        return Visitor(lasting=False)


class _Blocking(_Forgetful, Client):
    pass


class _Async(_Forgetful, AsyncClient):
    pass


_BLOCKING, _ASYNC = _Blocking(), _Async()


def fetch(url: str, method: str = "GET", **arguments: Unpack[CallArguments]) -> Response:
    """Get a URL from the cache, or else from the network, and store it for next time.

    `params`, `headers`, `data`, `json`, `files`, `auth` and `cookies` mean what they mean in
    requests and httpx. Any option may be given too, such as `ttl="7d"`, `offline=True`,
    `rate="5/s"` or `timeout=10`. An HTTP error status is a response; every other failure is a
    `fetchonce.Error`.
    """
    return _BLOCKING.fetch(url, method, **arguments)


async def afetch(url: str, method: str = "GET", **arguments: Unpack[CallArguments]) -> Response:
    """`fetch` for asyncio."""
    return await _ASYNC.fetch(url, method, **arguments)


@overload
def fetch_many(
    urls: Iterable[str], *, errors: Literal["raise"] = ..., **arguments: Unpack[BatchArguments]
) -> Generator[Response, None, None]: ...


@overload
def fetch_many(
    urls: Iterable[str], *, errors: Literal["return"], **arguments: Unpack[BatchArguments]
) -> Generator[Response | Error, None, None]: ...


def fetch_many(
    urls: Iterable[str],
    *,
    errors: Literal["raise", "return"] = "raise",
    **arguments: Unpack[BatchArguments],
) -> Generator[Response | Error, None, None]:
    """Fetch URLs concurrently, and yield their responses in input order.

    `urls` is read lazily. At most `concurrency` (16) requests are in flight, and `per_host` (6)
    to one host. `errors="return"` yields a failed URL's error in its place and goes on. The
    other arguments are those of `fetch`.
    """
    return _BLOCKING.fetch_many(urls, errors=errors, **arguments)


def download(
    url: str,
    path: str | os.PathLike[str],
    method: str = "GET",
    *,
    progress: bool = True,
    **arguments: Unpack[CallArguments],
) -> Download:
    """Save a body of any size to `path`, unless the file is there and still current.

    The file appears only when it is whole, and an interrupted download resumes. A status that
    is no success raises `HTTPStatusError`. A slow download shows `progress` on a terminal. The
    other arguments are those of `fetch`.
    """
    return _BLOCKING.download(url, path, method, progress=progress, **arguments)
