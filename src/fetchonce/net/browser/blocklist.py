"""What a page may not load: whatever adds no text, analytics, and what AdBlock lists name."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING

from fetchonce.core.jar import parent_domains
from fetchonce.extras import needs_extra

if TYPE_CHECKING:
    from adblock import Engine

    from fetchonce.core.urls import Url

# The kinds of request that may add text, as DevTools and as AdBlock lists name them.
_USEFUL_KINDS = {
    "Document": "sub_frame",
    "Script": "script",
    **dict.fromkeys(("XHR", "Fetch", "EventSource", "Preflight"), "xhr"),
    "Other": "other",
}
_ANALYTICS = frozenset(
    {
        *("google-analytics.com", "analytics.google.com", "googletagmanager.com"),
        *("googletagservices.com", "googlesyndication.com", "googleadservices.com"),
        *("doubleclick.net", "connect.facebook.net", "mc.yandex.ru", "mc.yandex.com"),
        *("hm.baidu.com", "top-fwz1.mail.ru", "counter.yadro.ru", "bat.bing.com", "clarity.ms"),
        *("static.hotjar.com", "script.hotjar.com", "cdn.segment.com", "api.segment.io"),
        *("cdn.mxpnl.com", "cdn.amplitude.com", "js-agent.newrelic.com", "nr-data.net"),
        *("scorecardresearch.com", "quantserve.com", "snap.licdn.com", "static.ads-twitter.com"),
        *("analytics.tiktok.com", "static.cloudflareinsights.com", "js.hs-analytics.net"),
        "stats.wp.com",
    }
)
_SELF_HOSTED_ANALYTICS = ("/matomo.js", "/piwik.js", "/matomo.php", "/piwik.php")


class Blocklist:
    def __init__(self, engine: Engine | None) -> None:
        self._engine = engine

    def blocks(self, url: Url, kind: str, page: Url) -> bool:
        return (
            kind not in _USEFUL_KINDS
            or not _ANALYTICS.isdisjoint(parent_domains(url.hostname))
            or url.page.endswith(_SELF_HOSTED_ANALYTICS)
            or (
                self._engine is not None
                and self._engine.check_network_urls(
                    url.href, page.href, _USEFUL_KINDS[kind]
                ).matched
            )
        )


@lru_cache(maxsize=4)
def load_blocklist(lists: tuple[bytes, ...]) -> Blocklist:
    if not lists:
        return Blocklist(None)
    with needs_extra("render"):
        import adblock

    rules = adblock.FilterSet()
    for content in lists:
        rules.add_filter_list(content.decode(errors="replace"), rule_types="networkonly")
    return Blocklist(adblock.Engine(rules))
