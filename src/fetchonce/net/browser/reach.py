"""Keeping a page of the public web away from the user's own machine and network."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Collection
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import TYPE_CHECKING

from fetchonce import log
from fetchonce.core.errors import Error
from fetchonce.net.browser.chromium import in_thread

if TYPE_CHECKING:
    from fetchonce.core.urls import Url

Address = IPv4Address | IPv6Address


def may_reach(page: Collection[Address], target: Collection[Address]) -> bool:
    """By the addresses of the two hosts. A host with none that are known counts as public."""
    is_page_local = bool(page) and all(map(_is_local, page))
    return is_page_local or not any(map(_is_local, target))


def _is_local(address: Address) -> bool:
    return not (getattr(address, "ipv4_mapped", None) or address).is_global


def evident_addresses(hostname: str) -> list[Address]:
    """Those that take no look-up. For libcurl, all of `.localhost` is loopback (RFC 6761)."""
    if f".{hostname}".rstrip(".").endswith(".localhost"):
        return [ip_address("127.0.0.1")]
    with suppress(ValueError):
        return [ip_address(hostname.strip("[]"))]
    return []


class Reach:
    def __init__(self, page: Url, *, is_direct: bool) -> None:
        """Behind a proxy, names are not looked up: that would go around it."""
        self._page, self._is_direct = page.hostname, is_direct
        self._verdicts: dict[str, asyncio.Task[bool]] = {}

    async def check(self, url: Url) -> None:
        if (host := url.hostname) == self._page:
            return
        if host not in self._verdicts:
            self._verdicts[host] = asyncio.create_task(self._judge(host))
        if not await asyncio.shield(self._verdicts[host]):
            raise Error(f"{host} is on the local network")

    async def _judge(self, host: str) -> bool:
        target = await self._addresses(host)
        # Most targets are open to any page, and then the page's name needs no look-up.
        if may_reach([], target) or may_reach(await self._addresses(self._page), target):
            return True
        log.warn(f"a page of {self._page} was refused {host}, which is on the local network")
        return False

    async def _addresses(self, host: str) -> list[Address]:
        if (evident := evident_addresses(host)) or not self._is_direct:
            return evident
        with suppress(OSError, UnicodeError):  # libcurl will fail on the same name.
            found = await in_thread(lambda: socket.getaddrinfo(host, None, type=socket.SOCK_STREAM))
            return [ip_address(entry[4][0]) for entry in found]
        return []
