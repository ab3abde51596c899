"""One page in one tab, from its source to its settled DOM."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from fetchonce.core.errors import Error, InvalidURL, NetworkError, Timeout, UsageError
from fetchonce.core.headers import Headers
from fetchonce.core.messages import Reply
from fetchonce.core.redirects import named_url
from fetchonce.core.sending import RETRIED_STATUSES
from fetchonce.core.urls import Url
from fetchonce.net.browser import cookies, documents
from fetchonce.net.browser.devtools import CRASHED, Crashed, Message, Refused
from fetchonce.net.browser.reading import read_html, read_report
from fetchonce.net.browser.relay import Relay, as_fulfilment
from fetchonce.net.browser.settling import Activity, Report

if TYPE_CHECKING:
    from fetchonce.core.steps import Send
    from fetchonce.net.browser.blocklist import Blocklist
    from fetchonce.net.browser.tab import Tab

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 0.25
_READ_SECONDS = 5.0
_MAX_RELOADS = 5
# Apps take a style sheet that fails for a fatal error, so they get an empty one.
_NO_STYLES = Reply(
    200,
    Headers.of(
        [
            ("Content-Type", "text/css"),
            ("Cache-Control", "max-age=86400"),
            ("Access-Control-Allow-Origin", "*"),
        ]
    ),
    b"",
)


class Visit:
    def __init__(
        self, tab: Tab, step: Send, page: Reply, blocklist: Blocklist, seconds: float
    ) -> None:
        self._tab, self._step, self._page = tab, step, page
        self._blocklist, self._seconds = blocklist, seconds
        self._now = asyncio.get_running_loop().time
        self._relay = Relay(step)
        self._activity = Activity(self._now(), seconds / 2)
        self._stirred = asyncio.Event()
        self._requests: set[asyncio.Task[None]] = set()
        self._loads = 0
        self._is_committed = False
        self._report: Report | None = None
        self._outcome: Reply | Error | None = None
        """Set if the page leads to something else."""
        self._is_incomplete = False
        # An error page will not have the element, and its status says more than a timeout.
        is_awaited = isinstance(step.options.render, str) and page.status < 400
        self._selector = str(step.options.render) if is_awaited else ""

    async def render(self) -> Reply:
        tab = self._tab
        tab.listener = self._on_event
        try:
            try:
                async with asyncio.timeout(self._seconds):
                    await self._open()
                    await self._settle()
            except TimeoutError:
                self._interrupt()
            if isinstance(self._outcome, Error):
                raise self._outcome
            return self._outcome or await self._read()
        finally:
            tab.listener = None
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
        fragment = f"#{request.url.fragment}" if request.url.fragment else ""
        opened = await session.ask("Page.navigate", url=request.url.href + fragment)
        if "errorText" in opened and self._outcome is None:
            raise Refused(opened["errorText"])

    async def _check_selector(self) -> None:
        tab = self._tab
        is_valid = "(css) => { try { return !!document.querySelectorAll(css) } catch {} }"
        if not await tab.call(tab.top_frame, is_valid, self._selector):
            raise UsageError(f"render cannot be {self._selector!r}: give a valid CSS selector")

    async def _settle(self) -> None:
        while self._outcome is None:
            self._stirred.clear()
            pause: float | None = _LONGEST_PAUSE
            if not self._tab.session.is_alive:
                raise Crashed
            if self._is_committed:
                with suppress(Refused):  # The document is being replaced.
                    refresh = self._page.headers.get("refresh") or ""
                    self._report = await read_report(self._tab, self._selector, refresh)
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
        self._tab.is_reusable = False
        self._tab.session.tell("Emulation.setScriptExecutionDisabled", value=True)
        self._tab.session.tell("Runtime.terminateExecution")
        if self._outcome is not None:
            return
        if self._selector and not (self._report and self._report.has_match):
            raise Timeout(f"no element matched {self._selector!r} within {self._seconds:g} s")
        if not self._is_committed:
            raise Timeout(f"the browser did not open the page within {self._seconds:g} s")
        self._is_incomplete |= self._report is None or self._report.is_parsing

    async def _read(self) -> Reply:
        try:
            async with asyncio.timeout(_READ_SECONDS):
                html = await read_html(self._tab, self._step.request.url.href)
        except TimeoutError:
            raise Timeout(f"the page's scripts did not stop within {self._seconds:g} s") from None
        reply = documents.rendered(self._page, html, self._step.options.max_body)
        reply.is_incomplete = self._is_incomplete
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
            self._is_committed = self._loads > 0
        if event in ("Page.loadEventFired", CRASHED):
            self._stirred.set()

    async def _answer(self, paused: Message) -> None:
        asked, kind = paused["request"], paused["resourceType"]
        if kind == "Other" and asked["headers"].get("Accept", "").startswith("image/"):
            kind = "Image"  # The tab's icon.
        request, reply = paused.get("networkId") or paused["requestId"], None
        self._activity.began(request, asked["url"], self._now())
        with suppress(InvalidURL, Crashed, Refused):
            url = Url(asked["url"] + asked.get("urlFragment", ""))
            if kind == "Document" and paused["frameId"] == self._tab.top_frame:
                reply = await self._navigate(url, asked)
            elif kind == "Stylesheet":
                reply = _NO_STYLES
            elif not self._blocklist.blocks(url, kind, self._step.request.url):
                reply = await self._load_part(url, asked)
        self._activity.answered(request, self._now())
        if reply is None:
            is_top = kind == "Document" and paused["frameId"] == self._tab.top_frame
            self._tab.refuse(paused["requestId"], "Aborted" if is_top else "BlockedByClient")
            return
        try:
            fulfilment = as_fulfilment(reply)
            await self._tab.session.ask(
                "Fetch.fulfillRequest", requestId=paused["requestId"], **fulfilment
            )
        except (Refused, Crashed):
            self._tab.refuse(paused["requestId"], "Failed")

    async def _load_part(self, url: Url, asked: Message) -> Reply | None:
        """If the site itself fails for the moment, the page may lack something."""
        try:
            reply = await self._relay.send(url, asked)
        except Error as error:
            is_passing = isinstance(error, NetworkError) and error.transient
            self._is_incomplete |= is_passing and self._relay.is_own(url)
            return None
        self._is_incomplete |= reply.status in RETRIED_STATUSES and self._relay.is_own(url)
        return reply

    async def _navigate(self, url: Url, asked: Message) -> Reply | None:
        """The next document for the tab, or None if the one that it has is to stay."""
        self._loads += 1
        if self._loads == 1:
            return documents.for_browser(self._page)
        own = self._step.request
        try:
            if asked["method"] == "GET" and url.href != own.url.href:
                target = url.href + asked.get("urlFragment", "")
                await self._leave(documents.moved(self._page, target), url)
            elif self._loads <= _MAX_RELOADS and self._relay.is_own(url):
                # A reload, or a form that submits itself, depends on what the tab holds.
                reply = await self._relay.send(url, asked)
                if documents.is_page(reply):
                    self._page, self._is_committed = reply, False
                    return documents.for_browser(reply)
                if documents.is_redirect(reply) and (onward := named_url(url, reply.headers)):
                    reply = documents.moved(reply, onward.href)
                await self._leave(reply, url)
        except Error as error:
            self._outcome = error
        self._stirred.set()
        return None

    async def _leave(self, reply: Reply, url: Url) -> None:
        """The next hop is a request of its own, and needs the cookies that scripts have set."""
        lines = await cookies.newly_set(self._tab.session, self._step.request, url.href)
        reply.headers = reply.headers.plus(lines)
        self._outcome = reply
