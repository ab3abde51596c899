"""`--render auto`: finding out, section by section, whether scripts add anything to a site."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from fetchonce.words.crawling.frontier import Visit
    from fetchonce.words.reading.pool import Reading

Need = Literal["none", "sample", "render"]

_NEARLY_EMPTY_WORDS = 20
_LONG_PAGE_WORDS = 5000
"""A long page is slow to render, and a shorter one of its section tells as much."""
_FIRST_SAMPLES, _SAMPLE_EVERY = 3, 20
_GAIN_SHARE, _GAIN_WORDS = 0.05, 3
_MAX_FRUITLESS = 10


@dataclass
class _Section:
    """The pages of one top folder that run the same scripts."""

    pages: int = 0
    next_sample: int = 0
    renders_left: int = 0
    """Above 0 while every page is rendered."""
    empty_renders_left: float = _FIRST_SAMPLES
    """Nearly empty pages are rendered until some have shown that they are simply short."""
    unrendered: list[Visit] = field(default_factory=list)


class RenderPolicy:
    def __init__(self, mode: str) -> None:
        self._mode = mode
        self._sections: dict[tuple[str, str], _Section] = defaultdict(_Section)
        self._pages_by_scripts: Counter[str] = Counter()
        self._additions: set[int] = set()

    def need(self, visit: Visit, raw: Reading) -> Need:
        """A sample counts as it came, until its rendering shows more."""
        if self._mode == "always":
            return "render"
        if self._mode == "never" or not raw.scripts:
            return "none"
        section = self._section(visit, raw)
        if section.renders_left or (section.empty_renders_left > 0 and _is_nearly_empty(raw)):
            return "render"
        section.pages += 1
        self._pages_by_scripts[raw.scripts] += 1
        is_due = section.pages >= section.next_sample and raw.length < _LONG_PAGE_WORDS
        if is_due or self._pages_by_scripts[raw.scripts] <= _FIRST_SAMPLES:
            section.next_sample = section.pages + max(_SAMPLE_EVERY, section.pages // 2)
            return "sample"
        section.unrendered.append(visit)
        return "none"

    def learn(
        self, visit: Visit, raw: Reading, rendered: Reading, has_new_links: bool
    ) -> list[Visit]:
        """Compare a page's two forms. Gives the earlier pages that must be rendered after all."""
        section = self._section(visit, raw)
        if self._adds_own_words(raw, rendered) or has_new_links:
            section.renders_left = _MAX_FRUITLESS
            section.empty_renders_left = math.inf
            earlier, section.unrendered = section.unrendered, []
            return earlier
        section.renders_left = max(section.renders_left - 1, 0)
        section.empty_renders_left -= _is_nearly_empty(raw) and rendered.digest == raw.digest
        return []

    def _adds_own_words(self, raw: Reading, rendered: Reading) -> bool:
        """A banner adds the same words to every page, which is worth knowing only once."""
        added = Counter(dict(rendered.pairs())) - Counter(dict(raw.pairs()))
        mark = hash(frozenset(added.items()))
        if not added or mark in self._additions:
            return False
        self._additions.add(mark)
        return added.total() >= min(_GAIN_WORDS, _GAIN_SHARE * raw.length)

    def _section(self, visit: Visit, raw: Reading) -> _Section:
        folder = visit.url.page.rpartition("/")[0].split("/")[2:4]
        return self._sections["/".join(folder), raw.scripts]


def _is_nearly_empty(raw: Reading) -> bool:
    return raw.length < _NEARLY_EMPTY_WORDS


def seems_scripted(raw: Reading) -> bool:
    """The guess that must do when there is no browser to ask."""
    return bool(raw.scripts) and (_is_nearly_empty(raw) or raw.writes_text)
