"""A tab's way out for WebSockets, which libcurl cannot relay: a proxy that knows only CONNECT."""

from __future__ import annotations

import asyncio
import socket
from asyncio import StreamReader, StreamWriter
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from fetchonce.core.errors import Error
from fetchonce.core.urls import Url

if TYPE_CHECKING:
    from fetchonce.net.reach import Reach

_CHUNK_BYTES = 1 << 16


class Tunnel:
    def __init__(self, listener: socket.socket) -> None:
        self.address = "{}:{}".format(*listener.getsockname())
        self._reach: Reach | None = None
        self._connections: set[asyncio.Task[None]] = set()
        self._server: asyncio.Server

    @classmethod
    async def open(cls) -> Tunnel:
        listener = socket.create_server(("127.0.0.1", 0))
        tunnel = cls(listener)
        tunnel._server = await asyncio.start_server(tunnel._accept, sock=listener)
        return tunnel

    def serve(self, reach: Reach | None) -> None:
        """Cut the connections of the page before, and make those of this one, if there is one."""
        self._reach = reach
        for connection in self._connections:
            connection.cancel()

    def close(self) -> None:
        self.serve(None)
        self._server.close()

    def _accept(self, reader: StreamReader, writer: StreamWriter) -> None:
        if self._reach is None:
            writer.close()
            return
        connection = asyncio.create_task(_carry(self._reach, reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)
        connection.add_done_callback(lambda _: writer.close())


async def _carry(reach: Reach, from_page: StreamReader, to_page: StreamWriter) -> None:
    with suppress(Error, OSError, EOFError, ValueError, asyncio.LimitOverrunError):
        _, authority, _ = (await from_page.readuntil(b"\r\n\r\n")).decode().split(" ", 2)
        from_host, to_host = await _connect(reach, authority)
        with closing(to_host):
            to_page.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await asyncio.gather(_copy(from_page, to_host), _copy(from_host, to_page))


async def _connect(reach: Reach, authority: str) -> tuple[StreamReader, StreamWriter]:
    """To the very addresses that were judged, and never around the user's proxy."""
    url, port = Url(f"https://{authority}/"), int(authority.rpartition(":")[2])
    # CONNECT does not tell `ws` from `wss`.
    if reach.is_direct(url) and reach.is_direct(Url(f"http://{authority}/")):
        for address in await reach.addresses(url):
            with suppress(OSError):
                return await asyncio.open_connection(address, port)
    raise ConnectionRefusedError


async def _copy(source: StreamReader, target: StreamWriter) -> None:
    with closing(target), suppress(OSError):
        while data := await source.read(_CHUNK_BYTES):
            target.write(data)
            await target.drain()
