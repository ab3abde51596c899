"""The report: one HTML file, with its data as JSON and a script that draws it."""

from __future__ import annotations

import base64
import hashlib
import heapq
import json
import math
from collections import Counter
from collections.abc import Iterable
from importlib.resources import files
from itertools import islice
from string import Template
from typing import TYPE_CHECKING, TextIO

from fetchonce.words.outcomes import SITE_OUTCOMES

if TYPE_CHECKING:
    import sqlite3

    from fetchonce.words.outcomes import SiteResult

TOP_WORDS = 15
_CANDIDATES = 2000
"""A site's distinctive words are looked for among this many of its commonest."""
_MAX_TEXT = 300


def write_report(file: TextIO, database: sqlite3.Connection, sites: Iterable[SiteResult]) -> None:
    folder = files(__package__)
    style, script, page = (
        (folder / f"report.{kind}").read_text(encoding="utf-8") for kind in ("css", "js", "html")
    )
    hashes = {"script_hash": _hash(script), "style_hash": _hash(style)}
    top, bottom = Template(page).substitute(hashes, style=style, script=script).split("@DATA@")
    rarity = _Rarity(database)
    file.write(f'{top}{{"outcomes":{_json(SITE_OUTCOMES)},"sites":[')
    for number, site in enumerate(sites):
        file.write(",\n" * bool(number) + _json(_summary(site, rarity)))
    file.write(f"]}}{bottom}")


def _summary(site: SiteResult, rarity: _Rarity) -> dict[str, object]:
    return {
        "id": site.id,
        "website": site.website[:_MAX_TEXT],
        "url": site.url,
        "outcome": site.outcome,
        "cause": site.cause[:_MAX_TEXT],
        "needsBrowser": site.needs_browser,
        "languages": site.languages,
        "pages": dict(Counter(page.outcome for page in site.pages).most_common()),
        "words": len(site.words),
        "frequent": list(islice(site.words.items(), TOP_WORDS)),
        "distinctive": rarity.distinctive(site.words),
    }


class _Rarity:
    """On how many sites each word occurs. Rows that share a crawl count as one site."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.executescript(
            """
            CREATE TEMP TABLE crawls (website_id INTEGER PRIMARY KEY);
            INSERT INTO crawls SELECT min(website_id) FROM sites WHERE words > 0 GROUP BY url;
            CREATE TEMP TABLE spread (word TEXT PRIMARY KEY, sites INTEGER) WITHOUT ROWID;
            INSERT INTO spread SELECT word, count(*) FROM words CROSS JOIN crawls USING (website_id)
                GROUP BY word HAVING count(*) > 1;
            """
        )
        (self._sites,) = database.execute("SELECT count(*) FROM crawls").fetchone()

    def distinctive(self, words: dict[str, int]) -> list[tuple[str, float]]:
        """By tf-idf: words that the site uses often, and few other sites at all."""
        if self._sites < 2 or not words:
            return []
        candidates = list(islice(words, _CANDIDATES))
        spread = dict(
            self._database.execute(
                "SELECT word, sites FROM json_each(?) CROSS JOIN spread ON word = value",
                (json.dumps(candidates),),
            )
        )
        scores = {
            word: (1 + math.log(words[word])) * math.log(self._sites / spread.get(word, 1))
            for word in candidates
        }
        best = heapq.nlargest(TOP_WORDS, scores, key=scores.__getitem__)
        return [(word, round(scores[word], 1)) for word in best if scores[word] > 0]


def _json(value: object) -> str:
    """With no `<`, so that no text can end the element that holds it."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _hash(source: str) -> str:
    return base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
