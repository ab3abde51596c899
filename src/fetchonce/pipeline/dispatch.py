"""Packing downloads into units that are worth their trip, and keeping a carrier busy with them."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from math import ceil
from typing import TYPE_CHECKING

from fetchonce.client.work import UnitLost

if TYPE_CHECKING:
    from fetchonce.client.work import Carrier, Json
    from fetchonce.pipeline.paging import Walk

_MAX_ROUNDS = 128
_MAX_QUEUED_SECONDS = 3.0


@dataclass(frozen=True)
class Packing:
    lanes: int
    """How many downloads a unit makes at once."""
    seconds: float
    """How long a unit should take. Its files are written only when it ends."""
    ramp: int
    """Units grow by a round after this many downloads, so a small job is never batched."""
    interval: float
    """The seconds between two requests, if the job has a rate."""


class Dispatcher:
    def __init__(self, new_carrier: Callable[[], Carrier], packing: Packing) -> None:
        """The carrier is made for the first download, since a finished job needs none."""
        self._new_carrier, self._packing = new_carrier, packing
        self._carrier: Carrier | None = None
        self._waiting: deque[Walk] = deque()
        self._units: dict[str, list[Walk]] = {}
        self._ids = map(str, count())
        self._under_way = 0
        self.begin(0, may_batch=False)

    def begin(self, item: int, *, may_batch: bool) -> None:
        self._item, self._may_batch = item, may_batch
        self._size, self._finished = self._packing.lanes, 0

    @property
    def workers(self) -> int | None:
        return self._carrier.workers if self._carrier else None

    @property
    def is_full(self) -> bool:
        return len(self._waiting) >= self._size

    @property
    def is_busy(self) -> bool:
        return bool(self._waiting or self._units)

    def add(self, walk: Walk, *, is_next_page: bool) -> None:
        if is_next_page:
            self._waiting.appendleft(walk)
        else:
            self._waiting.append(walk)
            self._submit(at_least=self._size)

    def _submit(self, at_least: int) -> None:
        waiting, interval = self._waiting, self._packing.interval
        while len(waiting) >= at_least:
            carrier = self._carrier = self._carrier or self._new_carrier()
            # Downloads that only queue for the rate would keep each other's files waiting.
            is_ahead = self._under_way * interval > _MAX_QUEUED_SECONDS and len(self._units) > 1
            if len(self._units) >= carrier.capacity or (is_ahead and carrier.workers):
                return
            # When no more are coming, the rest is shared among those who are idle.
            share = ceil(len(waiting) / (carrier.capacity - len(self._units)))
            size = self._size if at_least > 1 else min(self._size, max(share, self._packing.lanes))
            walks = [waiting.popleft() for _ in range(min(size, len(waiting)))]
            unit_id = next(self._ids)
            self._units[unit_id] = walks
            self._under_way += len(walks)
            downloads = [[walk.address, walk.values] for walk in walks]
            carrier.submit(unit_id, {"item": self._item, "downloads": downloads})

    def outcomes(self, timeout: float) -> Iterator[tuple[Walk, Json]]:
        """Send what is waiting, and give what comes back within the time."""
        self._submit(at_least=1)
        for unit_id, result in self._carrier.collect(timeout) if self._carrier else ():
            walks = self._units.pop(unit_id)
            self._under_way -= len(walks)
            if isinstance(result, UnitLost):
                yield from ((walk, {"failure": str(result)}) for walk in walks)
                continue
            pairs = list(zip(walks, result["outcomes"], strict=True))
            done = [pair for pair in pairs if pair[1] is not None]
            self._waiting.extendleft(walk for walk, outcome in pairs[::-1] if outcome is None)
            self._resize(len(done), result["seconds"])
            yield from done

    def _resize(self, finished: int, seconds: float) -> None:
        packing = self._packing
        self._finished += finished
        if self._may_batch and seconds:
            fitting = int(finished / packing.lanes * packing.seconds / seconds)
            rounds = min(fitting, self._finished // packing.ramp, _MAX_ROUNDS)
            self._size = packing.lanes * max(rounds, 1)

    def close(self) -> None:
        if self._carrier:
            self._carrier.close()
