"""Many small sites on one port: `python -m benchmarks.small_sites PORT`.

The host `site7.localhost` has five pages of its own words. `slow7.localhost` takes 3 s for each,
`silent7.localhost` never answers, and `broken7.localhost` hangs up.
"""

import asyncio
import random
import sys

from aiohttp import web

PAGES = 5
_choose = random.Random(0)
VOCABULARY = ["".join(_choose.choices("abcdefghiklmnoprstu", k=7)) for _ in range(50_000)]


async def answer(request):
    if request.host.startswith("broken"):
        request.transport.abort()
    if request.host.startswith(("slow", "silent")):
        await asyncio.sleep(3 if request.host.startswith("slow") else 3600)
    if request.path.endswith((".txt", ".xml")):
        return web.Response(status=404)
    text = " ".join(random.Random(str(request.url)).choices(VOCABULARY, k=300))
    links = "".join(f'<a href="/{number}"></a>' for number in range(1, PAGES))
    return web.Response(text=f"<p>{text}</p>{links}", content_type="text/html")


if __name__ == "__main__":
    app = web.Application()
    app.router.add_get("/{path:.*}", answer)
    details = {"backlog": 2048, "shutdown_timeout": 0.1, "handler_cancellation": True}
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=None, **details)
