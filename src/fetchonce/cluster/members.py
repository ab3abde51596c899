"""Who is in the cluster, as Dramatiq's heartbeats tell."""

from __future__ import annotations

import re
from typing import NamedTuple

from fetchonce.cluster.layout import HEARTBEATS, NAMESPACE, TAKEN
from fetchonce.store.redis_link import RedisLink, Script

_SILENCE_MILLISECONDS = 10_000
"""A process that is silent for this long is taken for dead."""

_SHARED = f"""
local call = redis.call
local silent_since = call('TIME')[1] * 1000 - {_SILENCE_MILLISECONDS}
"""
_LIVING = Script(f"{_SHARED} return call('ZRANGEBYSCORE', {HEARTBEATS!r}, silent_since, '+inf')")
_RECOVER = Script(f"""{_SHARED}
local dead = #ARGV > 0 and ARGV or call('ZRANGEBYSCORE', {HEARTBEATS!r}, '-inf', silent_since - 1)
for _, member in ipairs(dead) do
  call('ZREM', {HEARTBEATS!r}, member)
  -- `layout.QUEUE`, for the member's release.
  local queue = 'units-' .. string.gsub(string.match(member, '^[^/]*'), '%W', '-')
  local taken = {TAKEN!r} .. member .. '.' .. queue
  for _, id in ipairs(call('SMEMBERS', taken)) do
    if call('HEXISTS', '{NAMESPACE}:' .. queue .. '.msgs', id) == 1 then
      call('LPUSH', '{NAMESPACE}:' .. queue, id)
    end
  end
  call('DEL', taken)
end
""")


class Member(NamedTuple):
    """A worker's process. Its name among Dramatiq's heartbeats says all that others need."""

    release: str
    worker: str
    threads: int
    process: str

    @property
    def name(self) -> str:
        return "/".join(map(str, self))


def living(link: RedisLink) -> list[Member]:
    pattern = r"([\w.+!-]+)/(\w+)/([0-9]{1,4})/(\w+)"
    names = (re.fullmatch(pattern, name.decode("latin-1")) for name in link.run(_LIVING))
    return [Member(parts[1], parts[2], int(parts[3]), parts[4]) for parts in names if parts]


def recover_from_the_dead(link: RedisLink) -> None:
    """Put the messages of silent processes at the head of the queue.

    Dramatiq's own maintenance would put them last, and runs KEYS for each such process, which
    stops a Redis that also holds a large cache for seconds.
    """
    link.run(_RECOVER)


def declare_dead(link: RedisLink, name: str) -> None:
    """Recover from a process that is known to have ended, without the usual wait."""
    link.run(_RECOVER, name)
