"""A pipeline's unit of work: some downloads of one item. It is the same here and on a cluster.

A unit is `{"item": index, "downloads": [[address, values], ...]}`. Its result has an outcome for
each download, or None for one that it did not get to and that should be sent again. An outcome's
`body` is bytes, which a cluster's worker turns into base64.
"""

from __future__ import annotations

import asyncio
import time
from binascii import b2a_base64
from concurrent.futures import Future, wait
from threading import Lock
from typing import TYPE_CHECKING

from fetchonce.client import driver
from fetchonce.client.senders import ASYNC_SENDER, SENDER
from fetchonce.net.loop_thread import run_in_background
from fetchonce.pipeline.downloader import FAILURES, Downloader
from fetchonce.pipeline.pacing import PacedSender
from fetchonce.pipeline.saving import BatchingGateway

if TYPE_CHECKING:
    from fetchonce.client.work import Json, Workplace
    from fetchonce.core.store import Store
    from fetchonce.pipeline.templates import Values

_MAX_RESULT_BYTES = 4 * 2**20
_MAX_JOBS = 8
_LOOK_UP_EVERY = 0.1


class Units:
    """Runs the units of one job. They share one event loop, as threads would fight for the GIL."""

    def __init__(self, shared: Json, store: Store, environment: Values) -> None:
        self._downloader = Downloader(shared, store, environment)
        self._gateway = gateway = BatchingGateway(store)
        self._lanes, self._patience = shared["lanes"], shared["patience"]
        interval = shared["interval"]
        self._sender = PacedSender(gateway, shared["name"], interval) if interval else ASYNC_SENDER

    def start(self, unit: Json) -> Future[Json]:
        return run_in_background(self._run(unit))

    async def _run(self, unit: Json) -> Json:
        outcomes: list[Json | None] = [None] * len(unit["downloads"])
        waiting = enumerate(unit["downloads"])
        started_at, size = time.monotonic(), 0

        async def lane() -> None:
            nonlocal size
            for position, download in waiting:
                flow = self._downloader.download(unit["item"], *download)
                try:
                    outcome = await driver.run_async(flow, self._gateway, self._sender)
                except FAILURES as error:
                    outcome = self._downloader.failure(unit["item"], error)
                outcomes[position] = outcome
                size += len(outcome.get("body", b""))
                if size > _MAX_RESULT_BYTES or time.monotonic() > started_at + self._patience:
                    return

        lanes = [asyncio.create_task(lane()) for _ in range(min(self._lanes, len(outcomes)))]
        try:
            await asyncio.gather(*lanes)
        finally:
            for task in lanes:
                task.cancel()
            self._gateway.flush()
        return {"outcomes": outcomes, "seconds": time.monotonic() - started_at}

    def can_run_alone(self, unit: Json) -> bool:
        return len(unit["downloads"]) == 1 and self._sender is ASYNC_SENDER

    def run_alone(self, unit: Json) -> Json:
        """In this thread, while no other unit is under way."""
        started_at = time.monotonic()
        flow = self._downloader.download(unit["item"], *unit["downloads"][0])
        try:
            outcome = driver.run(flow, self._gateway, SENDER)
        except FAILURES as error:
            outcome = self._downloader.failure(unit["item"], error)
        self._gateway.flush()
        return {"outcomes": [outcome], "seconds": time.monotonic() - started_at}


def with_bodies(result: Json) -> list[Json]:
    return [outcome for outcome in result["outcomes"] if outcome and "body" in outcome]


_jobs: dict[str, Units] = {}
"""A worker's latest, by run."""
_jobs_lock = Lock()


def run_unit(shared: Json, unit: Json, workplace: Workplace) -> Json:
    """See `UnitFunction`."""
    with _jobs_lock:
        units = _jobs.pop(shared["run"], None)
        _jobs[shared["run"]] = units = units or Units(
            shared, workplace.store, workplace.environment
        )
        if len(_jobs) > _MAX_JOBS:
            del _jobs[next(iter(_jobs))]
    work = units.start(unit)
    while not wait([work], _LOOK_UP_EVERY).done:
        if workplace.is_withdrawn() and work.cancel():
            return {"outcomes": [None] * len(unit["downloads"]), "seconds": 0.0}
    result = work.result()
    for outcome in with_bodies(result):
        outcome["body"] = b2a_base64(outcome["body"], newline=False).decode()
    return result
