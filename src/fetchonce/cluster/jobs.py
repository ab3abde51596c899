"""A job's record in Redis, as the asking command and the workers use them."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from fetchonce.cluster.layout import (
    HEARTBEATS,
    JOB,
    JOB_SECONDS,
    LATEST,
    NAMESPACE,
    QUEUE,
    RESULTS,
    TAKEN,
)
from fetchonce.store.redis_link import RedisLink, Script

if TYPE_CHECKING:
    from fetchonce.client.work import Json

_SHARED = f"""
local call, job, results = redis.call, {JOB!r} .. ARGV[1], {RESULTS!r} .. ARGV[1]
local queue, messages = '{NAMESPACE}:{QUEUE}', '{NAMESPACE}:{QUEUE}.msgs'

local function each_taken(visit)
  for _, member in ipairs(call('ZRANGE', {HEARTBEATS!r}, 0, -1)) do
    local taken = {TAKEN!r} .. member .. '.{QUEUE}'
    for _, id in ipairs(call('SMEMBERS', taken)) do visit(id, taken) end
  end
end

local function is_of_job(id) return string.sub(id, 1, #ARGV[1]) == ARGV[1] end
"""
_OPEN = Script(f"""{_SHARED}
call('HSET', job, 'kind', ARGV[3], 'shared', ARGV[4])
call('EXPIRE', job, {JOB_SECONDS})
local earlier = call('GETSET', {LATEST!r} .. ARGV[2], ARGV[1])
call('EXPIRE', {LATEST!r} .. ARGV[2], {JOB_SECONDS})
return earlier
""")
_RENEW = Script(f"""{_SHARED}
call('EXPIRE', results, {JOB_SECONDS})
call('EXPIRE', {LATEST!r} .. ARGV[2], {JOB_SECONDS})
local under_way = {{}}
local function note(id)
  if is_of_job(id) and call('HEXISTS', messages, id) == 1 then table.insert(under_way, id) end
end
for _, id in ipairs(call('LRANGE', queue, 0, -1)) do note(id) end
each_taken(note)
return {{call('EXPIRE', job, {JOB_SECONDS}), under_way}}
""")
_WITHDRAW = Script(f"""{_SHARED}
call('DEL', job, results)
if call('GET', {LATEST!r} .. ARGV[2]) == ARGV[1] then call('DEL', {LATEST!r} .. ARGV[2]) end
for _, id in ipairs(call('HKEYS', messages)) do
  if is_of_job(id) then
    call('HDEL', messages, id)
    call('LREM', queue, 1, id)
  end
end
each_taken(function(id, taken) if is_of_job(id) then call('SREM', taken, id) end end)
""")
_COUNT_START = Script(f"""{_SHARED}
return call('EXISTS', job) == 1 and call('HINCRBY', job, 'starts:' .. ARGV[2], ARGV[3])
""")


def open_job(link: RedisLink, job: str, name: str, kind: str, shared: Json) -> str | None:
    """Gives the job that had this name before, if it is still there."""
    earlier: bytes | None = link.run(_OPEN, job, name, kind, json.dumps(shared))
    return earlier.decode() if earlier else None


def renew(link: RedisLink, job: str, name: str) -> tuple[bool, set[str]]:
    """Gives whether the job is still there, and its messages that are queued or with a worker."""
    exists, under_way = link.run(_RENEW, job, name)
    return bool(exists), {message_id.decode() for message_id in under_way}


def withdraw(link: RedisLink, job: str, name: str) -> None:
    link.run(_WITHDRAW, job, name)


def read_job(link: RedisLink, job: str) -> tuple[str, bytes] | None:
    """Its kind, and the JSON that its units share."""
    kind, shared = link.call("HMGET", JOB + job, "kind", "shared")
    return None if kind is None or shared is None else (kind.decode("latin-1"), shared)


def count_start(link: RedisLink, job: str, message_id: str, change: int = 1) -> int | None:
    """How often the message has been started without an end. None if the job is withdrawn."""
    starts: int | None = link.run(_COUNT_START, job, message_id, change)
    return starts


def forget_starts(link: RedisLink, job: str, message_id: str) -> None:
    link.call("HDEL", JOB + job, f"starts:{message_id}")
