"""The way from a listed address to the site's first page, which settles what the site is."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fetchonce.core.urls import Url
from fetchonce.words.addresses import folder_of, place_of, site_host, spellings
from fetchonce.words.crawling.scope import Scope
from fetchonce.words.outcomes import BLOCKED, FAILED, NOT_HTML, UNREACHABLE, PageResult

if TYPE_CHECKING:
    from fetchonce.words.crawling.fetching import Loaded
    from fetchonce.words.crawling.frontier import Frontier, Visit
    from fetchonce.words.reading.pool import Reading
    from fetchonce.words.rules import Rules

_FORWARDING_SECONDS = 10


class Entrance:
    def __init__(self, listed: Url, frontier: Frontier, rules: Rules) -> None:
        self.url = listed
        """The first page's, once that has been read."""
        self.is_passed = False
        self._frontier, self._rules = frontier, rules
        self._other_spellings = spellings(listed)[1:]
        self._furthest: PageResult | None = None
        frontier.start(listed)

    def note(self, visit: Visit, loaded: Loaded) -> None:
        """Take in a hop on the way."""
        is_not_found = loaded.may_be_misspelt and not visit.trail
        if self._furthest is None or not is_not_found:
            self._furthest = visit.page
        if is_not_found and self._other_spellings:
            self._frontier.start(Url(self._other_spellings.pop(0)))

    def forwarding(self, raw: Reading) -> Url | None:
        """Where a page sends its visitors at once, if that is to another site."""
        if raw.refresh is None or raw.refresh[0] > _FORWARDING_SECONDS:
            return None
        target = Url(raw.refresh[1])
        return None if self._frontier.scope.contains(target) else target

    def move(self, visit: Visit, target: Url) -> None:
        """Follow a redirect, and make its target the site."""
        scope, place = self._frontier.scope, None
        if scope.place is not None:
            place = scope.place if scope.contains(target) else folder_of(place_of(target))
            if site_host(target.host) == scope.host and scope.place.startswith(f"{place}/"):
                visit.page.cause += ", which is the portal's own page"
                return
        self._frontier.scope = Scope(target, place or None, self._rules)
        self._frontier.redirect(visit, target, is_filtered=False)

    def pass_through(self, visit: Visit, language: str) -> None:
        self.is_passed, self.url = True, visit.url
        self._frontier.scope.note_language(language)

    def failure(self) -> tuple[str, str] | None:
        """The outcome and cause for a site whose first page was not read. None if it never came."""
        page = self._furthest
        if page is None or not (page.cause or page.outcome == BLOCKED):
            return None
        if page.outcome == BLOCKED:
            return BLOCKED, "it disallows the start page"
        if page.outcome == NOT_HTML:
            return UNREACHABLE, f"the start page is not HTML, but {page.cause}"
        return UNREACHABLE, page.cause if page.outcome == FAILED else f"{page.outcome} {page.cause}"
