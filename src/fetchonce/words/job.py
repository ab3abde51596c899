"""A whole list's crawl: its sites go to a carrier, and their results come back in its order."""

from __future__ import annotations

import hashlib
import json
import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from fetchonce.client.settings import Settings
from fetchonce.client.travel import options_for_workers
from fetchonce.client.work import UnitLost, cluster_carrier
from fetchonce.core.options import OPTION_NAMES
from fetchonce.core.version import VERSION
from fetchonce.core.wording import unknown_option
from fetchonce.words.outcomes import UNREACHABLE, PageResult, SiteResult, nothing_read
from fetchonce.words.reading import pool
from fetchonce.words.rules import RULE_NAMES, parse_rules
from fetchonce.words.sites import Listed, Site, plan_sites

if TYPE_CHECKING:
    from fetchonce.client.work import Carrier, Json
    from fetchonce.words.journal import Journal
    from fetchonce.words.listing import Row

CORE_OPTIONS = tuple(
    name for name in OPTION_NAMES if name not in ("render", "follow_redirects", "cache_post")
)
_KNOWN = (*RULE_NAMES, "cluster", *CORE_OPTIONS)
_ROUND_SECONDS = 0.1


@dataclass
class Progress:
    sites: int
    finished: int = 0
    resumed: int = 0
    """Of those that are finished, the ones that an earlier run had finished."""
    pages: int = 0
    workers: int | None = None

    def count_page(self) -> None:
        self.pages += 1


class Job:
    def __init__(
        self, rows: list[Row], given: Mapping[str, Any], spell: Callable[[str], str] = str
    ) -> None:
        """Checks everything that can be checked. An error calls an option `spell(name)`."""
        pool.check_libraries()
        for name in given.keys() - _KNOWN:
            raise unknown_option(name, _KNOWN)
        self.rules = parse_rules(given, spell)
        self._cluster = given.get("cluster")
        options = {name: given[name] for name in CORE_OPTIONS if given.get(name) is not None}
        self._settings = Settings(options)
        options = _from_environment() | options
        options.pop("adblock", None)  # It goes by content, since a worker opens no file.
        self._shared = {
            "rules": asdict(self.rules),
            "options": options if self._cluster is None else options_for_workers(options, spell),
            "adblock": [rules.decode() for rules in self._settings.options.adblock],
        }
        self.listed = plan_sites(rows, first_row_wins=self.rules.preset is not None)
        self._sites = list(dict.fromkeys(entry.site for entry in self.listed if entry.site))
        self.progress = Progress(len(self._sites))

    @property
    def name(self) -> str:
        """The same for runs that would give a site the same result."""
        described = json.dumps([VERSION, self._shared], default=repr, sort_keys=True)
        return hashlib.sha256(described.encode()).hexdigest()

    def results(self, journal: Journal) -> Generator[SiteResult, None, None]:
        """Crawl, and give each row's result as soon as it and those before it are finished."""
        finished = journal.sites()
        with closing(self._rounds(journal, finished)) as rounds:
            for entry in self.listed:
                while entry.site and entry.site.name not in finished:
                    next(rounds)
                yield _result(entry, journal)

    def run(self, journal: Journal, on_round: Callable[[], object]) -> None:
        """Crawl the sites that the journal does not have."""
        with closing(self._rounds(journal, journal.sites())) as rounds:
            for _ in rounds:
                on_round()

    def finished_results(self, journal: Journal) -> Iterator[SiteResult]:
        return (_result(entry, journal) for entry in self.listed)

    def _rounds(self, journal: Journal, finished: set[str]) -> Generator[None, None, None]:
        waiting = _Waiting([site for site in self._sites if site.name not in finished])
        self.progress.finished = self.progress.resumed = len(self._sites) - waiting.total
        with closing(self._settings), closing(self._carrier()) as carrier:
            while self.progress.finished < self.progress.sites:
                if results := self._round(carrier, waiting):
                    journal.save(results)
                    finished.update(name for name, _ in results)
                yield

    def _carrier(self) -> Carrier:
        if self._cluster is not None:
            sites = hashlib.sha256(ascii(self._sites).encode()).hexdigest()
            name, max_size = self.name + sites, self._settings.options.max_size
            return cluster_carrier(str(self._cluster), "words", name, self._shared, max_size)
        pool.warm_up()
        from fetchonce.words.local import LocalCarrier

        store = self._settings.for_call()[1].store
        return LocalCarrier(self._shared, store, self.progress.count_page)

    def _round(self, carrier: Carrier, waiting: _Waiting) -> list[tuple[str, Json]]:
        while len(waiting.begun) < carrier.capacity and (site := waiting.begin()):
            carrier.submit(site.name, site.unit)
        results = []
        for name, result in carrier.collect(_ROUND_SECONDS):
            waiting.end(name)
            if isinstance(result, UnitLost):
                result = nothing_read(UNREACHABLE, f"its crawl failed: {result}")
            results.append((name, result))
            if carrier.workers is not None:  # Workers tell of their pages only now.
                self.progress.pages += sum(result["languages"].values())
        self.progress.finished += len(results)
        self.progress.workers = carrier.workers
        return results


class _Waiting:
    """The sites of a portal go one after another, so that its host sees only one crawl."""

    def __init__(self, sites: list[Site]) -> None:
        self.total = len(sites)
        self.begun: dict[str, Site] = {}
        self._ready: deque[Site] = deque()
        self._later: dict[str, list[Site]] = {}
        for site in sites:
            if site.host in self._later:
                self._later[site.host].append(site)
            else:
                self._later[site.host] = []
                self._ready.append(site)

    def begin(self) -> Site | None:
        if not self._ready:
            return None
        site = self._ready.popleft()
        self.begun[site.name] = site
        return site

    def end(self, name: str) -> None:
        if later := self._later.get(self.begun.pop(name).host):
            self._ready.appendleft(later.pop(0))


def _from_environment() -> dict[str, Any]:
    """These shape the results, so they count in the job's name, and go to the workers."""
    values = {name: os.environ.get(f"FETCHONCE_{name.upper()}") for name in ("ttl", "offline")}
    return {name: value for name, value in values.items() if value}


def _result(entry: Listed, journal: Journal) -> SiteResult:
    site = entry.site
    fields = journal.load(site.name) if site else nothing_read(entry.outcome, entry.remark)
    fields["pages"] = [PageResult(*page) for page in fields["pages"]]
    return SiteResult(entry.id, entry.company_id, entry.website, **fields)
