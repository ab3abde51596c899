"""The crawler behind a call: its storage, its clocks, and what becomes of its request.

Crawlee tells an HTTP client nothing about the crawler that uses it, so that is read off the
stack. Without one, as when the client is called directly, there is nothing here to do.
"""

from __future__ import annotations

import asyncio
import inspect
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from crawlee import RequestState
from crawlee.crawlers import BasicCrawler

if TYPE_CHECKING:
    from crawlee import Request

    from fetchonce.client.gateway import Gateway
    from fetchonce.core.response import Response
    from fetchonce.integrations.crawlee.chores import Chores

_MAX_FRAMES = 12
_LONG_AGO = datetime.min.replace(tzinfo=UTC)

current_attempt: ContextVar[Attempt | None] = ContextVar("attempt", default=None)
"""Crawlee runs each attempt in a task of its own, from which the handler inherits this."""


def calling_crawler() -> tuple[BasicCrawler[Any, Any] | None, Request | None]:
    """The crawler that is calling, with the request that it is navigating to if it is."""
    frame = inspect.currentframe()
    for _ in range(_MAX_FRAMES):
        if frame is None:
            break
        if frame.f_globals.get("__name__", "").startswith("crawlee.crawlers."):
            names = frame.f_locals
            if isinstance(crawler := names.get("self"), BasicCrawler):
                is_navigating = frame.f_code.co_name.startswith("_make_http")
                return crawler, names["context"].request if is_navigating else None
        frame = frame.f_back
    return None, None


def retries_of(request: Request) -> int:
    return request.retry_count + (request.session_rotation_count or 0)


class Attempt:
    """One try at a request: its page, and whatever its handler fetches."""

    def __init__(self, crawler: Any, request: Request, chores: Chores) -> None:
        self.retries = retries_of(request)
        self._entries: list[tuple[Gateway, bytes, bool]] = []
        self._request = request
        self._chores = chores
        self._clock = getattr(crawler, "_shared_navigation_timeouts", {}).get(id(request))
        self._is_paused = False
        find_throttle = getattr(crawler._request_manager, "_get_domain_state", None)
        self._throttle = find_throttle(request.url) if find_throttle else None
        self._delayed_until = self._throttle.crawl_delay_until if self._throttle else None
        current_attempt.set(self)
        if task := asyncio.current_task():
            task.add_done_callback(self._forget_if_failed)

    def note(self, response: Response, gateway: Gateway) -> None:
        """Remember the entries behind a response that this attempt was given."""
        is_gone = response.status_code in (404, 410)
        hops = (*response.history, response)
        self._entries += [(gateway, hop.key, is_gone) for hop in hops if hop.key is not None]

    def _forget_if_failed(self, _: object) -> None:
        """Any of its pages may be the block page, which must not come back on the next run."""
        is_retried = retries_of(self._request) > self.retries
        if is_retried or self._request.state == RequestState.ERROR:
            for gateway, key, is_gone in self._entries:
                if is_retried or not is_gone:
                    self._chores.start(self._chores.in_thread(gateway.delete, key))

    def skip_crawl_delay(self) -> None:
        """Take back the delay that `ThrottlingRequestManager` began for this request."""
        if self._throttle and self._throttle.crawl_delay_until == self._delayed_until:
            self._throttle.crawl_delay_until = _LONG_AGO

    async def pause_timeout(self) -> None:
        """Waiting for a turn at the host is no part of `navigation_timeout`."""
        if self._clock is not None and not self._is_paused:
            await self._clock.__aexit__(None, None, None)
            self._is_paused = True

    async def resume_timeout(self) -> None:
        if self._clock is not None and self._is_paused:
            self._is_paused = False
            await self._clock.__aenter__()
