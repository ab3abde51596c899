"""Pacing by Redis's clock, so that the clocks of the machines that share it need not agree."""

from __future__ import annotations

from fetchonce.core.store import RESERVATION_SECONDS
from fetchonce.store.redis_layout import HELD_OFF, TURN
from fetchonce.store.redis_link import RedisLink, Script
from fetchonce.store.turns import COLD_START_SECONDS

# `turns.next_turn`, in microseconds. The key outlives the longest interval that was asked of it.
_TAKE_TURN = Script(f"""
local name, interval, ahead = ARGV[1], tonumber(ARGV[2]), {RESERVATION_SECONDS * 1e6:.0f}
local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local last, turn, slack = tonumber(redis.call('GET', name)), now, {COLD_START_SECONDS * 1e6:.0f}
if last and last - 2 * ahead <= now and now <= last + interval + 2 * ahead then
  turn, slack = math.max(now, last + interval), 0
end
local keep = math.max(redis.call('PTTL', name), math.ceil((interval + 2 * ahead) / 1000))
if turn - now > ahead then
  redis.call('PEXPIRE', name, keep)
  return {{0, turn - now}}
end
redis.call('SET', name, string.format('%.0f', turn + slack), 'PX', keep)
return {{1, turn - now}}
""")
_HOLD_OFF = Script("""
if redis.call('PTTL', ARGV[1]) < tonumber(ARGV[2]) then
  redis.call('SET', ARGV[1], 1, 'PX', ARGV[2])
end
""")


def take_turn(link: RedisLink, host: str, interval: float) -> tuple[bool, float]:
    is_granted, wait = link.run(_TAKE_TURN, TURN + host, round(interval * 1e6))
    return bool(is_granted), wait / 1e6


def hold_off(link: RedisLink, host: str, seconds: float) -> None:
    link.run(_HOLD_OFF, HELD_OFF + host, milliseconds(seconds))


def held_off(link: RedisLink, host: str) -> float:
    return max(0, int(link.call("PTTL", HELD_OFF + host))) / 1000


def milliseconds(seconds: float) -> int:
    """An expiry as Redis takes it."""
    return max(1, round(seconds * 1000))
