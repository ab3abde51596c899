"""A tab with cookies and storage of its own, which are wiped between pages."""

from __future__ import annotations

import asyncio
from collections.abc import Hashable
from functools import cache
from importlib.resources import files
from typing import Any

from fetchonce.core.urls import Url
from fetchonce.net.browser.chromium import NO_PROXY, Chromium
from fetchonce.net.browser.devtools import CRASHED, Listener, Message, Refused, Session
from fetchonce.net.browser.documents import with_fragment
from fetchonce.net.browser.tunnel import Tunnel

_STORAGE = "local_storage,indexeddb,cache_storage,file_systems"
VIEWPORT = {"width": 1366, "height": 2000, "deviceScaleFactor": 1, "mobile": False}
_WINDOW_PIXELS = 100
"""Pages see the viewport, but only the window is drawn."""


@cache
def script(name: str) -> str:
    return files("fetchonce.net.browser").joinpath(name).read_text("utf-8")


class Tab:
    def __init__(
        self,
        chromium: Chromium,
        owner: Hashable,
        context: str,
        frame: str,
        session: Session,
        tunnel: Tunnel,
    ) -> None:
        self.chromium, self.session, self.tunnel = chromium, session, tunnel
        self.owner = owner
        """Whose pages it may show. A tab's memory holds scripts that were fetched for them."""
        self.top_frame = frame
        self.worlds: dict[str, int] = {}
        """The id of the scripts' execution context, by frame."""
        self.listener: Listener | None = None
        self.host = ""
        self.pages = 0
        self.is_reusable = True
        self.is_at_rest = False
        """Whether its page was left still, with no request under way."""
        self._context = context
        self._origins: set[str] = set()
        self._has_loaded = asyncio.Event()
        session.listener = self._on_event

    @classmethod
    async def open(cls, chromium: Chromium, owner: Hashable) -> Tab:
        tunnel = await Tunnel.open()
        try:
            return await cls._open(chromium, owner, tunnel)
        except BaseException:
            tunnel.close()
            raise

    @classmethod
    async def _open(cls, chromium: Chromium, owner: Hashable, tunnel: Tunnel) -> Tab:
        root = chromium.connection.root
        # Chromium takes the `socks` entry, of whatever kind, for WebSockets.
        proxies = f"http={NO_PROXY};https={NO_PROXY};socks=http://{tunnel.address}"
        made = await root.ask(
            "Target.createBrowserContext", proxyServer=proxies, proxyBypassList="<-loopback>"
        )
        context = made["browserContextId"]
        root.tell("Browser.setDownloadBehavior", behavior="deny", browserContextId=context)
        made = await root.ask(
            "Target.createTarget",
            url="about:blank",
            browserContextId=context,
            newWindow=True,
            width=_WINDOW_PIXELS,
            height=_WINDOW_PIXELS,
        )
        attached = await root.ask("Target.attachToTarget", targetId=made["targetId"], flatten=True)
        session = chromium.connection.session(attached["sessionId"])
        tab = cls(chromium, owner, context, made["targetId"], session, tunnel)
        for domain in ("Inspector", "Page", "Runtime", "Fetch"):
            session.tell(f"{domain}.enable")
        session.tell("Emulation.setDeviceMetricsOverride", dontSetVisibleSize=True, **VIEWPORT)
        session.tell("Network.enable", maxTotalBufferSize=1, maxResourceBufferSize=1)
        await session.ask("Page.addScriptToEvaluateOnNewDocument", source=script("watch.js"))
        return tab

    def _on_event(self, event: str, details: Message) -> None:
        if event == "Runtime.executionContextCreated":
            world = details["context"]
            if world["auxData"]["isDefault"]:
                self.worlds[world["auxData"]["frameId"]] = world["id"]
                self._origins.add(world["origin"])
        elif event == "Runtime.executionContextDestroyed":
            gone = details["executionContextId"]
            self.worlds = {frame: world for frame, world in self.worlds.items() if world != gone}
        elif event == "Runtime.executionContextsCleared":
            self.worlds = {}
        elif event == "Page.javascriptDialogOpening":
            self.session.tell("Page.handleJavaScriptDialog", accept=True)
        elif event == "Inspector.detached":
            self.chromium.connection.end_session(self.session)
        elif event in ("Page.loadEventFired", CRASHED):
            self._has_loaded.set()
        if self.listener is not None:
            self.listener(event, details)
        elif event == "Fetch.requestPaused":
            self.refuse(details["requestId"])

    def refuse(self, request: str, reason: str = "Aborted") -> None:
        self.session.tell("Fetch.failRequest", requestId=request, errorReason=reason)

    async def call(self, frame: str, function: str, *values: object, nodes: Any = ()) -> Any:
        """Run a function in a frame. `nodes` are ids of the frame's objects, passed last."""
        if frame not in self.worlds:
            raise Refused("the frame has no document")
        outcome = await self.session.ask(
            "Runtime.callFunctionOn",
            functionDeclaration=function,
            executionContextId=self.worlds[frame],
            arguments=[{"value": value} for value in values] + [{"objectId": n} for n in nodes],
            returnByValue=True,
            awaitPromise=True,
        )
        if "exceptionDetails" in outcome:
            raise Refused(str(outcome["result"].get("description", "")).partition("\n")[0][:200])
        return outcome["result"].get("value")

    async def go_to(self, url: Url) -> str | None:
        """Gives the browser's error, if there is one."""
        if url.fragment:  # From the same address, the page before would only be scrolled.
            await self._go_blank()
        return (await self.session.ask("Page.navigate", url=with_fragment(url))).get("errorText")

    async def _go_blank(self) -> None:
        self._has_loaded.clear()
        await self.session.ask("Page.navigate", url="about:blank")
        await self._has_loaded.wait()

    async def wipe(self) -> None:
        """End the page, and then remove all that it has left behind."""
        has_stopped = await self.call(self.top_frame, "() => __fetchonce.end()")
        # Leaving costs a fifth of a page's time, so it is saved for pages that may go on.
        if not (has_stopped and self.is_at_rest) or len(self.worlds) > 1:
            await self._go_blank()
        for origin in self._origins:
            if origin.startswith("http"):
                self.session.tell(
                    "Storage.clearDataForOrigin", origin=origin, storageTypes=_STORAGE
                )
        self._origins.clear()
        await self.session.ask("Network.clearBrowserCookies")

    def close(self) -> None:
        self.tunnel.close()
        connection = self.chromium.connection
        connection.root.tell("Target.disposeBrowserContext", browserContextId=self._context)
        connection.end_session(self.session)
