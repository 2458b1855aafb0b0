"""The webhook outbox in Redis.

It is in a different cluster slot from the sessions, so an append enqueues its entry here first.
"""

from collections.abc import Callable, Mapping
from itertools import chain

from rollproof_service import limits
from rollproof_service.stores.protocol import (
    DELETED_HEAD_ID,
    OutboxBacklog,
    OutboxLease,
    StoreQuota,
)
from rollproof_service.stores.redis.client import RedisClient
from rollproof_service.stores.redis.lua_helpers import INSPECT_SESSION_LUA
from rollproof_service.stores.redis.scripts import LAST_WRITE_FIELD, LuaScript

OUTBOX_KEYS = "rollproof:{outbox}:rows", "rollproof:{outbox}:due"
"""A hash of each queue's JSON row by id, and a sorted set of queue ids scored by due time.

The hash field "~entries" is the total number of pending entries.
"""
EVENTS_PREFIX = "rollproof:{outbox}:events:"
"""Followed by a queue id, the key of a sorted set of its saved events, scored by sequence."""

RETRY_SCORE_OFFSET = 10**10
"""Added to the due time of a row with failures, so that retries have a score range of their own."""

# A row's pending sequences are range(start, stop). `noted` is the time of the last enqueue, and
# `saved` is set if it has saved events. While it is leased to `holder`, `since` is the lowest
# sequence enqueued during the lease. `read_row` also returns the row's entry count, which
# `write_row` needs as `old_count`.
_ROW_HELPERS_LUA = f"""
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6
local function read_row(id)
  local stored = redis.call('HGET', KEYS[1], id)
  local row = stored and cjson.decode(stored)
  return row, row and row.stop - row.start or 0
end
local function write_row(id, row, old_count, due)
  local count = math.max(row.stop - row.start, 0)
  if count == 0 and row.saved then redis.call('UNLINK', '{EVENTS_PREFIX}' .. id) end
  if count ~= old_count then redis.call('HINCRBY', KEYS[1], '~entries', count - old_count) end
  if count == 0 then
    redis.call('HDEL', KEYS[1], id)
    return redis.call('ZREM', KEYS[2], id)
  end
  redis.call('HSET', KEYS[1], id, cjson.encode(row))
  local offset = row.failures > 0 and {RETRY_SCORE_OFFSET} or 0
  if due then redis.call('ZADD', KEYS[2], due + offset, id) end
end
"""

_ENQUEUE_ENTRIES = LuaScript(
    f"""{_ROW_HELPERS_LUA}
local id, start, stop = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local row, old_count = read_row(id)
row = row or {{start = start, stop = stop, failures = 0}}
row.start, row.stop = math.min(row.start, start), math.max(row.stop, stop)
row.noted, row.since = now, math.min(row.since or start, start)
write_row(id, row, old_count)
return redis.call('ZADD', KEYS[2], 'NX', now, id)
""",
    "allow-oom",
    waits_for_replica=True,
)

_GET_PENDING_SEQUENCES = LuaScript(
    f"""{_ROW_HELPERS_LUA}
local row = read_row(ARGV[1])
return row and {{row.start, row.stop}} or {{0}}
""",
    "no-writes",
)

_ACQUIRE_LEASES = LuaScript(
    f"""{_ROW_HELPERS_LUA}
local leases = {{}}
local function find_due(offset, count)
  return redis.call('ZRANGEBYSCORE', KEYS[2], offset, offset + now, 'LIMIT', 0, count)
end
local ids = find_due(0, ARGV[2])
for _, id in ipairs(find_due({RETRY_SCORE_OFFSET}, ARGV[4])) do table.insert(ids, id) end
for _, id in ipairs(ids) do
  local row, old_count = read_row(id)
  if row then
    row.holder, row.since = ARGV[1], nil
    write_row(id, row, old_count, now + ARGV[3])
    table.insert(leases, {{id, row.start, row.stop, row.failures, tostring(now - row.noted)}})
  else
    redis.call('ZREM', KEYS[2], id)
  end
end
return leases
""",
    "allow-oom",
)

_RELEASE_LEASE = LuaScript(
    f"""{_ROW_HELPERS_LUA}
local holder, id, next_sequence, failures, backoff = unpack(ARGV)
local row, old_count = read_row(id)
if not row or row.holder ~= holder then return end
row.start = math.min(row.since or math.huge, tonumber(next_sequence))
row.holder, row.failures = nil, tonumber(failures)
write_row(id, row, old_count, now + backoff)
""",
    "allow-oom",
)

