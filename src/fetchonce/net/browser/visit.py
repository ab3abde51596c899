"""One page in one tab, from its source to its settled DOM."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from fetchonce.core.errors import Error, Timeout, UsageError
from fetchonce.core.messages import Reply
from fetchonce.net.browser import cookies, documents
from fetchonce.net.browser.devtools import CRASHED, Crashed, Message, Refused
from fetchonce.net.browser.reading import read_html, read_report
from fetchonce.net.browser.settling import PATIENCE_SECONDS, Activity, Report
from fetchonce.net.browser.traffic import Traffic

if TYPE_CHECKING:
    from fetchonce.core.steps import Send
    from fetchonce.net.browser.tab import Tab
    from fetchonce.net.reach import Reach

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 0.25
_READ_SECONDS = 5.0
"""Past the time limit, for taking the page as it is."""


class Visit:
    def __init__(self, tab: Tab, step: Send, page: Reply, reach: Reach, seconds: float) -> None:
        self._tab, self._step, self._reach, self._seconds = tab, step, reach, seconds
        self._now = asyncio.get_running_loop().time
        self._traffic = Traffic(tab, step, page, reach)
        self._activity = Activity(self._now(), seconds / 2)
        self._stirred = asyncio.Event()
        self._requests: set[asyncio.Task[None]] = set()
        self._documents_shown = 0
        self._report: Report | None = None
        self._heard_at = self._now()
        """When the page last reported, or was sent something."""
        self._is_stuck = False
        # An error page will not have the element, and its status says more than a timeout.
        is_awaited = isinstance(step.options.render, str) and page.status < 400
        self._selector = str(step.options.render) if is_awaited else ""

    @property
    def _is_shown(self) -> bool:
        return 0 < self._traffic.loads == self._documents_shown

    async def render(self) -> Reply:
        tab = self._tab
        tab.listener = self._on_event
        tab.tunnel.serve(self._reach)
        deadline = self._now() + self._seconds
        try:
            try:
                async with asyncio.timeout_at(deadline):
                    await self._open()
                    await self._settle()
            except TimeoutError:
                self._interrupt()
            if isinstance(self._traffic.outcome, Error):
                raise self._traffic.outcome
            return self._traffic.outcome or await self._read(deadline + _READ_SECONDS)
        finally:
            tab.listener = None
            tab.tunnel.serve(None)
            tab.is_at_rest = bool(self._report and self._report.is_still and self._activity.is_idle)
            for request in self._requests:
                request.cancel()

    async def _open(self) -> None:
        request, session = self._step.request, self._tab.session
        if self._selector:
            await self._check_selector()
        headers = {name.lower(): value for name, value in request.headers}
        agent = headers.get("user-agent", self._tab.chromium.user_agent)
        languages = headers.get("accept-language", "en-US,en")
        languages = ",".join(part.partition(";")[0].strip() for part in languages.split(","))
        session.tell("Emulation.setUserAgentOverride", userAgent=agent, acceptLanguage=languages)
        session.tell("Network.setCacheDisabled", cacheDisabled=self._step.options.refresh)
        await cookies.hand_in(session, request)
        if (error := await self._tab.go_to(request.url)) and self._traffic.outcome is None:
            raise Refused(error)

    async def _check_selector(self) -> None:
        tab = self._tab
        is_valid = "(css) => { try { return !!document.querySelectorAll(css) } catch {} }"
        if not await tab.call(tab.top_frame, is_valid, self._selector):
            raise UsageError(f"render cannot be {self._selector!r}: give a valid CSS selector")

    async def _settle(self) -> None:
        while self._traffic.outcome is None:
            self._stirred.clear()
            pause: float | None = _LONGEST_PAUSE
            if not self._tab.session.is_alive:
                raise Crashed
            if self._is_shown:
                with suppress(Refused):  # The document is being replaced.
                    refresh = self._traffic.page.headers.get("refresh") or ""
                    self._report = await read_report(self._tab, self._selector, refresh)
                    self._heard_at = self._now()
                    pause = self._activity.pause(self._report, self._now())
            if pause is None:
                if not self._stirred.is_set():
                    return
                continue
            with suppress(TimeoutError):
                async with asyncio.timeout(min(max(pause, _SHORTEST_PAUSE), _LONGEST_PAUSE)):
                    await self._stirred.wait()

    def _interrupt(self) -> None:
        """Time is up, so stop a script that never ends, and take the page as it is."""
        self._is_stuck = not self._requests and self._now() > self._heard_at + PATIENCE_SECONDS
        self._tab.is_reusable = False
        self._tab.session.tell("Emulation.setScriptExecutionDisabled", value=True)
        self._tab.session.tell("Runtime.terminateExecution")
        if self._traffic.outcome is not None:
            return
        if self._selector and not (self._report and self._report.has_match):
            raise Timeout(f"no element matched {self._selector!r} within {self._seconds:g} s")
        if not self._is_shown:
            raise Timeout(f"the browser did not open the page within {self._seconds:g} s")

    async def _read(self, deadline: float) -> Reply:
        try:
            async with asyncio.timeout_at(deadline):
                html = await read_html(self._tab, self._step.request.url.href)
        except TimeoutError:
            raise Timeout(f"the page's scripts did not stop within {self._seconds:g} s") from None
        reply = documents.rendered(self._traffic.page, html, self._step.options.max_body)
        is_parsed = self._report is not None and not self._report.is_parsing
        # A page that is stuck in its own script would get no further the next time.
        reply.is_incomplete = self._traffic.has_failures or not (is_parsed or self._is_stuck)
        return reply

    def _on_event(self, event: str, details: Message) -> None:
        if event == "Fetch.requestPaused":
            task = asyncio.create_task(self._answer(details))
            self._requests.add(task)
            task.add_done_callback(self._requests.discard)
        elif event == "Network.requestWillBeSent":
            if details["request"]["url"].startswith("http") and details.get("type") != "Image":
                self._activity.began(details["requestId"], details["request"]["url"], self._now())
        elif event in ("Network.loadingFinished", "Network.loadingFailed"):
            self._activity.ended(details["requestId"], self._now())
        elif event == "Page.frameNavigated" and details["frame"]["id"] == self._tab.top_frame:
            self._documents_shown = self._traffic.loads
        elif event == "Page.loadEventFired":
            self._activity.loaded(self._now())
            self._stirred.set()
        elif event == CRASHED:
            self._stirred.set()

    async def _answer(self, paused: Message) -> None:
        # The requests of a worker are seen only here.
        request = paused.get("networkId") or paused["requestId"]
        self._activity.began(request, paused["request"]["url"], self._now())
        await self._traffic.answer(paused)
        self._heard_at = self._now()
        self._activity.answered(request, self._now())
        if self._traffic.outcome is not None:
            self._stirred.set()
