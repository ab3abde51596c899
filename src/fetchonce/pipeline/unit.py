"""A pipeline's unit of work: some downloads of one item. It is the same here and on a cluster.

A unit is `{"item": index, "downloads": [[address, values], ...]}`. Its result has an outcome for
each download, or None for one that it did not get to and that should be sent again.
"""

from __future__ import annotations

import asyncio
import time
from concurrent.futures import wait
from typing import TYPE_CHECKING

from fetchonce.net.loop_thread import run_in_background
from fetchonce.pipeline.downloader import Downloader

if TYPE_CHECKING:
    from fetchonce.client.work import Json, Workplace

_MAX_RESULT_BYTES = 4 * 2**20
_MAX_JOBS = 8
_LOOK_UP_EVERY = 0.1

_downloaders: dict[str, Downloader] = {}
"""By run. Only the event loop touches it."""


def run_unit(shared: Json, unit: Json, workplace: Workplace) -> Json:
    """See `UnitFunction`. All units share one event loop, as threads would fight for the GIL."""
    outcomes: list[Json | None] = [None] * len(unit["downloads"])
    work = run_in_background(_download(shared, unit, workplace, outcomes))
    while not wait([work], _LOOK_UP_EVERY).done:
        if workplace.is_withdrawn() and work.cancel():
            return {"outcomes": outcomes, "seconds": 0.0}
    return {"outcomes": outcomes, "seconds": work.result()}


async def _download(
    shared: Json, unit: Json, workplace: Workplace, outcomes: list[Json | None]
) -> float:
    downloader = _downloader(shared, workplace)
    waiting = enumerate(unit["downloads"])
    started_at, size = time.monotonic(), 0

    async def lane() -> None:
        nonlocal size
        for position, (address, values) in waiting:
            outcome = outcomes[position] = await downloader.download(unit["item"], address, values)
            size += len(outcome.get("body", ""))
            if size > _MAX_RESULT_BYTES or time.monotonic() > started_at + shared["patience"]:
                return

    lanes = [asyncio.create_task(lane()) for _ in range(min(shared["lanes"], len(outcomes)))]
    try:
        await asyncio.gather(*lanes)
    finally:
        for task in lanes:
            task.cancel()
        downloader.gateway.flush()
    return time.monotonic() - started_at


def _downloader(shared: Json, workplace: Workplace) -> Downloader:
    downloader = _downloaders.pop(shared["run"], None) or Downloader(shared, workplace)
    _downloaders[shared["run"]] = downloader
    if len(_downloaders) > _MAX_JOBS:
        del _downloaders[next(iter(_downloaders))]
    return downloader
