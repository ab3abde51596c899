"""What a robots.txt says to this crawler."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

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
        self.sitemaps = list(self._rules.sitemaps)
        delay = self._rules.crawl_delay(self._agent) or 0.0
        self.delay = min(delay, DAY) if math.isfinite(delay) else 0.0

    def allows(self, url: Url) -> bool:
        return self._rules.can_fetch(url.href, self._agent)
