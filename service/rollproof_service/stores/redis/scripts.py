"""The Lua scripts that make each Redis operation atomic.

Redis does not roll back a failed script, so each one validates before it writes. Values are opaque
bytes, since cjson would turn [] into {}.

A session's KEYS, whose suffixes and field names are part of the stored format:
    1. `:state`, a hash of the session's fields. "tip" is the head id, and "contended" is set when
        an append conflicts.
    2. `:log`, a stream of entries. Entry n has the id "n-1", because "0-0" is not allowed.
    3. `:requests`, a hash of sequences by request key. No load reads all of it, so it also holds
        the marks ("~" and a sequence), "~owner" and the last write time, "~active".
    4. `:standing`, a hash. "life" is the Redis generation in which the session was opened or last
        renewed its seed. If "reserved" is set, the id is reserved and this key never expires.

Every session has all four keys, since a cluster rejects a script whose keys are partly missing
while their slot migrates.

Change notifications are best-effort and use pcall, so a user who may not publish can still write.
"""

from hashlib import sha1

from rollproof_service.stores.protocol import (
    DELETED_HEAD_ID,
    STAGING_TTL_SECONDS,
    TOMBSTONE_TTL_SECONDS,
    AppendResult,
)
from rollproof_service.stores.redis.lua_helpers import (
    CHECK_CONFIG_LUA,
    HAS_REPLICA_LUA,
    IMPORTED_GENERATION,
    INSPECT_SESSION_LUA,
    READ_GENERATION_LUA,
    STAGED_GENERATION,
    TRACK_REPLICAS_LUA,
)

MARK_PREFIX = "~"
OWNER_FIELD, LAST_WRITE_FIELD = "~owner", "~active"
REPLICA_MISSING = -1
"""The reply of a script that needs a replica, on a primary that has lost all of its replicas."""
_REPLICA_FLAG_LUA = f"{HAS_REPLICA_LUA} and 1 or 0"


class LuaScript:
    """A script's `source` with its Redis `flags`, and the SHA-1 digest for EVALSHA."""

    def __init__(self, source: str, flags: str = "", *, waits_for_replica: bool = False) -> None:
        """With `waits_for_replica`, the script's reply is delayed until a replica has its writes.

        Such a script can also use what `READ_GENERATION_LUA` defines.
        """
        if waits_for_replica:
            source = (
                f"{READ_GENERATION_LUA}\nlocal function run()\n{source}\nend\n"
                f"return {{{_REPLICA_FLAG_LUA}, run()}}"
            )
        # If flags are declared, a Redis that is out of memory rejects the script before it starts.
        self.source = f"#!lua flags={flags}\n{source}"
        self.sha = sha1(self.source.encode(), usedforsecurity=False).hexdigest().encode()
        self.waits_for_replica = waits_for_replica


_LOAD_LUA = f"""{INSPECT_SESSION_LUA}
local is_live = is_intact and head_id ~= '' and head_id ~= '{DELETED_HEAD_ID}'
local sequence = is_live and ARGV[1] ~= '' and redis.call('HGET', KEYS[3], ARGV[1])
local id = sequence and sequence .. '-1'
local request_entry = id and redis.call('XRANGE', KEYS[2], id, id)[1][2][2]
local function read_fields(skip_prefix)
  if skip_prefix == '' then return redis.call('HGETALL', KEYS[1]) end
  local names_and_values = {{}}
  for _, name in ipairs(redis.call('HKEYS', KEYS[1])) do
    if string.sub(name, 1, #skip_prefix) ~= skip_prefix then
      table.insert(names_and_values, name)
      table.insert(names_and_values, redis.call('HGET', KEYS[1], name))
    end
  end
  return names_and_values
end
local fields = is_intact and head_id == ARGV[2] and {{}} or read_fields(ARGV[3])
local possible_data_loss = head_id ~= '{DELETED_HEAD_ID}' and stored_generation ~= generation
return {{
  head_id, fields, request_entry, possible_data_loss and 1 or 0, is_intact and 1 or 0,
  {_REPLICA_FLAG_LUA}
}}
"""
LOAD_SESSION = LuaScript(READ_GENERATION_LUA + _LOAD_LUA, "no-writes")
# WAIT covers only what precedes the last write on its own connection, so this makes a no-op write.
_NO_OP_WRITE_LUA = f"""
local last_write_time = redis.call('HGET', KEYS[3], '{LAST_WRITE_FIELD}')
if last_write_time then redis.call('HSET', KEYS[3], '{LAST_WRITE_FIELD}', last_write_time) end
"""
LOAD_SESSION_REPLICATED = LuaScript(
    _NO_OP_WRITE_LUA + _LOAD_LUA, "allow-oom", waits_for_replica=True
)

