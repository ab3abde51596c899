"""Running one item: each combination is read from its file, or else downloaded and saved."""

from __future__ import annotations

import time
from binascii import a2b_base64
from typing import TYPE_CHECKING, cast

from xxhash import xxh3_64_hexdigest

from fetchonce.pipeline.addresses import shown
from fetchonce.pipeline.combinations import Combinations
from fetchonce.pipeline.config import CURSOR
from fetchonce.pipeline.errors import Failure
from fetchonce.pipeline.paging import Walk
from fetchonce.pipeline.reading import Reader, Reading
from fetchonce.pipeline.summary import ItemSummary
from fetchonce.pipeline.values import field_text

if TYPE_CHECKING:
    from fetchonce.client.work import Json
    from fetchonce.pipeline.combinations import Combination
    from fetchonce.pipeline.config import Item
    from fetchonce.pipeline.job import Job
    from fetchonce.pipeline.progress import Progress

_TICK_SECONDS = 0.1


class ItemRun:
    def __init__(self, job: Job, item: Item, progress: Progress) -> None:
        self._job, self._item, self._progress = job, item, progress
        is_rendered = bool(job.plan.options[item.index].render)
        self._reader = Reader(item, job.config.fields, is_rendered=is_rendered)
        self._refreshes = job.plan.refreshes
        self._targets = [job.collections[name] for name, _ in item.extractions]
        self._combinations = Combinations(item, job.collections)
        self._started = self._finished = self._collected = 0
        self._out_of_turn: dict[int, Walk] = {}
        self._tick_at = 0.0
        self.summary = ItemSummary(uri=item.shown)

    def run(self) -> None:
        item, dispatcher, collections = self._item, self._job.dispatcher, self._job.collections
        keeps_order = item.paging.is_open and self._job.plan.concurrency == 1
        dispatcher.begin(item.index, may_batch=not keeps_order)
        for combinations in self._combinations.rounds():
            for combination in combinations:
                self._start(combination)
                while dispatcher.is_full:
                    self._receive(_TICK_SECONDS)
                if time.monotonic() > self._tick_at:
                    self._receive(0)
            while dispatcher.is_busy:
                self._receive(_TICK_SECONDS)
        for target in self._targets if self.summary.skipped else ():
            target.is_partial = True
        self.summary.depends_on = tuple(name for name in item.loops if collections[name].is_partial)
        for target in self._targets if self.summary.depends_on else ():
            target.is_partial = True
        for name, values in item.additions:
            fields = collections[name].fields
            collections[name].extend([field_text(v, field) for field in fields] for v in values)

    def _start(self, combination: Combination) -> None:
        if self._item.paging.cursor:
            combination[CURSOR] = ""
        walk = Walk(self._started, cast("dict[str, str]", combination))
        self._started += 1
        if None in combination.values():
            lacking = next(name for name, value in combination.items() if value is None)
            walk.values = {n: f"{{{n}}}" if v is None else v for n, v in combination.items()}
            self._fail(walk, f"a value of the collection has no field for {{{lacking}}}")
            self._finish(walk)
        else:
            self._advance(walk)

    def _advance(self, walk: Walk) -> None:
        """Go through the pages that have files, up to the first that needs a download."""
        item, job = self._item, self._job
        while True:
            walk.address = ""
            try:
                walk.address = walk.link or item.uri.fill(walk.values)
            except Failure as failure:
                self._fail(walk, str(failure))
                break
            walk.name = job.names.claim(item, walk)
            walk.is_crowded |= walk.name.is_suffixed and not walk.pages
            asks = job.plan.fetches and not walk.is_adrift
            reading = None if self._refreshes and asks else self._existing(walk, may_drift=not asks)
            if reading is None and asks:
                job.dispatcher.add(walk, is_next_page=walk.pages > 0)
                return
            if reading is None or (self._refreshes and not job.plan.fetches):
                self.summary.skipped += 1
                self.summary.has_more_pages |= item.paging.is_open and reading is None
            else:
                self.summary.existing += 1
            if reading is None or not self._take(walk, reading):
                break
        self._finish(walk)

    def _existing(self, walk: Walk, *, may_drift: bool) -> Reading | None:
        """What the page's file says, if there is one that passes.

        If its `Link` header is not known, only the server can say what follows. Where that cannot
        be asked, the walk `may_drift`: it goes on through the files of the next page numbers.
        """
        if (body := self._job.folder.read(walk.name.path)) is None:
            return None
        try:
            reading = self._reader.read(body, walk.values)
        except Failure:
            return None
        if follows := self._item.paging.next:
            noted = self._job.notes.read(*self._about_link(walk, body))
            if noted is None and follows == "link":
                if not (may_drift and self._item.output):
                    return None
                walk.is_adrift, noted = True, f"{walk.address}#"
            return walk.resolved(reading) if noted is None else reading | {"next": noted}
        return reading

    def _about_link(self, walk: Walk, body: bytes) -> tuple[str, ...]:
        return "next", walk.name.path, walk.address, self._item.signature, xxh3_64_hexdigest(body)

    def _receive(self, timeout: float) -> None:
        dispatcher = self._job.dispatcher
        for walk, outcome in dispatcher.outcomes(timeout):
            reading = None
            try:
                reading = self._save(walk, outcome)
            except Failure as failure:
                reading = self._existing(walk, may_drift=True)  # A file from before still leads on.
                if reading is not None and self._job.plan.offline and not self._refreshes:
                    self.summary.existing += 1
                else:
                    self._fail(walk, str(failure))
            if reading is not None and self._take(walk, reading):
                self._advance(walk)
            else:
                self._finish(walk)
        self._tick_at = time.monotonic() + _TICK_SECONDS
        self._progress.update(self._finished, self._combinations.count, dispatcher.workers)

    def _save(self, walk: Walk, outcome: Json) -> Reading:
        if "failure" in outcome:
            raise Failure(outcome["failure"])
        job, body = self._job, outcome["body"]
        if job.plan.cluster is not None:
            body = a2b_base64(body)
        reading: Reading = outcome["reading"]
        follows = self._item.paging.next
        if follows:
            reading = walk.resolved(reading, outcome["redirects"])
            # Else the file says it all. A refresh replaces the note of a redirect that has gone.
            if follows == "link" or outcome["redirects"] or self._refreshes:
                job.notes.write(*self._about_link(walk, body), text=reading.get("next", ""))
        job.names.note_owner(walk.name)
        if (self._refreshes or follows) and job.folder.read(walk.name.path) == body:
            self.summary.unchanged += 1
        else:
            job.folder.write(walk.name.path, body)
            self.summary.downloaded += 1
        return reading

    def _take(self, walk: Walk, reading: Reading) -> bool:
        """Keep a page's values, and say whether another page follows."""
        if self._targets:
            walk.rows.append(reading["rows"])
        return self._item.paging.is_open and walk.turn_page(self._item, reading)

    def _fail(self, walk: Walk, cause: str) -> None:
        self.summary.failed += 1
        hidden = self._job.echoes.hidden
        uri = hidden(shown(walk.address or self._item.uri.as_given(walk.values)))
        cause = hidden(cause).removeprefix(f"{uri}: ")
        self._job.error_log.add(uri, cause)
        self._progress.failure(uri, cause)

    def _finish(self, walk: Walk) -> None:
        """Collections grow in the order of the combinations, whatever the order of the answers."""
        self._finished += 1
        if not self._targets:
            return
        self._out_of_turn[walk.position] = walk
        while due := self._out_of_turn.pop(self._collected, None):
            self._collected += 1
            for page in due.rows:
                for target, rows in zip(self._targets, page, strict=True):
                    target.extend(rows)
