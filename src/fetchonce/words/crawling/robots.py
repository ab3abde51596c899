"""What a robots.txt says to this crawler."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from xxhash import xxh3_64_hexdigest

from fetchonce.core.options import Gate
from fetchonce.core.units import DAY

if TYPE_CHECKING:
    from fetchonce.core.urls import Url

_MAX_BYTES = 512 * 2**10
"""RFC 9309 §2.5 asks for at least 500 KiB."""


class Robots:
    def __init__(self, body: bytes, user_agent: str | None) -> None:
        from protego import Protego

        self._agent = user_agent or "fetchonce"
        self._rules = Protego.parse(body[:_MAX_BYTES].decode("utf-8-sig", errors="replace"))
        self._name = xxh3_64_hexdigest(self._agent.encode() + body) if body else None
        self.sitemaps = list(self._rules.sitemaps)
        delay = self._rules.crawl_delay(self._agent) or 0.0
        self.delay = min(delay, DAY) if math.isfinite(delay) else 0.0

    def allows(self, url: Url) -> bool:
        return self._rules.can_fetch(url.href, self._agent)

    def gate(self, origin: str) -> Gate | None:
        """For the browser. Without rules there is none, so the page is that of any other call."""
        if self._name is None:
            return None
        return Gate(self._name, lambda url: url.origin != origin or self.allows(url))