# It compares the entry, since a failover may have come between the append and this script.
CONFIRM_REPLICATION = LuaScript(
    f"""{TRACK_REPLICAS_LUA}
local id = ARGV[1] .. '-1'
local stored = redis.call('XRANGE', KEYS[2], id, id)[1]
if not stored or stored[2][2] ~= ARGV[2] then return 0 end
if is_replica_missing() then return {REPLICA_MISSING} end
if {HAS_REPLICA_LUA} then {_NO_OP_WRITE_LUA} end
return 1
""",
    "allow-oom",
    waits_for_replica=True,
)

_APPEND_LUA = f"""{CHECK_CONFIG_LUA}{TRACK_REPLICAS_LUA}{INSPECT_SESSION_LUA}
local previous_head_id, new_head_id, sequence, entry, request_key = unpack(ARGV, 1, 5)
local ttl, marks, owner, publish_command = unpack(ARGV, 6, 9)
local renews_seed = ARGV[10] == '1' or previous_head_id == ''
local reserves_id, config_check = ARGV[11] == '1', ARGV[12]
local id = sequence .. '-1'
if not is_intact then return {AppendResult.CONFLICT:d} end
if head_id ~= previous_head_id then
  -- This is the same command, resent by a client that did not receive the reply.
  local stored = redis.call('XRANGE', KEYS[2], id, id)[1]
  if stored and stored[2][2] == entry then return {AppendResult.STORED:d} end
  if head_id ~= '' and head_id ~= '{DELETED_HEAD_ID}' then
    redis.call('HSET', KEYS[1], 'contended', 1)
  end
  return {AppendResult.CONFLICT:d}
end
if stored_generation ~= generation then
  if not renews_seed then return {AppendResult.CONFLICT:d} end
  -- This runs once per session and generation, so ordinary appends skip the check.
  local config_error = build_config_error(config_check)
  if config_error then return config_error end
end
if request_key ~= '' and redis.call('HEXISTS', KEYS[3], request_key) == 1 then
  return {AppendResult.CONFLICT:d}
end

redis.call('XADD', KEYS[2], id, 'entry', entry)
if request_key ~= '' then redis.call('HSET', KEYS[3], request_key, sequence) end
local now = redis.call('TIME')[1]
redis.call('HSET', KEYS[3], '{LAST_WRITE_FIELD}', now)
if previous_head_id == '' and owner ~= '' then
  redis.call('HSET', KEYS[3], '{OWNER_FIELD}', owner)
end
redis.call('HSET', KEYS[1], 'tip', new_head_id)
if stored_generation ~= generation then
  redis.call('HSET', KEYS[4], 'life', generation)
  record_replication()
end
if reserves_id then is_reserved = redis.call('HSET', KEYS[4], 'reserved', 1) end
for mark in string.gmatch(marks, '%S+') do redis.call('HSET', KEYS[3], mark, 1) end
for i = 13, #ARGV, 2 do
  if ARGV[i + 1] == '' then
    redis.call('HDEL', KEYS[1], ARGV[i])
  else
    redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1])
  end
end
set_expiry(ttl ~= '0' and now + ttl + 1)
redis.pcall(publish_command, KEYS[1], '')
if redis.call('HDEL', KEYS[1], 'contended') == 1 then return {AppendResult.STORED_CONTENDED:d} end
return {AppendResult.STORED:d}
"""
APPEND_ENTRY = LuaScript(_APPEND_LUA, waits_for_replica=True)
APPEND_URGENT_ENTRY = LuaScript(_APPEND_LUA, "allow-oom", waits_for_replica=True)

