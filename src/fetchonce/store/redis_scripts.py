"""The Redis store's changes to entries, each one atomic, so that its indexes and sums agree."""

from fetchonce.core.messages import Entry
from fetchonce.core.store import FAMILY_BYTES, MAX_VARIANTS, RESOURCE_BYTES
from fetchonce.store import redis_layout
from fetchonce.store.record import FORMAT
from fetchonce.store.redis_link import Script
from fetchonce.store.retention import UNUSED_SECONDS, WRITE_MEMORY_SECONDS

AT_ONCE = 500
"""The entries that one script handles, since Redis serves nobody else meanwhile."""
_VARIANTS_SCANNED = 256

_NAMES = "".join(
    f"local {name} = {value!r}\n" for name, value in vars(redis_layout).items() if name.isupper()
)
_SHARED = f"""
local call = redis.call

local function server_time()
  local time = call('TIME')
  return time[1] + time[2] / 1e6
end

local function ids_under(prefix, ...)
  return call('ZRANGEBYLEX', IDS, '[' .. prefix, '(' .. prefix .. 'g', ...)
end

-- See `redis_layout.LEDGER`. Gives keep, previous bytes, and the rest.
local function ledger_row(id)
  return string.match(call('HGET', LEDGER, id) or '', '^(%S+) (%d+) (.*)$')
end

local function is_parsed(facts)
  return bit.band(string.match(facts, '^%S+ %S+ %S+ %S+ (%d+)'), {Entry.PARSED}) > 0
end

-- Gives the cache's size afterwards.
local function account(sign, previous, facts)
  local record, body = string.match(facts, '^(%d+) (%d+)')
  local host = string.match(facts, '//([^/]*)') or ''
  local function signed(amount) return string.format('%d', sign * amount) end
  call('HINCRBY', META, 'record_bytes', signed(record))
  call('HINCRBY', META, 'body_bytes', signed(body))
  if not is_parsed(facts) then call('ZINCRBY', HOST_ENTRIES, sign, host) end
  if tonumber(call('ZINCRBY', HOST_BYTES, signed(record), host)) <= 0 then
    call('ZREM', HOST_ENTRIES, host)
    call('ZREM', HOST_BYTES, host)
  end
  return call('HINCRBY', META, 'size', signed(record + previous + #facts + ENTRY_OVERHEAD))
end

local function note_use(id, now, keep, fetched_at)
  if tonumber(keep) == math.huge then
    call('ZREM', USED, id)
    call('ZREM', EXPIRY, id)
  else
    call('ZADD', USED, math.max(now, call('ZSCORE', USED, id) or 0), id)
    call('ZADD', EXPIRY, fetched_at + keep, id)
  end
end

-- Deleting comes first: a Redis that is out of memory lets a script go on once it has written.
local function remove(id)
  local existed = call('UNLINK', ENTRY .. id, PREVIOUS .. id)
  for _, index in ipairs({{IDS, FETCHED, PARSED, USED, EXPIRY}}) do call('ZREM', index, id) end
  local keep, previous, facts = ledger_row(id)
  if keep then
    call('HDEL', LEDGER, id)
    account(-1, previous, facts)
  end
  return math.min(existed, 1)
end

local function size() return tonumber(call('HGET', META, 'size') or 0) end

if tonumber(call('HGET', META, 'format') or 0) > {FORMAT} then
  return redis.error_reply('NEWER_FORMAT')
end
"""


def _script(body: str) -> Script:
    """A script that knows the layout's names and the functions above, and checks the format."""
    return Script(_NAMES + _SHARED + body)


SAVE = _script(f"""
local id, value, earlier, facts, fetched_at, now, keep, elapsed, ceiling = unpack(ARGV)
local previous, old_keep, old_previous, old_facts = #earlier, ledger_row(id)
local growth = #value + previous - string.match(old_facts or '0', '^%d+')
if size() + growth > tonumber(ceiling) then return false end

call('SET', ENTRY .. id, value)
local written_at = call('GET', WRITTEN .. string.sub(id, 1, {2 * RESOURCE_BYTES}))
if written_at and tonumber(written_at) > server_time() - elapsed then
  call('SETRANGE', ENTRY .. id, 0, '1')
end
if previous > 0 then call('SET', PREVIOUS .. id, earlier) end
if old_keep then
  account(-1, old_previous, old_facts)
  if previous == 0 then previous = old_previous end
  if tonumber(old_keep) > tonumber(keep) then keep = old_keep end
end
call('HSETNX', META, 'format', {FORMAT})
call('HSET', LEDGER, id, table.concat({{keep, previous, facts}}, ' '))
call('ZADD', IDS, 0, id)
call('ZADD', FETCHED, fetched_at, id)
if is_parsed(facts) then call('ZADD', PARSED, fetched_at, id) end
note_use(id, now, keep, fetched_at)
return {{account(1, previous, facts), call('HGET', META, 'max_size')}}
""")
"""Gives the cache's size and its `max_size`, or nothing if it would pass the ceiling."""

