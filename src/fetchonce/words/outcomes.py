"""What can become of a site and of a page, as the results spell it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fetchonce.client.work import Json

# Of a site, or of its row in the input.
DONE = "done"
CUT_SHORT = "cut short"
UNREACHABLE = "unreachable"
BAD_ROW = "bad row"
# Of either.
BLOCKED = "blocked by robots.txt"
SKIPPED = "skipped"
# Of a page.
READ = "read"
DUPLICATE = "duplicate"
OTHER_LANGUAGE = "other language"
REDIRECTED = "redirected"
NOT_HTML = "not HTML"
FAILED = "failed"
NOT_VISITED = "not visited"

SITE_OUTCOMES = (DONE, CUT_SHORT, BLOCKED, UNREACHABLE, SKIPPED, BAD_ROW)
WAS_PARSED = (READ, DUPLICATE, OTHER_LANGUAGE)


@dataclass(slots=True)
class PageResult:
    """What became of one URL."""

    url: str
    outcome: str = NOT_VISITED
    cause: str = ""
    status: int | None = None
    language: str | None = None
    rendered: bool = False


@dataclass(slots=True)
class SiteResult:
    """What became of one row of the input."""

    id: int | None
    """None for a bad row without a usable id."""
    company_id: int | str | None
    website: str
    """As it was given."""
    url: str
    """Where the crawl began, after redirects."""
    outcome: str
    cause: str
    words: dict[str, int]
    """How often each word occurs, the commonest first."""
    languages: dict[str, int]
    """The number of pages in each language, the commonest first."""
    pages: list[PageResult]
    needs_browser: bool
    """Whether scripts seem to add text, and there was no browser to run them."""

    @property
    def was_read(self) -> bool:
        return self.outcome in (DONE, CUT_SHORT) and bool(self.languages)

    def __repr__(self) -> str:
        outcome = f"{self.outcome} ({self.cause})" if self.cause else self.outcome
        return f"<SiteResult {self.website}: {outcome}, {len(self.words):,} words>"


def nothing_read(outcome: str, cause: str) -> Json:
    """A unit's result, for a site that gave none."""
    return {
        "url": "",
        "outcome": outcome,
        "cause": cause,
        "words": {},
        "languages": {},
        "pages": [],
        "needs_browser": False,
    }
