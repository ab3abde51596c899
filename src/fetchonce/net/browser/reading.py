"""Reading a tab's page across its frames: what it is still doing, and its HTML."""

from __future__ import annotations

import math
import os
import re
from contextlib import suppress
from typing import TYPE_CHECKING

from fetchonce.net.browser.devtools import Message, Refused
from fetchonce.net.browser.settling import PATIENCE_SECONDS, Report
from fetchonce.net.browser.tab import script

if TYPE_CHECKING:
    from fetchonce.net.browser.tab import Tab


async def read_report(tab: Tab, selector: str, refresh_header: str) -> Report:
    top = await tab.call(tab.top_frame, "(css) => __fetchonce.reportWhenStill(css)", selector)
    frames = [top]
    for frame in tab.worlds.keys() - {tab.top_frame}:
        with suppress(Refused):  # It is being replaced, or it is sandboxed.
            frames.append(await tab.call(frame, "(css) => __fetchonce.report(css)", selector))
    try:
        timers = [float(frame["nextTimer"]) for frame in frames if frame["nextTimer"] is not None]
        if refresh := re.match(r"\s*(\d+)[\d.]*\s*[;,]\s*\S", top["refresh"] or refresh_header):
            timers.append(0.0 if float(refresh[1]) < PATIENCE_SECONDS else math.inf)
        return Report(
            is_parsing=bool(top["isParsing"]),
            is_still=bool(top["isStill"]),
            next_timer=min(timers, default=None),
            text_length=sum(int(frame["textLength"]) for frame in frames),
            has_match=any(frame["hasMatch"] for frame in frames),
            is_blank=all(frame["isBlank"] for frame in frames),
        )
    except (TypeError, ValueError, KeyError) as error:
        raise Refused("its scripts have broken the browser's own functions") from error


async def read_html(tab: Tab, url: str) -> str:
    tree = (await tab.session.ask("Page.getFrameTree"))["frameTree"]
    return await _frame_html(tab, tree, url, mark=os.urandom(8).hex())


async def _frame_html(tab: Tab, tree: Message, url: str, mark: str) -> str:
    frame = tree["frame"]["id"]
    owners, contents = [], []
    for child in tree.get("childFrames", ()):
        if "unreachableUrl" in child["frame"]:
            continue  # It shows the browser's own error page.
        with suppress(Refused):  # It went away meanwhile.
            content = await _frame_html(tab, child, url, mark)
            owners.append(await _owner(tab, child["frame"]["id"], frame))
            contents.append(content)
    is_top = frame == tab.top_frame
    html = await tab.call(frame, script("snapshot.js"), is_top, url, mark, nodes=owners)
    if not isinstance(html, str):
        raise Refused("its scripts have broken the browser's own functions")
    by_index = {str(index): content for index, content in enumerate(contents)}
    return re.sub(rf"<!--{mark}(\d+)-->", lambda found: by_index.get(found[1], ""), html)


async def _owner(tab: Tab, frame: str, parent: str) -> str:
    """The id of the element that holds a frame."""
    node = await tab.session.ask("DOM.getFrameOwner", frameId=frame)
    found = await tab.session.ask(
        "DOM.resolveNode",
        backendNodeId=node["backendNodeId"],
        executionContextId=tab.worlds.get(parent, 0),
    )
    return str(found["object"]["objectId"])
