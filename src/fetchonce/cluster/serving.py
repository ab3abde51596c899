"""One process of a worker: Dramatiq's threads, and the upkeep around them."""

from __future__ import annotations

import logging
import os
import signal
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing import connection
from typing import TYPE_CHECKING, cast

# The broker comes first, so that a missing library is blamed on the right extra.
from fetchonce.cluster.broker import WorkerBroker  # isort: skip

import dramatiq

from fetchonce import log
from fetchonce.client.gateway import Gateway
from fetchonce.cluster import jobs, members
from fetchonce.cluster.layout import ACTOR, JOB, QUEUE
from fetchonce.cluster.reaching import cannot_use, link_to
from fetchonce.cluster.running import Runner, load_code
from fetchonce.cluster.shared_turns import SharedTurnsStore
from fetchonce.core.errors import Error, StoreError
from fetchonce.core.units import MINUTE
from fetchonce.store.registry import open_store

if TYPE_CHECKING:
    from fetchonce.cluster.members import Member
    from fetchonce.core.store import Store

FINISH_SECONDS = 5.0
"""How long a worker that is told to stop lets its units go on, before it hands them back."""
_WIND_DOWN_SECONDS = 2.0
_UPKEEP_EVERY = 1.0
_REMEMBERED_MESSAGES = 1000
# After Redis was away, every heartbeat looks old until its process has reached it again.
_SETTLE_SECONDS = 5.0


@dataclass(frozen=True)
class WorkerSettings:
    url: str = field(repr=False)
    threads: int
    cache: str | None = field(repr=False)
    max_size: int | None
    environment: Mapping[str, str] = field(repr=False)


def serve(settings: WorkerSettings, member: Member, supervisor: connection.Connection) -> None:
    """Run units until the supervisor's end of the pipe closes, as it also does if that dies."""
    # A terminal and systemd signal every process of a worker. The supervisor answers for all.
    # Unlike SIG_IGN, a handler is not inherited by a browser.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    os.environ.pop("FETCHONCE_TTL", None)  # How old a copy may be is for each job to say.
    log_to_terminal()
    load_code()
    process = WorkerProcess(settings, member)
    process.start()
    while not connection.wait([supervisor], _UPKEEP_EVERY):
        process.keep_up()
    if not process.leave():
        os._exit(0)  # Python would wait for the threads of the units that have not ended.


def log_to_terminal() -> None:
    """Many units may meet one trouble, so a message is shown once a minute at most."""
    shown: set[tuple[int, str]] = set()

    def is_new(record: logging.LogRecord) -> bool:
        mark = (int(record.created // MINUTE), record.getMessage())
        if mark in shown:
            return False
        if len(shown) > _REMEMBERED_MESSAGES:
            shown.clear()
        shown.add(mark)
        return True

    handler = logging.StreamHandler()
    handler.addFilter(is_new)
    logging.basicConfig(
        format="%(asctime)s fetchonce: %(message)s", datefmt="%H:%M:%S", handlers=[handler]
    )


class WorkerProcess:
    def __init__(self, settings: WorkerSettings, member: Member) -> None:
        self._link = link_to(settings.url)
        self._cache = open_store(settings.cache or settings.url)
        if settings.max_size is not None:
            Gateway(self._cache).call(("set_max_size", settings.max_size))
        store = cast("Store", SharedTurnsStore(self._cache, self._link))
        self._runner = Runner(self._link, store, settings.environment)
        self._broker = WorkerBroker(self._link.address, member.name)
        declare = dramatiq.actor(actor_name=ACTOR, queue_name=QUEUE, broker=self._broker)
        declare(self._runner.run_unit)
        self._worker = dramatiq.Worker(
            self._broker, worker_threads=settings.threads, worker_timeout=200
        )
        self._worker.queue_prefetch = settings.threads  # Any more could be running elsewhere.
        self._strays: set[bytes] = set()
        self._is_cut_off = False
        self._settled_at = 0.0

    def start(self) -> None:
        self._worker.start()

    def keep_up(self) -> None:
        try:
            self._notice_withdrawals()
            self._drop_strays()
            if self._is_cut_off:
                self._is_cut_off, self._settled_at = False, time.monotonic() + _SETTLE_SECONDS
                log.warn(f"Redis at {self._link.address.shown} answers again")
            if time.monotonic() > self._settled_at:
                members.recover_from_the_dead(self._link)
        except Error as error:
            if not self._is_cut_off:
                self._is_cut_off = True
                problem = cannot_use(self._link, error) if isinstance(error, StoreError) else error
                log.warn(f"{problem}; waiting for it")

    def _notice_withdrawals(self) -> None:
        runs = self._runner.runs.copy()
        for job in {run.job for run in runs}:
            if not self._link.call("EXISTS", JOB + job):
                for run in runs:
                    run.is_over |= run.job == job

    def _drop_strays(self) -> None:
        """Let go of messages that Redis counts as ours, but that no thread here will finish.

        They are malformed, or their delivery was cut off, or Redis went back to a snapshot. If a
        command still wants such a unit, it sends it again.
        """
        taken = self._link.call("SMEMBERS", self._broker.taken_key)
        strays = {id_ for id_ in taken if id_.decode("latin-1") not in self._broker.held}
        for message_id in strays & self._strays:  # The first time, it may just be arriving.
            self._broker.command("ack", QUEUE, message_id)
        self._strays = strays

    def leave(self) -> bool:
        """Finish or hand back every unit. Gives whether they have all ended."""
        broker, runs = self._broker, self._runner.runs
        broker.is_leaving = True
        self._wait_for_units(FINISH_SECONDS)
        broker.fall_silent()
        unfinished = runs.copy()
        for run in unfinished:
            run.is_over = True
        with suppress(Error):
            for run in unfinished:
                if run.is_counted:  # This was no death.
                    jobs.count_start(self._link, run.job, run.message_id, -1)
            members.declare_dead(self._link, broker.broker_id)
        self._wait_for_units(_WIND_DOWN_SECONDS)
        with suppress(Error):
            self._cache.close()
        return not runs

    def _wait_for_units(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (self._runner.runs or self._broker.held) and time.monotonic() < deadline:
            time.sleep(0.02)