READ_ENTRIES = LuaScript(
    """
local start, count, remaining_bytes = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local page = {}
while #page < count do
  local from = string.format('%d-1', start + #page)
  local items = redis.call('XRANGE', KEYS[2], from, '+', 'COUNT', math.min(16, count - #page))
  if #items == 0 then break end
  for _, item in ipairs(items) do
    remaining_bytes = remaining_bytes - #item[2][2]
    if #page > 0 and remaining_bytes < 0 then return page end
    page[#page + 1] = item[2][2]
  end
end
return page
""",
    "no-writes",
)

DELETE_SESSION = LuaScript(
    f"""{TRACK_REPLICAS_LUA}{INSPECT_SESSION_LUA}
if head_id == '' or head_id ~= ARGV[1] then return 0 end
if is_replica_missing() then return {REPLICA_MISSING} end
redis.call('UNLINK', unpack(KEYS))
redis.call('HSET', KEYS[1], 'tip', '{DELETED_HEAD_ID}')
-- The tombstone is permanent after possible data loss, as a lost entry may have reserved the id.
if is_intact and stored_generation == generation and not is_reserved then
  redis.call('EXPIRE', KEYS[1], {TOMBSTONE_TTL_SECONDS})
end
redis.pcall(ARGV[2], KEYS[1], '')
return 1
""",
    "allow-oom",
    waits_for_replica=True,
)

GET_SESSION_INFO = LuaScript(
    f"""{INSPECT_SESSION_LUA}
local owner, last_write_time =
  unpack(redis.call('HMGET', KEYS[3], '{OWNER_FIELD}', '{LAST_WRITE_FIELD}'))
local entry_count = head_id == '{DELETED_HEAD_ID}' and 0 or redis.call('XLEN', KEYS[2])
local expiry_time = redis.call('EXPIRETIME', KEYS[1])
return {{head_id, owner or '', entry_count, last_write_time or '', expiry_time}}
""",
    "no-writes",
)

STAGE_ENTRIES = LuaScript(
    f"""{INSPECT_SESSION_LUA}
local previous_head_id, start = ARGV[1], tonumber(ARGV[2])
if not is_intact or head_id ~= previous_head_id or redis.call('XLEN', KEYS[2]) ~= start then
  return 0
end
for i = 3, #ARGV, 2 do
  local sequence = string.format('%d', start + (i - 3) / 2)
  redis.call('XADD', KEYS[2], sequence .. '-1', 'entry', ARGV[i + 1])
  if ARGV[i] ~= '' then redis.call('HSET', KEYS[3], ARGV[i], sequence) end
end
-- An id reserved only by its standing key needs an explicit tombstone once other keys exist.
if previous_head_id == '{DELETED_HEAD_ID}' then
  redis.call('HSET', KEYS[1], 'tip', previous_head_id)
end
if previous_head_id == '' or previous_head_id == '{DELETED_HEAD_ID}' then
  redis.call('HSET', KEYS[4], 'life', '{STAGED_GENERATION}')
  local expiry_time = redis.call('TIME')[1] + {STAGING_TTL_SECONDS}
  for i = 2, 4 do redis.call('EXPIREAT', KEYS[i], expiry_time) end
end
return 1
""",
)

COMMIT_STAGED_SESSION = LuaScript(
    f"""{INSPECT_SESSION_LUA}
local previous_head_id, new_head_id, entry_count, owner = unpack(ARGV, 1, 4)
local last_write_time, expiry_time, marks = unpack(ARGV, 5, 7)
if head_id ~= previous_head_id then return 0 end
if #KEYS == 8 then
  -- KEYS 5 to 8 are those of a staged log, which replaces the session's.
  if redis.call('XLEN', KEYS[6]) ~= tonumber(entry_count) then return 0 end
  redis.call('UNLINK', KEYS[2], KEYS[3], KEYS[8])
  redis.call('RENAME', KEYS[6], KEYS[2])
  if redis.call('EXISTS', KEYS[7]) == 1 then redis.call('RENAME', KEYS[7], KEYS[3]) end
elseif not is_intact then
  return 0
end
if new_head_id == '{DELETED_HEAD_ID}'
  and (previous_head_id == '' or previous_head_id == new_head_id) then
  redis.call('UNLINK', unpack(KEYS))
end
if redis.call('XLEN', KEYS[2]) ~= tonumber(entry_count) then return 0 end

redis.call('UNLINK', KEYS[1])
redis.call('HSET', KEYS[1], 'tip', new_head_id)
if new_head_id ~= '{DELETED_HEAD_ID}' then
  for i = 8, #ARGV, 2 do redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1]) end
  for mark in string.gmatch(marks, '%S+') do redis.call('HSET', KEYS[3], mark, 1) end
  if owner ~= '' then redis.call('HSET', KEYS[3], '{OWNER_FIELD}', owner) end
  redis.call('HSET', KEYS[3], '{LAST_WRITE_FIELD}', last_write_time)
  redis.call('HSET', KEYS[4], 'life', '{IMPORTED_GENERATION}', 'reserved', 1)
end
is_reserved = true
set_expiry(expiry_time ~= '' and expiry_time)
return 1
""",
)

