"""Running one unit on a worker, from its message to its posted outcome."""

from __future__ import annotations

import json
import socket
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib import import_module
from threading import Lock
from typing import TYPE_CHECKING, TypeVar
from weakref import WeakValueDictionary

from fetchonce import log
from fetchonce.client.travel import options_for_workers
from fetchonce.client.work import UnitLost
from fetchonce.cluster import jobs, outcomes
from fetchonce.cluster.outcomes import Outcome
from fetchonce.core.errors import Error, MissingExtra, StoreError, UsageError
from fetchonce.core.secrets import mask_values
from fetchonce.extras import needs_extra
from fetchonce.store.redis_link import Unreachable

if TYPE_CHECKING:
    from fetchonce.client.work import Json, UnitFunction
    from fetchonce.core.store import Store
    from fetchonce.store.redis_link import RedisLink

T = TypeVar("T")

MAX_STARTS = 4
"""A unit that has been under way at this many deaths of a process is given up."""
_SUSPECT_FROM_START = 3
_RETRY_SECONDS = 0.25
_READER_BEHIND_SECONDS = 0.05
_FULL_REDIS_SECONDS = 30.0
# A message picks one of these by its key, and can name nothing else. Each key is an extra.
_MODULES = {"pipeline": "fetchonce.pipeline.unit", "words": "fetchonce.words.unit"}


@dataclass(eq=False)
class Run:
    """A unit under way. It is that unit's `Workplace`."""

    store: Store
    environment: Mapping[str, str]
    job: str
    message_id: str
    is_counted: bool = False
    is_over: bool = False

    def is_withdrawn(self) -> bool:
        return self.is_over


class _Withdrawn(Exception):
    pass


def load_code() -> None:
    """So that the first job does not wait for it. What is missing is reported to that job."""
    for module in (*_MODULES.values(), "fetchonce.net.evented"):
        with suppress(ImportError, Error):
            import_module(module)


class Runner:
    def __init__(self, link: RedisLink, store: Store, environment: Mapping[str, str]) -> None:
        self._link = link
        self._store = store
        self._environment = environment
        self._suspects = Lock()
        self._posting: WeakValueDictionary[str, Lock] = WeakValueDictionary()
        self._job = lru_cache(maxsize=8)(self._read_job)
        self.runs: set[Run] = set()

    def run_unit(self, message_id: str, job: str, unit_id: str, unit: Json) -> None:
        """Dramatiq's actor. The message is acknowledged when this returns."""
        run = Run(self._store, self._environment, job, message_id)
        self.runs.add(run)
        try:
            with suppress(_Withdrawn):
                self._deliver(run, unit_id, self._outcome(run, unit_id, unit))
        finally:
            self.runs.discard(run)

    def _outcome(self, run: Run, unit_id: str, unit: Json) -> list[tuple[str, bytes]]:
        try:
            return Outcome(unit_id, "done", self._result(run, unit)).pieces()
        except _Withdrawn:
            raise
        except UnitLost as error:
            verdict, problem = "lost", str(error)
        except Error as error:
            verdict = "usage" if isinstance(error, UsageError | MissingExtra) else "failed"
            problem = self._signed(str(error))
        except BaseException as error:  # A unit without an outcome would be sent again for ever.
            log.warn(mask_values(traceback.format_exc(), self._secrets))
            verdict, problem = "lost", self._signed(f"{type(error).__name__}: {error}")
        return Outcome(unit_id, verdict, problem).pieces()

    def _result(self, run: Run, unit: Json) -> Json:
        function, shared = self._insist(run, lambda: self._job(run.job))
        starts = self._count(run, 1)
        if starts > MAX_STARTS:
            raise UnitLost(
                f"given up: a worker died each of the {MAX_STARTS} times that it ran this"
            )
        if starts < _SUSPECT_FROM_START:
            return function(shared, unit, run)
        # A death is held against all the units of its process. So that the harmless ones are not
        # given up with the one that kills, those under suspicion run one at a time.
        self._count(run, -1)
        with self._suspects:
            self._count(run, 1)
            return function(shared, unit, run)

    def _read_job(self, job: str) -> tuple[UnitFunction, Json]:
        found = jobs.read_job(self._link, job)
        if found is None:
            raise _Withdrawn
        kind, shared = found[0], json.loads(found[1])
        if kind not in _MODULES:
            raise UsageError(f"{kind!r} is no kind of work that a worker does")
        options = shared["options"]
        for given in options if isinstance(options, list) else [options]:
            options_for_workers(given)  # Whoever wrote the job, it opens no file here.
        with needs_extra(kind):
            return import_module(_MODULES[kind]).run_unit, shared

    def _count(self, run: Run, change: int) -> int:
        starts = self._insist(
            run, lambda: jobs.count_start(self._link, run.job, run.message_id, change)
        )
        if starts is None:
            raise _Withdrawn
        run.is_counted = change > 0
        return starts

    def _deliver(self, run: Run, unit_id: str, pieces: list[tuple[str, bytes]]) -> None:
        try:
            self._post(run, pieces)
        except StoreError as error:
            problem = self._signed(f"Redis did not take its result: {error}")
            with suppress(StoreError):
                self._post(run, Outcome(unit_id, "lost", problem).pieces())
        with suppress(StoreError):
            jobs.forget_starts(self._link, run.job, run.message_id)

    def _post(self, run: Run, pieces: list[tuple[str, bytes]]) -> None:
        # One outcome at a time, since the asking command holds each until it is whole.
        with self._posting.setdefault(run.job, Lock()):
            for piece in pieces:
                while not self._insist(run, partial(outcomes.post, self._link, run.job, *piece)):
                    time.sleep(_READER_BEHIND_SECONDS)

    def _insist(self, run: Run, call: Callable[[], T]) -> T:
        """Wait for a Redis that is away, and for a while for one that is full."""
        patience = _FULL_REDIS_SECONDS
        while not run.is_over:
            try:
                return call()
            except Unreachable:
                pass
            except StoreError:
                if (patience := patience - _RETRY_SECONDS) <= 0:
                    raise
            time.sleep(_RETRY_SECONDS)
        raise _Withdrawn  # A unit that ended early has no result worth having.

    @property
    def _secrets(self) -> list[str]:
        return [value for value in self._environment.values() if value]

    def _signed(self, problem: str) -> str:
        return f"the worker on {socket.gethostname()}: {mask_values(problem, self._secrets)}"
