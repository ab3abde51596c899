"""Keeping a page of the public web away from the user's own machine and network.

A host is judged before anything connects to it, by what its name resolves to. A name can give
another answer the next time, so each connection is judged again by its address.
"""

from __future__ import annotations

import asyncio
import socket
from contextlib import suppress
from ipaddress import ip_address
from typing import TYPE_CHECKING
from urllib import request as urllib

from fetchonce.core.errors import NetworkError
from fetchonce.net import evented
from fetchonce.net.loop_thread import in_thread

if TYPE_CHECKING:
    from fetchonce.core.messages import Reply
    from fetchonce.core.options import Options
    from fetchonce.core.steps import Send
    from fetchonce.core.urls import Url
    from fetchonce.net.sinks import Sink


def is_local(address: str) -> bool:
    parsed = ip_address(address)
    return not (getattr(parsed, "ipv4_mapped", None) or parsed).is_global


class Reach:
    """What one page may reach: any host if it is local itself, and else only public ones."""

    def __init__(self, page: Url, options: Options) -> None:
        self.refused: set[str] = set()
        self._page, self._options = page, options
        self._proxies = urllib.getproxies_environment()
        self._page_address: str | None = None
        self._lookups: dict[str, asyncio.Task[list[str]]] = {}

    def is_direct(self, url: Url) -> bool:
        """Behind a proxy, only the proxy knows a name's address."""
        if self._options.proxy:
            return False
        if self._proxies.keys().isdisjoint(("https" if url.secure else "http", "all")):
            return True
        return bool(urllib.proxy_bypass_environment(url.hostname, self._proxies))  # type: ignore[attr-defined]

    async def is_page_local(self) -> bool:
        """A page with no known address counts as public."""
        found = [self._page_address] if self._page_address else await self._resolve(self._page)
        return bool(found) and all(map(is_local, found))

    async def addresses(self, url: Url) -> list[str]:
        """Those of a host, as far as they are known. Raises `NetworkError` if it is refused."""
        found = await self._resolve(url)
        if any(map(is_local, found)) and not await self.is_page_local():
            raise self._refusal(url)
        return found

    async def check(self, url: Url) -> None:
        if url.hostname != self._page.hostname:
            await self.addresses(url)

    async def send_page(self, step: Send) -> Reply:
        """Fetch the page itself, and note where it came from."""

        def note(address: str) -> bool:
            self._page_address = address
            return True

        return await evented.send(step, None, note if self.is_direct(self._page) else None)

    async def send(self, step: Send, sink: Sink) -> Reply:
        """Make a request for the page."""
        url, refusals = step.request.url, []

        def admits(address: str) -> bool:
            if is_local(address):
                refusals.append(self._refusal(url))
            return not refusals

        await self.check(url)
        if await self.is_page_local() or not self.is_direct(url):
            return await evented.send(step, sink)
        try:
            return await evented.send(step, sink, admits)
        except NetworkError as error:
            raise (refusals or [error])[0] from None

    def _refusal(self, url: Url) -> NetworkError:
        self.refused.add(url.hostname)
        error = NetworkError(f"a public page may not lead to the local address {url.hostname}")
        error.transient = False
        return error

    async def _resolve(self, url: Url) -> list[str]:
        host = url.hostname
        if (evident := _evident_addresses(host)) or not self.is_direct(url):
            return evident
        if host not in self._lookups:
            self._lookups[host] = asyncio.create_task(in_thread(lambda: _look_up(host)))
        return await asyncio.shield(self._lookups[host])


def _evident_addresses(host: str) -> list[str]:
    """Those that take no look-up. For libcurl, all of `.localhost` is loopback (RFC 6761)."""
    if f".{host}".rstrip(".").endswith(".localhost"):
        return ["127.0.0.1", "::1"]
    with suppress(ValueError):
        return [str(ip_address(host.strip("[]")))]
    return []


def _look_up(host: str) -> list[str]:
    with suppress(OSError, UnicodeError):  # The request will fail on the same name.
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        return [str(entry[4][0]) for entry in found]
    return []
