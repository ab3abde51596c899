"""What a crawl takes from each page that it has read, and what that adds up to."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from fetchonce.core.urls import Url
from fetchonce.core.wording import counted
from fetchonce.words import outcomes
from fetchonce.words.crawling.tally import Tally, commonest_first
from fetchonce.words.language_codes import UNKNOWN

if TYPE_CHECKING:
    from collections.abc import Callable

    from fetchonce.client.work import Json
    from fetchonce.words.crawling.entrance import Entrance
    from fetchonce.words.crawling.frontier import Frontier, Visit
    from fetchonce.words.reading.pool import Reading
    from fetchonce.words.rules import Rules


class Harvest:
    def __init__(
        self, frontier: Frontier, entrance: Entrance, rules: Rules, shown: Callable[[Url], str]
    ) -> None:
        self.tally = Tally()
        self._frontier, self._entrance, self._rules, self._shown = frontier, entrance, rules, shown

    def wants(self, reading: Reading) -> bool:
        """A page without enough text to tell, such as a frameset, passes `lang`."""
        return not self._rules.lang or reading.language in (*self._rules.lang, UNKNOWN)

    def take(self, visit: Visit, reading: Reading) -> None:
        """Count a page's words, and offer its links."""
        page, original = visit.page, self.tally.original_of(reading)
        if not self._entrance.is_passed:
            self._entrance.pass_through(visit, reading.language)
        page.language, page.cause, has_new_words = reading.language, "", False
        if not self.wants(reading):
            page.outcome = outcomes.OTHER_LANGUAGE
        elif original:
            page.outcome, page.cause = outcomes.DUPLICATE, f"of {self._shown(Url(original))}"
        else:
            page.outcome = outcomes.READ
            has_new_words = self.tally.add(visit.url.href, reading)
        frontier = self._frontier
        frontier.traps.observe(visit.url, is_duplicate=bool(original), has_new_words=has_new_words)
        if visit.is_start or self.wants(reading):
            copy = visit if original else None
            frontier.offer(reading.frames, visit.depth, copy, is_start=visit.is_start)
            frontier.offer(reading.links, visit.depth + 1, copy)

    def result(self, limit: str, *, needs_browser: bool) -> Json:
        """`limit` says what ended the crawl early, if anything did."""
        pages = list(self._frontier.pages.values())
        for page in pages:
            if page.outcome == outcomes.NOT_VISITED:
                page.cause = page.cause or limit
            if "?" in page.url:
                page.url = self._shown(Url(page.url))
        for word in self._rules.stop_words or ():
            self.tally.words.pop(word, None)
        outcome, cause = self._outcome(limit, Counter(page.outcome for page in pages))
        parsed = [page for page in pages if page.outcome in outcomes.WAS_PARSED]
        return {
            "url": self._shown(self._entrance.url),
            "outcome": outcome,
            "cause": cause,
            "words": commonest_first(self.tally.words),
            "languages": commonest_first(Counter(page.language or UNKNOWN for page in parsed)),
            "pages": [
                [page.url, page.outcome, page.cause, page.status, page.language, page.rendered]
                for page in pages
            ],
            "needs_browser": needs_browser,
        }

    def _outcome(self, limit: str, pages: Counter[str]) -> tuple[str, str]:
        if not self._entrance.is_passed:
            late = outcomes.UNREACHABLE, limit or "the start page is not HTML"
            return late if limit else self._entrance.failure() or late
        omissions = [limit, self._frontier.omission]
        if self._frontier.has_links_too_deep:
            omissions.append(f"it reached --max-depth {self._rules.max_depth}")
        remarks = list(filter(None, omissions))
        if not pages[outcomes.READ]:
            remarks.append(f"no page is in {' or '.join(self._rules.lang)}")
        if pages[outcomes.FAILED]:
            remarks.append(f"{counted(pages[outcomes.FAILED], 'page')} failed")
        return outcomes.CUT_SHORT if any(omissions) else outcomes.DONE, "; ".join(remarks)
