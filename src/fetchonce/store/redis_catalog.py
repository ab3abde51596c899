"""Looking into the Redis store, a few entries at a time, since Redis serves one caller at once."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, NamedTuple

from fetchonce.core.catalog import Removable, Row, Totals
from fetchonce.core.units import FOREVER
from fetchonce.store import redis_layout as layout
from fetchonce.store import redis_scripts as scripts
from fetchonce.store.record import DamagedEntry, unpack_previous
from fetchonce.store.redis import unpack_value
from fetchonce.store.redis_scripts import AT_ONCE

if TYPE_CHECKING:
    from collections.abc import Collection, Iterator, Sequence

    from fetchonce.core.catalog import Filter
    from fetchonce.core.messages import Entry
    from fetchonce.store.redis import RedisStore

_BODIES_AT_ONCE = 32


class _Line(NamedTuple):
    """An entry's line in `redis_layout.LEDGER`."""

    row: Row
    keep: float
    weight: int

    @staticmethod
    def parse(entry_id: bytes, line: bytes) -> _Line:
        keep, previous, facts = line.split(b" ", 2)
        stored_size, size, fetched_at, status, flags, method, url = facts.decode().split(" ", 6)
        key, sizes = bytes.fromhex(entry_id.decode()), (int(size), int(stored_size))
        row = Row(key, method, url, int(status), int(flags), float(fetched_at), *sizes)
        weight = row.stored_size + int(previous) + len(facts) + layout.ENTRY_OVERHEAD
        return _Line(row, float(keep), weight)


class RedisCatalog:
    """See `Catalog` for what each method does."""

    def __init__(self, store: RedisStore) -> None:
        self._store = store
        self._link = store.link

    def rows(self, narrowing: Filter) -> Iterator[Row]:
        earliest, latest = narrowing.fetched
        host, url = narrowing.host_part.encode(), narrowing.url_part.encode("utf-8", "replace")
        for page in self._pages("ZREVRANGEBYSCORE", layout.FETCHED, latest, earliest):
            for entry_id, line in zip(page, self._ledger(page), strict=True):
                if line and host in line and url in line:
                    yield _Line.parse(entry_id, line).row

    def under(self, prefix: bytes, limit: int) -> list[Row]:
        bounds = f"[{prefix.hex()}", f"({prefix.hex()}g"
        ids = self._link.call("ZRANGEBYLEX", layout.IDS, *bounds, "LIMIT", 0, limit)
        return [line.row for line in self._lines(ids).values()]

    def entries(self, keys: Sequence[bytes]) -> list[Entry | None]:
        values = self._values(layout.ENTRY, keys)
        return [_if_sound(value, key) for key, value in values]

    def previous(self, key: bytes) -> Entry | None:
        return _if_sound(self._link.call("GET", layout.PREVIOUS + key.hex()))

    def add(self, versions: Sequence[tuple[Entry, Entry | None]]) -> None:
        self._store.collector.read_limits()
        for entry, previous in versions:
            self._store.put(entry, FOREVER, previous)

    def remove(self, keys: Sequence[bytes]) -> int:
        parts = (keys[start : start + AT_ONCE] for start in range(0, len(keys), AT_ONCE))
        return sum(self._link.run(scripts.DELETE, *map(bytes.hex, part)) for part in parts)

    def removable(self, now: float) -> Iterator[Removable]:
        self._store.save_uses()
        for wants_expired in (True, False):
            for uses in self._pages("ZRANGEBYSCORE", layout.USED, -FOREVER, FOREVER):
                for entry_id, (row, keep, weight) in self._lines(list(uses)).items():
                    if (row.fetched_at + keep <= now) == wants_expired:
                        yield Removable(row.key, weight, row.fetched_at, uses[entry_id], keep)

    def verify(self, *, repair: bool) -> Iterator[bool]:
        for page in self._pages("ZRANGEBYSCORE", layout.FETCHED, -FOREVER, FOREVER):
            keys = [bytes.fromhex(entry_id.decode()) for entry_id in page]
            for key, value in self._values(layout.PREVIOUS, keys):
                if value is not None:
                    is_sound = _if_sound(value) is not None
                    if repair and not is_sound:
                        self._link.run(scripts.DELETE_PREVIOUS, key.hex())
                    yield is_sound
            for key, value in self._values(layout.ENTRY, keys):
                is_sound = _if_sound(value, key) is not None
                if repair and not is_sound:
                    self._store.delete(key)
                if value is not None:  # Else Redis evicted it, or another process removed it.
                    yield is_sound

    def compact(self) -> None:
        """Redis frees the memory of what is removed by itself."""

    def totals(self) -> Totals:
        (entries,) = self.count_since([-FOREVER])
        sums = self._link.call("HMGET", layout.META, "body_bytes", "record_bytes")
        return Totals(entries, *(int(amount or 0) for amount in sums))

    def largest_hosts(self, limit: int) -> list[tuple[str, int, int]]:
        arguments = (layout.HOST_BYTES, "+inf", "-inf", "LIMIT", 0, limit)
        sizes = self._scores("ZREVRANGEBYSCORE", *arguments)
        counts = self._link.call_many([("ZSCORE", layout.HOST_ENTRIES, host) for host in sizes])
        return [
            (host.decode(), int(count or 0), int(size))
            for (host, size), count in zip(sizes.items(), counts, strict=True)
        ]

    def count_since(self, moments: Sequence[float]) -> list[int]:
        every, parsed = (
            self._link.call_many([("ZCOUNT", index, moment, FOREVER) for moment in moments])
            for index in (layout.FETCHED, layout.PARSED)
        )
        return list(map(operator.sub, every, parsed))

    def size(self) -> int:
        return self._store.collector.read_limits()

    def max_size(self) -> int:
        self._store.collector.read_limits()
        return self._store.collector.max_bytes

    def _pages(
        self, command: str, index: str, start: float | str, end: float
    ) -> Iterator[dict[bytes, float]]:
        """An index's ids and scores. It goes on by score, since removals would shift a rank."""
        while page := self._scores(command, index, start, end, "LIMIT", 0, AT_ONCE):
            last = next(reversed(page.values()))
            found = list((page | self._scores(command, index, last, last)).items())
            for place in range(0, len(found), AT_ONCE):
                yield dict(found[place : place + AT_ONCE])
            start = f"({last}"

    def _scores(self, *command: str | float) -> dict[bytes, float]:
        reply = self._link.call(*command, "WITHSCORES")
        return dict(zip(reply[::2], map(float, reply[1::2]), strict=True))

    def _lines(self, ids: list[bytes]) -> dict[bytes, _Line]:
        lines = zip(ids, self._ledger(ids), strict=True)
        return {id_: _Line.parse(id_, line) for id_, line in lines if line}

    def _ledger(self, ids: Collection[bytes]) -> list[bytes | None]:
        return self._link.call("HMGET", layout.LEDGER, *ids) if ids else []

    def _values(self, prefix: str, keys: Sequence[bytes]) -> Iterator[tuple[bytes, bytes | None]]:
        for start in range(0, len(keys), _BODIES_AT_ONCE):
            part = keys[start : start + _BODIES_AT_ONCE]
            values = self._link.call("MGET", *(prefix + key.hex() for key in part))
            yield from zip(part, values, strict=True)


def _if_sound(value: bytes | None, key: bytes | None = None) -> Entry | None:
    """The entry that was found under `key`, or without one, an earlier version."""
    if value is None:
        return None
    try:
        return unpack_previous(value) if key is None else unpack_value(value, key)
    except DamagedEntry:
        return None
