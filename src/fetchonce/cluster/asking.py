"""The asking command's side of a cluster: it queues units, and collects their results.

The command is the only one that must remember anything. It sends again every unit that is neither
queued, nor with a worker, nor answered, which mends whatever Redis lost.
"""

from __future__ import annotations

import sys
import time
from contextlib import suppress
from hashlib import sha256
from typing import TYPE_CHECKING

# The broker comes first, so that a missing library is blamed on the right extra.
from fetchonce.cluster.broker import Broker  # isort: skip

from fetchonce import log
from fetchonce.client.work import UnitLost
from fetchonce.cluster import jobs, members
from fetchonce.cluster.layout import JOB_SECONDS, new_token
from fetchonce.cluster.outcomes import Inbox
from fetchonce.cluster.reaching import cannot_use, check_redis, link_to
from fetchonce.core.errors import Error, StoreError, UsageError
from fetchonce.core.units import MINUTE, format_duration
from fetchonce.core.version import VERSION
from fetchonce.store.registry import open_store

if TYPE_CHECKING:
    from fetchonce.client.work import Json, Kind

FIRST_PATIENCE = MINUTE
"""How long a job waits for its first worker."""
LATER_PATIENCE = 10 * MINUTE
"""How long a job that is under way waits for workers, or for Redis, to come back."""
_QUIET_SECONDS = 2.0
_TEND_EVERY = 0.5
_UNITS_TENDED_A_SECOND = 4000  # Tending costs Redis a little for each unit under way.
_UNITS_PER_THREAD = 2
_MAX_UNITS_PER_PROCESS = {"pipeline": 8}
"""Sites are many servers, but a pipeline's units all ask the same one."""


class _Lack:
    """Something that a job needs is missing: one warning, and in the end an error."""

    def __init__(self) -> None:
        self._since: float | None = None
        self._has_warned = False

    def note(self, problem: str, patience: float) -> None:
        now = time.monotonic()
        self._since = self._since or now
        if now > self._since + patience:
            raise Error(f"gave up after {format_duration(patience)}: {problem}")
        if now > self._since + _QUIET_SECONDS and not self._has_warned:
            self._has_warned = True
            log.warn(f"waiting up to {format_duration(patience)}: {problem}")

    def end(self) -> None:
        self._since, self._has_warned = None, False


class ClusterCarrier:
    """See `Carrier`. One thread at a time may use it."""

    def __init__(self, url: str, kind: Kind, name: str, shared: Json, max_size: int | None) -> None:
        self._link = link_to(url)
        self._url, self._kind, self._shared, self._max_size = url, kind, shared, max_size
        self._name = sha256(ascii((kind, name)).encode()).hexdigest()[:32]
        self._job = new_token()
        self._broker = Broker(self._link.address, f"asking/{self._job}")
        self._inbox = Inbox(self._link, self._job)
        self._unfinished: dict[str, Json] = {}
        self._message_ids: dict[str, str] = {}
        self._tend_at = 0.0
        self._is_cut_off = False
        self._patience = FIRST_PATIENCE
        self._lack_of_workers, self._lack_of_redis = _Lack(), _Lack()
        self._other_releases: set[str] = set()
        self.workers: int | None = 0
        self.capacity = _UNITS_PER_THREAD
        check_redis(self._link)
        try:
            if earlier := self._open():
                jobs.withdraw(self._link, earlier, self._name)
            self._count_workers()
        except StoreError as error:
            raise cannot_use(self._link, error) from error

    def _open(self) -> str | None:
        if self._max_size is not None:
            open_store(self._url).set_max_size(self._max_size)
        return jobs.open_job(self._link, self._job, self._name, self._kind, self._shared)

    def submit(self, unit_id: str, unit: Json) -> None:
        self._unfinished[unit_id] = unit
        try:
            if not self._is_cut_off:
                self._send(unit_id)
        except StoreError:  # `collect` reports it, and sends the unit when it can.
            self._is_cut_off = True

    def _send(self, unit_id: str) -> None:
        message_id = self._message_ids[unit_id] = f"{self._job}.{new_token()}"
        self._broker.send(message_id, message_id, self._job, unit_id, self._unfinished[unit_id])

    def collect(self, timeout: float) -> list[tuple[str, Json | UnitLost]]:
        deadline = time.monotonic() + timeout
        results: list[tuple[str, Json | UnitLost]] = []
        while True:
            try:
                if time.monotonic() >= self._tend_at:
                    self._tend(results)
                wait = min(min(deadline, self._tend_at) - time.monotonic(), _TEND_EVERY)
                self._receive(results, 0 if results else wait)
            except StoreError as error:
                self._lack_of_redis.note(str(cannot_use(self._link, error)), LATER_PATIENCE)
                time.sleep(max(0.0, min(deadline - time.monotonic(), _TEND_EVERY / 2)))
            if results or time.monotonic() >= deadline:
                return results

    def _tend(self, results: list[tuple[str, Json | UnitLost]]) -> None:
        exists, under_way = jobs.renew(self._link, self._job, self._name)
        if not exists:
            self._open()
        # A worker posts a result before it lets go of the message, so this order misses neither.
        self._receive(results, 0)
        for unit_id in self._unfinished:
            if self._message_ids.get(unit_id) not in under_way:
                self._send(unit_id)
        self._count_workers()
        self._lack_of_redis.end()
        self._is_cut_off = False
        pause = max(_TEND_EVERY, len(self._unfinished) / _UNITS_TENDED_A_SECOND)
        self._tend_at = time.monotonic() + min(pause, JOB_SECONDS / 4)

    def _receive(self, results: list[tuple[str, Json | UnitLost]], timeout: float) -> None:
        for unit_id, verdict, value in self._inbox.take(timeout):
            if verdict not in ("done", "lost"):
                raise (UsageError if verdict == "usage" else Error)(value)
            if self._unfinished.pop(unit_id, None) is not None:
                self._message_ids.pop(unit_id, None)
                results.append((unit_id, value if verdict == "done" else UnitLost(value)))

    def _count_workers(self) -> None:
        living = members.living(self._link)
        ours = [member for member in living if member.release == VERSION]
        self.workers = len({member.worker for member in ours})
        most = _MAX_UNITS_PER_PROCESS.get(self._kind, sys.maxsize)
        shares = (min(_UNITS_PER_THREAD * member.threads, most) for member in ours)
        self.capacity = sum(shares) or _UNITS_PER_THREAD
        others = {member.release for member in living} - {VERSION}
        mismatch = (
            f"workers of another release ({', '.join(sorted(others))}) cannot serve this command, "
            f"which is fetchonce {VERSION}. Install the same version on every machine."
        )
        if ours:
            self._patience = LATER_PATIENCE
            self._lack_of_workers.end()
            if others - self._other_releases:
                self._other_releases |= others
                log.warn(mismatch)
        elif self._unfinished:
            shown = self._link.address.shown
            nobody = f"no worker is running. Start one with: fetchonce worker {shown}"
            self._lack_of_workers.note(mismatch if others else nobody, self._patience)

    def close(self) -> None:
        with suppress(Error):  # Without Redis, the job expires by itself.
            jobs.withdraw(self._link, self._job, self._name)
            # Dramatiq keeps a heartbeat for whoever calls it.
            members.declare_dead(self._link, self._broker.broker_id)
        self._link.close()
        self._broker.close()
