"""Answering what a page asks for: its parts, and the places that it wants to go."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from fetchonce.core.errors import Error, InvalidURL, NetworkError
from fetchonce.core.headers import Headers
from fetchonce.core.messages import Reply
from fetchonce.core.redirects import named_url
from fetchonce.core.sending import RETRIED_STATUSES
from fetchonce.core.urls import Url
from fetchonce.net.browser import cookies, documents
from fetchonce.net.browser.blocklist import load_blocklist
from fetchonce.net.browser.devtools import Crashed, Message, Refused
from fetchonce.net.browser.relay import Relay, as_fulfilment

if TYPE_CHECKING:
    from fetchonce.core.steps import Send
    from fetchonce.net.browser.tab import Tab
    from fetchonce.net.reach import Reach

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


class Traffic:
    def __init__(self, tab: Tab, step: Send, page: Reply, reach: Reach) -> None:
        self.page = page
        """The source of the document in the tab."""
        self.loads = 0
        """How many documents the tab has been given."""
        self.outcome: Reply | Error | None = None
        """Set if the page leads to something else."""
        self.has_failures = False
        """Whether the page's own origin failed in a way that may pass."""
        self._tab, self._request = tab, step.request
        self._relay = Relay(step, reach)
        self._blocklist = load_blocklist(step.options.adblock)
        self._gate = step.options.gate

    async def answer(self, paused: Message) -> None:
        """`paused` is a `Fetch.requestPaused` event."""
        asked, kind, request = paused["request"], paused["resourceType"], paused["requestId"]
        is_navigation = kind == "Document" and paused["frameId"] == self._tab.top_frame
        with suppress(InvalidURL, Crashed, Refused):
            url = Url(asked["url"] + asked.get("urlFragment", ""))
            reply = await (
                self._navigate(url, asked) if is_navigation else self._load(url, kind, asked)
            )
            if reply is not None:
                fulfilment = as_fulfilment(reply)
                await self._tab.session.ask("Fetch.fulfillRequest", requestId=request, **fulfilment)
                return
        # For any other reason, the browser would put its error page in the place of this one.
        self._tab.refuse(request, "Aborted" if is_navigation else "BlockedByClient")

    async def _load(self, url: Url, kind: str, asked: Message) -> Reply | None:
        if kind == "Stylesheet":
            return _NO_STYLES
        if kind == "Document" and not self._may_open(url):
            return None
        headers = asked["headers"]
        is_icon = kind == "Other" and headers.get("Accept", "").startswith("image/")
        is_prefetch = "prefetch" in headers.get("Sec-Purpose", "")
        if is_icon or is_prefetch or self._blocklist.blocks(url, kind, self._request.url):
            return None
        try:
            reply = await self._relay.send(url, asked)
        except Error as error:
            may_pass = isinstance(error, NetworkError) and error.transient
            self.has_failures |= may_pass and self._relay.is_own(url)
            return None
        self.has_failures |= reply.status in RETRIED_STATUSES and self._relay.is_own(url)
        return reply

    async def _navigate(self, url: Url, asked: Message) -> Reply | None:
        """The next document for the tab, or None if the one that it has is to stay."""
        if not self.loads:
            return self._show(self.page)
        if asked["method"] == "GET" and url.href != self._request.url.href:
            with suppress(Error):  # The next hop will meet it again, and report it.
                head = await self._relay.peek(url, asked) if self._may_open(url) else None
                if head and documents.leaves_page_open(head):
                    return None
            await self._leave(documents.moved(self.page, url), url)
        elif self.loads <= _MAX_RELOADS and self._relay.is_own(url):
            # A reload, or a form that submits itself, depends on what the tab holds.
            try:
                return await self._replace(url, await self._relay.send(url, asked))
            except Error as error:
                self.outcome = error
        return None

    def _may_open(self, url: Url) -> bool:
        return self._gate is None or self._gate.allows(url)

    async def _replace(self, url: Url, reply: Reply) -> Reply | None:
        if documents.is_page(reply):
            return self._show(reply)
        if documents.is_redirect(reply) and (onward := named_url(url, reply.headers)):
            await self._leave(documents.moved(reply, onward), onward)
        elif not documents.leaves_page_open(reply):
            self.outcome = reply
        return None

    def _show(self, page: Reply) -> Reply:
        self.page, self.loads = page, self.loads + 1
        return documents.for_browser(page)

    async def _leave(self, redirect: Reply, url: Url) -> None:
        """The next hop is a request of its own, and needs the cookies that scripts have set."""
        lines = await cookies.newly_set(self._tab.session, self._request, url.href)
        redirect.headers = redirect.headers.plus(lines)
        self.outcome = redirect
