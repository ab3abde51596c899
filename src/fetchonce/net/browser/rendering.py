"""Sending with `render`: libcurl fetches the page, and a tab of the pool runs it."""

from __future__ import annotations

import asyncio
from collections.abc import Hashable
from concurrent.futures import wait
from typing import TYPE_CHECKING

from fetchonce import log
from fetchonce.core.asked import CONDITIONS
from fetchonce.core.decoding import too_large
from fetchonce.core.errors import BodyTooLarge, NetworkError
from fetchonce.core.redirects import named_url_if_valid
from fetchonce.core.steps import Send
from fetchonce.core.units import FOREVER
from fetchonce.net.browser import documents
from fetchonce.net.browser.devtools import Crashed, Refused
from fetchonce.net.browser.installed import find_browser
from fetchonce.net.browser.pool import Pool, pool_for
from fetchonce.net.browser.relay import MAX_BYTES
from fetchonce.net.browser.visit import Visit
from fetchonce.net.loop_thread import run_in_background
from fetchonce.net.reach import Reach

if TYPE_CHECKING:
    from fetchonce.core.messages import Reply
    from fetchonce.core.options import Options

PAGE_SECONDS = 20.0
# A page is tried again when the browser dies under it, but once only if its own tab does.
_MAX_ATTEMPTS, _MAX_TAB_CRASHES = 10, 2
_SIGNAL_SECONDS = 0.25
_HOSTS_NAMED = 5
_ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"


def send(step: Send) -> Reply:
    rendering = run_in_background(_render(step))
    try:
        # A wait without an end can miss Ctrl-C, and on Windows it always does.
        while not wait([rendering], _SIGNAL_SECONDS).done:
            pass
        return rendering.result()
    finally:
        rendering.cancel()  # After Ctrl-C.


async def send_async(step: Send) -> Reply:
    # The pool outlives the caller's event loop.
    return await asyncio.wrap_future(run_in_background(_render(step)))


async def _render(step: Send) -> Reply:
    options, url = step.options, step.request.url
    pool = pool_for(find_browser(options.browser))
    step, reach = _as_browser(step, (await pool.chromium()).user_agent), Reach(url, options)
    reply = await reach.send_page(step)
    try:
        if documents.is_page(reply):
            reply = await _run_page(pool, step, reply, reach)
        if documents.is_redirect(reply) and (target := named_url_if_valid(url, reply.headers)):
            await reach.check(target)
    except (NetworkError, BodyTooLarge) as error:
        error.args = (f"{options.shown(url)}: {error}",)
        raise
    if hosts := ", ".join(sorted(reach.refused)[:_HOSTS_NAMED]):
        log.warn(f"a page of {url.hostname} was refused local addresses: {hosts}")
    return reply


def _as_browser(step: Send, user_agent: str) -> Send:
    """Without the cache's validators: the same source may show other data by now."""
    edits = {name: value for name, value in step.edits.items() if name not in CONDITIONS}
    own = step.request
    headers = [pair for pair in own.headers if pair[0].lower() not in edits]
    headers += [(name.title(), value) for name, value in edits.items() if value is not None]
    given = {name.lower() for name, _ in headers}
    defaults = [("User-Agent", user_agent), ("Accept", _ACCEPT)]
    headers += [pair for pair in defaults if pair[0].lower() not in given]
    return Send(own.with_headers(headers), {}, step.options, True)


async def _run_page(pool: Pool, step: Send, page: Reply, reach: Reach) -> Reply:
    if len(page.body or b"") > MAX_BYTES:
        raise too_large(MAX_BYTES)
    options, tab_crashes = step.options, 0
    owner = _owner(step), await reach.is_page_local()
    for _ in range(_MAX_ATTEMPTS):
        tab = None
        try:
            async with pool.tab(owner, step.request.url.host) as tab:
                return await Visit(tab, step, page, reach, _time_limit(options)).render()
        except Refused as refusal:
            raise _failure(f"the page could not be rendered: {refusal}") from None
        except Crashed:
            tab_crashes += tab is not None and await tab.chromium.is_alive()
            if tab_crashes == _MAX_TAB_CRASHES:
                break
    raise _failure("the page crashed the browser, or took too much memory")


def _owner(step: Send) -> Hashable:
    """Requests share tabs only if a server could not tell them apart."""
    options = step.options
    headers = frozenset(pair for pair in step.request.headers if pair[0].lower() != "referer")
    return headers, options.proxy, options.verify, options.cert, options.adblock


def _time_limit(options: Options) -> float:
    is_set = options.is_given("timeout") and options.timeout[1] != FOREVER
    return options.timeout[1] if is_set else PAGE_SECONDS


def _failure(message: str) -> NetworkError:
    error = NetworkError(message)
    error.transient = False
    return error