# KEYS are a session's. Entries from `next_sequence` on are undelivered, so if the log has any, it
# keeps the extended expiry.
_RESTORE_EXPIRY = LuaScript(
    f"""{INSPECT_SESSION_LUA}
local next_sequence, idle_timeout = tonumber(ARGV[1]), tonumber(ARGV[2])
if head_id == '{DELETED_HEAD_ID}' or redis.call('XLEN', KEYS[2]) > next_sequence then return end
local last_write_time = tonumber(redis.call('HGET', KEYS[3], '{LAST_WRITE_FIELD}'))
local expiry_time = last_write_time and last_write_time + idle_timeout + 1
if expiry_time and redis.call('EXPIRETIME', KEYS[1]) > expiry_time then
  set_expiry(expiry_time)
end
""",
    "allow-oom",
)

# No allow-oom: saved events are larger than the compressed entries that a deletion frees.
_SAVE_EVENTS = LuaScript(
    f"""{_ROW_HELPERS_LUA}
local id, ttl = ARGV[1], ARGV[2]
local row, old_count = read_row(id)
if not row then return 0 end
local key = '{EVENTS_PREFIX}' .. id
for i = 3, #ARGV, 2 do
  redis.call('ZREMRANGEBYSCORE', key, ARGV[i], ARGV[i])
  redis.call('ZADD', key, ARGV[i], ARGV[i + 1])
end
redis.call('EXPIRE', key, ttl)
row.saved = true
write_row(id, row, old_count)
return 1
""",
    waits_for_replica=True,
)

_LOAD_EVENTS = LuaScript(
    """
local start, count = unpack(ARGV)
return redis.call('ZRANGEBYSCORE', KEYS[1], start, '+inf', 'WITHSCORES', 'LIMIT', 0, count)
""",
    "no-writes",
)

_GET_BACKLOG = LuaScript(
    "return {redis.call('ZCARD', KEYS[2]), tonumber(redis.call('HGET', KEYS[1], '~entries') or 0)}",
    "no-writes",
)


class RedisOutbox:
    """The Redis implementation of `Outbox`, which documents each method."""

    def __init__(
        self,
        client: RedisClient,
        quota: StoreQuota,
        get_session_keys: Callable[[str], tuple[str, ...]],
    ) -> None:
        self._client, self._get_session_keys = client, get_session_keys
        self._idle_timeout_seconds = quota.idle_timeout_seconds

    async def enqueue_entries(self, session_id: str, sequences: range) -> None:
        await self._client.run_script(
            _ENQUEUE_ENTRIES, OUTBOX_KEYS, session_id, sequences.start, sequences.stop
        )

    async def get_pending_sequences(self, session_id: str) -> range:
        return range(
            *await self._client.run_script(_GET_PENDING_SEQUENCES, OUTBOX_KEYS, session_id)
        )

    async def acquire_leases(
        self, holder: str, max_count: int, lease_seconds: float, max_retry_count: int = 0
    ) -> list[OutboxLease]:
        rows = await self._client.run_script(
            _ACQUIRE_LEASES, OUTBOX_KEYS, holder, max_count, lease_seconds, max_retry_count
        )
        return [
            OutboxLease(session_id.decode(), range(start, stop), failure_count, float(age_seconds))
            for session_id, start, stop, failure_count, age_seconds in rows
        ]

    async def release_lease(
        self,
        holder: str,
        session_id: str,
        next_sequence: int,
        failure_count: int,
        backoff_seconds: float,
    ) -> None:
        if self._idle_timeout_seconds and not failure_count:
            keys = self._get_session_keys(session_id)
            await self._client.run_script(
                _RESTORE_EXPIRY, keys, next_sequence, self._idle_timeout_seconds
            )
        await self._client.run_script(
            _RELEASE_LEASE,
            OUTBOX_KEYS,
            holder,
            session_id,
            next_sequence,
            failure_count,
            backoff_seconds,
        )

    async def save_events(self, queue_id: str, events: Mapping[int, bytes]) -> None:
        ttl, pairs = limits.WEBHOOK_RETENTION_SECONDS, chain.from_iterable(events.items())
        await self._client.run_script(_SAVE_EVENTS, OUTBOX_KEYS, queue_id, ttl, *pairs)

    async def load_events(self, queue_id: str, start: int, max_count: int) -> dict[int, bytes]:
        bodies_and_scores = await self._client.run_script(
            _LOAD_EVENTS, (EVENTS_PREFIX + queue_id,), start, max_count
        )
        return dict(zip(map(int, bodies_and_scores[1::2]), bodies_and_scores[::2], strict=True))

    async def list_saved_queues(self) -> list[str]:
        keys = {key async for page in self._client.scan_keys(f"{EVENTS_PREFIX}*") for key in page}
        return [key.decode().removeprefix(EVENTS_PREFIX) for key in keys]

    async def get_backlog(self) -> OutboxBacklog:
        return OutboxBacklog(*await self._client.run_script(_GET_BACKLOG, OUTBOX_KEYS))