DELETE = _script("""
local removed = 0
for _, id in ipairs(ARGV) do removed = removed + remove(id) end
return removed
""")
"""Takes ids, and gives how many of them were there."""

DELETE_PREVIOUS = _script("""
local id = ARGV[1]
call('UNLINK', PREVIOUS .. id)
local keep, previous, facts = ledger_row(id)
if keep then
  call('HSET', LEDGER, id, keep .. ' 0 ' .. facts)
  call('HINCRBY', META, 'size', string.format('%d', 0 - previous))
end
""")

EXPIRE = _script(f"""
local resource, ago, skipped = unpack(ARGV)
local ids = ids_under(resource, 'LIMIT', skipped, {AT_ONCE})
call('UNLINK', WRITTEN .. resource) -- As in `remove`: a full Redis must still expire.
call('SET', WRITTEN .. resource, server_time() - ago, 'EX', {WRITE_MEMORY_SECONDS:.0f})
for _, id in ipairs(ids) do
  if call('EXISTS', ENTRY .. id) == 1 then call('SETRANGE', ENTRY .. id, 0, '1') end
end
return #ids
""")

VARIANTS = _script(f"""
local family = string.sub(ARGV[1], 1, {2 * FAMILY_BYTES})
local ids, times, found = ids_under(family, 'LIMIT', 0, {_VARIANTS_SCANNED}), {{}}, {{}}
for _, id in ipairs(ids) do times[id] = tonumber(call('ZSCORE', FETCHED, id) or 0) end
table.sort(ids, function(one, other) return times[one] > times[other] end)
for _, id in ipairs(ids) do
  local value = call('GET', ENTRY .. id)
  if value then table.insert(found, {{id, value}}) end
  if #found == {MAX_VARIANTS} then break end
end
return found
""")

SAVE_USES = _script("""
for at = 1, #ARGV, 3 do
  local id, now, keep = ARGV[at], ARGV[at + 1], ARGV[at + 2]
  local old_keep, previous, facts = ledger_row(id)
  if old_keep and tonumber(keep) > tonumber(old_keep) then
    call('HSET', LEDGER, id, table.concat({keep, previous, facts}, ' '))
    note_use(id, now, keep, call('ZSCORE', FETCHED, id) or now)
  elseif old_keep and tonumber(call('ZSCORE', USED, id) or now) < tonumber(now) then
    call('ZADD', USED, now, id)
  end
end
""")

SET_MAX_SIZE = _script(f"""
call('HSET', META, 'format', {FORMAT}, 'max_size', ARGV[1])
""")

SWEEP = _script(f"""
local now, place = tonumber(ARGV[1]), tonumber(ARGV[2])
local ids = call('ZRANGEBYSCORE', USED, '-inf', now - {UNUSED_SECONDS}, 'LIMIT', place, {AT_ONCE})
for _, id in ipairs(ids) do
  if tonumber(call('ZSCORE', EXPIRY, id) or 0) <= now then remove(id) else place = place + 1 end
end
return #ids == {AT_ONCE} and place
""")
"""Removes what has expired and gone unused. Gives the place to go on from, if there is more."""

EVICT = _script(f"""
local now, target, live = ARGV[1], tonumber(ARGV[2]), 0
local ids = call('ZRANGEBYSCORE', EXPIRY, '-inf', now, 'LIMIT', 0, {AT_ONCE})
if #ids > 0 then
  local uses = {{}}
  for _, id in ipairs(ids) do uses[id] = tonumber(call('ZSCORE', USED, id) or 0) end
  table.sort(ids, function(one, other) return uses[one] < uses[other] end)
else
  ids, live = call('ZRANGE', USED, 0, {AT_ONCE - 1}), 1
end
local removed = 0
for _, id in ipairs(ids) do
  if size() <= target then break end
  remove(id)
  removed = removed + 1
end
return {{size(), removed, removed * live}}
""")
"""Gives the size afterwards, the entries removed, and how many of those had not expired."""
