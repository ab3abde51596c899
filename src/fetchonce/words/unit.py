"""The unit of work: one site's crawl, on this machine or on a cluster's worker."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from fetchonce.client.settings import Settings
from fetchonce.core.errors import UsageError
from fetchonce.net.loop_thread import run_in_background
from fetchonce.words.crawling.site import SiteCrawl
from fetchonce.words.outcomes import UNREACHABLE, nothing_read
from fetchonce.words.reading import pool
from fetchonce.words.rules import Rules

if TYPE_CHECKING:
    from fetchonce.client.gateway import Gateway
    from fetchonce.client.work import Json, Workplace
    from fetchonce.core.store import Store

DEFAULTS = {"ttl": "7d", "timeout": 20, "max_body": "16MiB"}
"""Where a crawl's differ from those of `fetch`."""
_WATCH_SECONDS = 0.2
_gateways: WeakValueDictionary[Store, Gateway] = WeakValueDictionary()
"""One for all sites under way, so that a failing cache gives one warning."""
_as_rules = lru_cache(maxsize=8)(str.encode)
"""An AdBlock list is megabytes long, so all sites share one copy."""


def run_unit(
    shared: Json, unit: Json, workplace: Workplace, on_page: Callable[[], object] = lambda: None
) -> Json:
    """See `UnitFunction`. `shared` has the `rules`, the core's `options` and `adblock` lists."""
    pool.check_libraries()
    pool.warm_up()
    given = shared["options"] | {"cache": workplace.store}
    if given.get("proxy"):
        given["proxy"] = _filled(given["proxy"], workplace.environment)
    given["adblock"] = list(map(_as_rules, shared["adblock"]))
    options, own = Settings(given, DEFAULTS).for_call()
    gateway = _gateways.setdefault(workplace.store, own)

    async def crawl() -> Json:
        site = SiteCrawl(unit, Rules(**shared["rules"]), options, gateway, on_page)
        crawling = asyncio.create_task(site.run())
        while not (await asyncio.wait([crawling], timeout=_WATCH_SECONDS))[0]:
            if workplace.is_withdrawn():
                crawling.cancel()
                await asyncio.wait([crawling])
                return nothing_read(UNREACHABLE, "the crawl was withdrawn")
        return crawling.result()

    return run_in_background(crawl()).result()


def _filled(text: str, environment: Mapping[str, str]) -> str:
    def value(found: re.Match[str]) -> str:
        if found[1] not in environment:
            raise UsageError(
                f"the proxy names {found[0]}, which is not set; "
                f"on a cluster, start the workers with --env {found[1]}"
            )
        return environment[found[1]]

    return re.sub(r"\$\{(\w+)\}", value, text)
