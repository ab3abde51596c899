"""How a unit's outcome gets back to the asking command: in pieces, through the job's stream.

Redis holds only a few pieces at a time, so an outcome may be larger than Redis's memory.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import zstandard

from fetchonce.cluster.layout import JOB, JOB_SECONDS, RESULTS, new_token
from fetchonce.store.redis_link import RedisLink, Script

_COMPRESSED_FROM = 4096
_PIECE_BYTES = 2**19
_MAX_UNREAD_BYTES = 2**23

_POST = Script(f"""
local call, job, results = redis.call, {JOB!r} .. ARGV[1], {RESULTS!r} .. ARGV[1]
if call('EXISTS', job) == 0 then return true end
local unread = tonumber(call('HGET', job, 'unread') or 0)
if unread >= {_MAX_UNREAD_BYTES} and call('XLEN', results) > 0 then return false end
call('XADD', results, '*', ARGV[2], ARGV[3])
call('EXPIRE', results, {JOB_SECONDS})
call('HINCRBY', job, 'unread', #ARGV[3])
return true
""")


class Outcome(NamedTuple):
    unit_id: str
    verdict: str
    """`done` with a result. With a message: `lost` for a unit, `failed` or `usage` for all."""
    value: Any

    def pieces(self) -> list[tuple[str, bytes]]:
        """Each has a label that says where it belongs."""
        text = json.dumps([self.verdict, self.value], separators=(",", ":")).encode()
        whole = text if len(text) < _COMPRESSED_FROM else zstandard.compress(text, 1)
        starts, attempt = range(0, len(whole), _PIECE_BYTES), new_token()
        return [
            (json.dumps([self.unit_id, attempt, place, len(starts)]), whole[at : at + _PIECE_BYTES])
            for place, at in enumerate(starts)
        ]


def post(link: RedisLink, job: str, label: str, piece: bytes) -> bool:
    """False if the asking command must first read those that are waiting."""
    return bool(link.run(_POST, job, label, piece))


class Inbox:
    """A piece may come twice. If one is lost, so is its outcome, and the unit is sent again."""

    def __init__(self, link: RedisLink, job: str) -> None:
        self._link, self._job = link, job
        self._pieces: dict[str, dict[str, dict[int, bytes]]] = {}
        """By unit, attempt and place."""

    def take(self, timeout: float) -> Iterator[Outcome]:
        """Read all that has been posted, waiting up to `timeout` seconds for something."""
        stream = RESULTS + self._job
        waiting = ("BLOCK", round(timeout * 1000)) if timeout >= 0.001 else ()
        for _, entries in self._link.call("XREAD", *waiting, "STREAMS", stream, 0) or ():
            ids = (entry_id for entry_id, _ in entries)
            self._link.call_many([("XDEL", stream, *ids), ("HDEL", JOB + self._job, "unread")])
            for _, (label, piece) in entries:
                unit_id, attempt, place, count = json.loads(label)
                pieces = self._pieces.setdefault(unit_id, {}).setdefault(attempt, {})
                pieces[place] = piece
                if len(pieces) == count:
                    del self._pieces[unit_id]
                    yield _decoded(unit_id, b"".join(map(pieces.pop, range(count))))


def _decoded(unit_id: str, whole: bytes) -> Outcome:
    is_compressed = whole.startswith(zstandard.FRAME_HEADER)
    return Outcome(unit_id, *json.loads(zstandard.decompress(whole) if is_compressed else whole))
