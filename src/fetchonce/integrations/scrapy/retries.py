"""Telling a retry from a first try, so that it never gets its own bad answer back."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fetchonce.core.messages import REDIRECTS

if TYPE_CHECKING:
    from scrapy import Request


class Retries:
    """A retry says so in its meta, or asks again what the request that it came from asked."""

    def __init__(self) -> None:
        self._asked: dict[int | None, tuple[int, ...]] = {}
        """By the id of an answered request, a hash for each URL that led to the answer."""
        self._redirected: set[int] = set()
        """The retries that were redirected: the bad answer is further on."""

    def is_retry(self, request: Request) -> bool:
        meta, parent = request.meta, request.parent_id
        if meta.get("retry_times") or meta.get("dont_cache_object") or parent in self._redirected:
            return True
        # A spider may yield the very request that it was given.
        asked = self._asked.get(request.id) or self._asked.get(parent)
        return asked is not None and _question(request, request.url) in asked

    def note_answer(self, request: Request, status: int) -> None:
        if status not in REDIRECTS:
            urls = [request.url, *request.meta.get("redirect_urls", ())]
            self._asked[request.id] = tuple(_question(request, url) for url in urls)
        elif self.is_retry(request):
            self._redirected.add(request.id)


def _question(request: Request, url: str) -> int:
    # The same page under another callback is a second use of it, and no complaint.
    callback = getattr(request.callback or "parse", "__name__", "parse")
    return hash((request.method, url.partition("#")[0], request.body, callback))
