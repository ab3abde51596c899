"""`download`: the usual flow, with a sender that streams the body into a file."""

from __future__ import annotations

import os
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from fetchonce.client.driver import run, run_async
from fetchonce.client.partial import CannotResume, PartialFile
from fetchonce.client.senders import AsyncCurlSender, CurlSender
from fetchonce.core.browse import browse
from fetchonce.core.errors import Rejected
from fetchonce.core.messages import Request
from fetchonce.core.response import Response, status_error
from fetchonce.core.steps import Flow, Send, Sleep

if TYPE_CHECKING:
    from fetchonce.client.gateway import Gateway
    from fetchonce.core.browse import Visitor
    from fetchonce.core.messages import Reply
    from fetchonce.core.options import Options

_POLL_SECONDS = 0.05


class Download(Response):
    """The response to a download. Its body is in the file at `path`, and it serves as a path."""

    def __init__(self, response: Response, path: Path) -> None:
        vars(self).update(vars(response))
        del vars(self)["content"]
        self.path = path

    @property
    def content(self) -> bytes:  # type: ignore[override]
        return self.path.read_bytes()

    def preview(self, size: int) -> tuple[bytes, int]:
        with self.path.open("rb") as file:
            return file.read(size), self.path.stat().st_size

    def __fspath__(self) -> str:
        return str(self.path)


class _FileSender(CurlSender):
    def __init__(self, file: PartialFile) -> None:
        self._file = file

    def send(self, step: Send) -> Reply:
        from fetchonce.net import blocking

        if step.options.render:  # A DOM comes in one piece, which `place` writes.
            return super().send(step)
        try:
            return blocking.send(self._file.asking(step), self._file)
        except CannotResume:
            return blocking.send(self._file.asking(step), self._file)


class _AsyncFileSender(AsyncCurlSender):
    def __init__(self, file: PartialFile) -> None:
        self._file = file

    async def send(self, step: Send) -> Reply:
        from fetchonce.net import evented

        if step.options.render:
            return await super().send(step)
        try:
            return await evented.send(self._file.asking(step), self._file)
        except CannotResume:
            return await evented.send(self._file.asking(step), self._file)


def download(
    path: str | os.PathLike[str],
    request: Request,
    options: Options,
    gateway: Gateway,
    visitor: Visitor,
    *,
    progress: bool,
) -> Download:
    with closing(PartialFile(path, request, progress=progress)) as file:
        return run(_save(file, request, options, visitor), gateway, _FileSender(file))


async def download_async(
    path: str | os.PathLike[str],
    request: Request,
    options: Options,
    gateway: Gateway,
    visitor: Visitor,
    *,
    progress: bool,
) -> Download:
    with closing(PartialFile(path, request, progress=progress)) as file:
        return await run_async(
            _save(file, request, options, visitor), gateway, _AsyncFileSender(file)
        )


def _save(file: PartialFile, asked: Request, options: Options, visitor: Visitor) -> Flow[Download]:
    while not file.try_claim():
        yield Sleep(_POLL_SECONDS)
    request = Request(asked.method, asked.url, asked.headers, asked.body, file.holds)
    response = yield from browse(request, options, visitor, time.time())
    if response.rejected or not 200 <= response.status_code < 300:
        file.discard_if_whole()
        if response.rejected:
            raise Rejected(
                f"{response.masked_url} was marked as a bad page by reject, so it was not saved"
            )
        raise status_error(response)
    file.place(response)
    return Download(response, file.path)
