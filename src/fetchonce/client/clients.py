"""`Client` and `AsyncClient`: options and cookies that last over many calls."""

from __future__ import annotations

from collections.abc import Iterator
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack, overload

from fetchonce.client.arguments import Fields, Template
from fetchonce.client.driver import begin, run, run_async
from fetchonce.client.senders import ASYNC_SENDER, SENDER
from fetchonce.client.settings import Settings
from fetchonce.core.browse import Visitor
from fetchonce.core.options import REQUEST_ARGUMENTS, OptionArguments
from fetchonce.core.response import Response

if TYPE_CHECKING:
    import os
    from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable, Mapping

    from fetchonce.client.batch import Batch
    from fetchonce.client.cache import Cache
    from fetchonce.client.downloads import Download
    from fetchonce.client.gateway import Gateway
    from fetchonce.core.errors import Error
    from fetchonce.core.messages import Request
    from fetchonce.core.options import Options


class CallArguments(OptionArguments, total=False):
    """The options, and the parts of a request, which mean what they mean in requests and httpx."""

    params: Fields | str | bytes | None
    headers: Fields | None
    data: object
    json: object
    files: Fields | None
    auth: object
    cookies: object


class BatchArguments(CallArguments, total=False):
    method: str
    concurrency: int
    per_host: int


class BaseClient:
    """What the blocking and the asyncio client share."""

    def __init__(
        self,
        *,
        headers: Fields | None = None,
        params: Fields | str | bytes | None = None,
        auth: object = None,
        cookies: object = None,
        **options: Unpack[OptionArguments],
    ) -> None:
        self._template = Template(headers, params, auth, cookies)
        self._settings = Settings(options)
        self._session = Visitor()

    @property
    def cookies(self) -> Mapping[str, str]:
        """The cookies that servers have set, by name: a read-only copy."""
        return MappingProxyType(dict(self._session.jar or {}))

    @property
    def cache(self) -> Cache:
        """Looks into this client's cache, and tends it."""
        from fetchonce.client.cache import Cache

        return Cache(self._settings, self._template, self._visitor())

    def _visitor(self) -> Visitor:
        return self._session

    def _call(
        self, url: str, method: str, arguments: Any
    ) -> tuple[Request, Options, Gateway, Visitor]:
        visitor = self._visitor()
        if arguments and not REQUEST_ARGUMENTS.isdisjoint(arguments):
            request = self._template.request(url, method, visitor.jar, **_take_parts(arguments))
        else:
            request = self._template.request(url, method, visitor.jar)
        options, gateway = self._settings.for_call(arguments)
        return request, options, gateway, visitor

    def _batch(self, urls: object, errors: str, arguments: Any) -> Batch:
        from fetchonce.client.batch import Batch, Limits

        limits = Limits(
            urls, errors, arguments.pop("concurrency", None), arguments.pop("per_host", None)
        )
        # Every URL gets them, so an iterator or a file must not be used up by the first.
        parts: dict[str, Any] = {
            name: list(part) if isinstance(part, Iterator) else part
            for name, part in _take_parts(arguments).items()
        }
        options, gateway = self._settings.for_call(arguments)

        def prepare(url: str) -> tuple[Request, Visitor]:
            visitor = self._visitor()
            return self._template.request(url, jar=visitor.jar, **parts), visitor

        return Batch(prepare, options, gateway, limits)

    def _close(self) -> None:
        self._session = Visitor()
        self._settings.close()


def _take_parts(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: arguments.pop(name) for name in REQUEST_ARGUMENTS.intersection(arguments)}


class Client(BaseClient):
    """Fetches through one cache with one set of options, and keeps cookies. It is thread-safe."""

    def fetch(self, url: str, method: str = "GET", **arguments: Unpack[CallArguments]) -> Response:
        """See `fetchonce.fetch`."""
        request, options, gateway, visitor = self._call(url, method, arguments)
        begun = begin(request, options, gateway, visitor)
        return begun if isinstance(begun, Response) else run(begun, gateway, SENDER)

    @overload
    def fetch_many(
        self,
        urls: Iterable[str],
        *,
        errors: Literal["raise"] = ...,
        **arguments: Unpack[BatchArguments],
    ) -> Generator[Response, None, None]: ...

    @overload
    def fetch_many(
        self, urls: Iterable[str], *, errors: Literal["return"], **arguments: Unpack[BatchArguments]
    ) -> Generator[Response | Error, None, None]: ...

    def fetch_many(
        self, urls: Iterable[str], *, errors: str = "raise", **arguments: Unpack[BatchArguments]
    ) -> Generator[Response | Error, None, None]:
        """See `fetchonce.fetch_many`."""
        return self._batch(urls, errors, arguments).results(urls)

    def download(
        self,
        url: str,
        path: str | os.PathLike[str],
        method: str = "GET",
        *,
        progress: bool = True,
        **arguments: Unpack[CallArguments],
    ) -> Download:
        """See `fetchonce.download`."""
        from fetchonce.client.downloads import download

        return download(path, *self._call(url, method, arguments), progress=progress)

    def close(self) -> None:
        """Wait for refreshes in the background, save what is pending, and forget the cookies."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._close()


class AsyncClient(BaseClient):
    """`Client` for asyncio."""

    async def fetch(
        self, url: str, method: str = "GET", **arguments: Unpack[CallArguments]
    ) -> Response:
        """See `fetchonce.fetch`."""
        request, options, gateway, visitor = self._call(url, method, arguments)
        begun = begin(request, options, gateway, visitor, may_block=False)
        if isinstance(begun, Response):
            return begun
        return await run_async(begun, gateway, ASYNC_SENDER)

    @overload
    def fetch_many(
        self,
        urls: Iterable[str] | AsyncIterable[str],
        *,
        errors: Literal["raise"] = ...,
        **arguments: Unpack[BatchArguments],
    ) -> AsyncGenerator[Response, None]: ...

    @overload
    def fetch_many(
        self,
        urls: Iterable[str] | AsyncIterable[str],
        *,
        errors: Literal["return"],
        **arguments: Unpack[BatchArguments],
    ) -> AsyncGenerator[Response | Error, None]: ...

    def fetch_many(
        self,
        urls: Iterable[str] | AsyncIterable[str],
        *,
        errors: str = "raise",
        **arguments: Unpack[BatchArguments],
    ) -> AsyncGenerator[Response | Error, None]:
        """`fetchonce.fetch_many`, for `async for`. `urls` may be an async iterable too."""
        return self._batch(urls, errors, arguments).async_results(urls)

    async def download(
        self,
        url: str,
        path: str | os.PathLike[str],
        method: str = "GET",
        *,
        progress: bool = True,
        **arguments: Unpack[CallArguments],
    ) -> Download:
        """See `fetchonce.download`."""
        from fetchonce.client.downloads import download_async

        return await download_async(path, *self._call(url, method, arguments), progress=progress)

    async def aclose(self) -> None:
        """See `Client.close`."""
        await ASYNC_SENDER.in_thread(self._close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