# The next three scripts use the KEYS of the session index. 1 is a sorted set of session ids. 2 is a
# hash of each id's owner and, under "~" and the id, its tags, one per line. 3 is a sorted set of
# "OWNER\nID", so that each owner's sessions sort together.
_SET_OWNER_LUA = r"""
local function set_owner(id, owner)
  local old_owner = redis.call('HGET', KEYS[2], id)
  if old_owner then
    redis.call('HDEL', KEYS[2], id)
    redis.call('ZREM', KEYS[3], old_owner .. '\n' .. id)
  end
  if owner ~= '' then
    redis.call('HSET', KEYS[2], id, owner)
    redis.call('ZADD', KEYS[3], 0, owner .. '\n' .. id)
  end
end
"""

RESERVE_INDEX_ENTRY = LuaScript(
    rf"""{_SET_OWNER_LUA}
local id, owner, now, max_sessions, max_owner_sessions = unpack(ARGV)
if owner ~= '' and max_owner_sessions ~= '' and redis.call('HGET', KEYS[2], id) ~= owner then
  local owner_session_count =
    redis.call('ZLEXCOUNT', KEYS[3], '[' .. owner .. '\n', '(' .. owner .. '\v')
  if owner_session_count >= tonumber(max_owner_sessions) then
    return {AppendResult.OWNER_FULL:d}
  end
end
if max_sessions ~= '' and not redis.call('ZSCORE', KEYS[1], id) then
  if redis.call('ZCARD', KEYS[1]) >= tonumber(max_sessions) then
    return {AppendResult.STORE_FULL:d}
  end
end
redis.call('ZADD', KEYS[1], now, id)
set_owner(id, owner)
return {AppendResult.STORED:d}
""",
)

ADD_INDEX_TAGS = LuaScript(
    r"""
local id = ARGV[1]
local tags = redis.call('HGET', KEYS[2], '~' .. id) or ''
for i = 2, #ARGV do
  if redis.call('ZADD', KEYS[3], 0, ARGV[i] .. '\n' .. id) == 1 then
    tags = tags .. ARGV[i] .. '\n'
  end
end
redis.call('HSET', KEYS[2], '~' .. id, tags)
""",
)

UPDATE_INDEX_ENTRY = LuaScript(
    rf"""{_SET_OWNER_LUA}
local id, owner, score, expected_score = unpack(ARGV)
if expected_score
  and tonumber(redis.call('ZSCORE', KEYS[1], id) or 0) ~= tonumber(expected_score) then
  return
end
if score == '' then redis.call('ZREM', KEYS[1], id) else redis.call('ZADD', KEYS[1], score, id) end
set_owner(id, owner)
if score == '' then
  for tag in string.gmatch(redis.call('HGET', KEYS[2], '~' .. id) or '', '[^\n]+\n') do
    redis.call('ZREM', KEYS[3], tag .. id)
  end
  redis.call('HDEL', KEYS[2], '~' .. id)
end
""",
    "allow-oom",
)

SET_PRESENCE = LuaScript(
    "redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) redis.call('EXPIRE', KEYS[1], ARGV[3])"
)
GET_PRESENCE = LuaScript("return redis.call('HGETALL', KEYS[1])", "no-writes")

FIND_CONFIG_PROBLEMS = LuaScript(
    f"{READ_GENERATION_LUA}{CHECK_CONFIG_LUA}return find_config_problems(ARGV[1])", "no-writes"
)

# It does not declare no-writes, so it also fails on a Redis that is full or read-only.
PING = LuaScript(
    f"{CHECK_CONFIG_LUA}return build_config_error(ARGV[1]) or 1", waits_for_replica=True
)
