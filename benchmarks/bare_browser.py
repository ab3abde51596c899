"""The browser under `render=True`, and no more: `python -m benchmarks.bare_browser URL`.

With fetchonce's flags and number of tabs, it opens the pages that the start page links to, without
images or styles, waits for `load` and takes their HTML. It does not watch for late text, keep
pages apart, store anything or break words.
"""

import asyncio
import re
import sys
from urllib.parse import urljoin

from fetchonce.net.browser.chromium import NO_PROXY, Chromium
from fetchonce.net.browser.installed import find_browser
from fetchonce.net.browser.pool import MAX_TABS
from fetchonce.net.browser.tab import VIEWPORT

(START,) = sys.argv[1:]


async def open_tab(connection, context):
    root = connection.root
    window = {"newWindow": True, "width": 100, "height": 100}  # Little to paint.
    made = await root.ask(
        "Target.createTarget", url="about:blank", browserContextId=context, **window
    )
    attached = await root.ask("Target.attachToTarget", targetId=made["targetId"], flatten=True)
    tab = connection.session(attached["sessionId"])
    tab.tell("Emulation.setDeviceMetricsOverride", dontSetVisibleSize=True, **VIEWPORT)
    tab.tell("Page.enable")
    tab.tell("Network.enable")
    await tab.ask("Network.setBlockedURLs", urls=["*.css", "*.css?*"])
    return tab


async def html_of(tab, url):
    loaded = asyncio.Event()
    tab.listener = lambda event, _: event == "Page.loadEventFired" and loaded.set()
    await tab.ask("Page.navigate", url=url)
    await loaded.wait()
    found = await tab.ask("Runtime.evaluate", expression="document.documentElement.outerHTML")
    return found["result"]["value"]


async def main():
    chromium = await Chromium.start(find_browser())
    connection = chromium.connection
    made = await connection.root.ask(
        "Target.createBrowserContext", proxyServer=NO_PROXY, proxyBypassList="<-loopback>;127.0.0.1"
    )
    tabs = await asyncio.gather(
        *(open_tab(connection, made["browserContextId"]) for _ in range(MAX_TABS))
    )
    links = iter(re.findall(r'href="(.*?)"', await html_of(tabs[0], START)))

    async def work(tab):
        return [len(await html_of(tab, urljoin(START, link))) for link in links]

    for sizes in await asyncio.gather(*map(work, tabs)):
        print(*sizes)
    await chromium.close()


asyncio.run(main())
