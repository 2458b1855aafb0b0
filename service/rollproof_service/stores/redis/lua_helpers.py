"""Lua fragments that inspect the Redis server and a session's keys before a script writes.

The checks run inside each script, since a failover or eviction could occur between two commands.
`scripts.py` describes the keys.
"""

from typing import Literal

from rollproof_service.stores.protocol import DELETED_HEAD_ID

type ConfigCheck = Literal["none", "eviction", "all"]
"""Which Redis settings are required. "all" requires an append-only file as well as no eviction."""

LOST_HEAD_ID = "lost"
"""The head id reported for a session whose state key is missing."""
STAGED_GENERATION, IMPORTED_GENERATION = "staged", "adopted"
"""Stored as a session's generation while it is being copied in, and once the copy is committed."""

# Defines `generation`, the replication id. Redis changes it on every start and promotion, and so
# whenever it may have lost writes. The run id would not change on a primary that is demoted and
# promoted again.
READ_GENERATION_LUA = """
local function read_info(section)
  local text = redis.pcall('INFO', section)
  return type(text) == 'string' and text or ''
end
local replication_info = read_info('replication')
local generation = string.match(replication_info, 'master_replid:(%x+)') or 'unknown'
"""

# Requires READ_GENERATION_LUA. The parameter `config_check` is a `ConfigCheck`.
CHECK_CONFIG_LUA = """
local function find_config_problems(config_check)
  if generation == 'unknown' then
    return 'does not let this user run INFO, by which Rollproof detects eviction and failovers'
      .. ' (add +info to the end of its ACL)'
  end
  local problems = {}
  local policy = string.match(read_info('memory'), 'maxmemory_policy:(%S+)')
  if policy and policy ~= 'noeviction' then
    table.insert(problems, 'may evict sessions (CONFIG SET maxmemory-policy noeviction)')
  end
  if config_check == 'all' and string.find(read_info('persistence'), 'aof_enabled:0', 1, true) then
    table.insert(problems, 'keeps no append-only file (CONFIG SET appendonly yes)')
  end
  return table.concat(problems, ' and ')
end
local function build_config_error(config_check)
  local problem = config_check ~= 'none' and find_config_problems(config_check) or ''
  return problem ~= '' and redis.error_reply('BADCONFIG Redis ' .. problem)
end
"""

HAS_REPLICA_LUA = "string.find(replication_info, 'state=online', 1, true)"

RESTART_GRACE_SECONDS = 60 * 60
"""How long a restarted primary waits for its replica. It equals the default repl-backlog-ttl."""

# A primary keeps its replication backlog for repl-backlog-ttl after its last replica disconnects,
# but not across a restart. So the field 'replicated' of a session's standing key holds the run id
# of a primary that had a backlog. Creating or freeing the backlog changes the replication id, which
# forces a seed renewal, and that append updates the field.
TRACK_REPLICAS_LUA = f"""
local function get_run_id() return string.match(read_info('server'), 'run_id:(%x+)') or '' end
local has_backlog = string.find(replication_info, 'repl_backlog_active:1', 1, true)
local function expects_replica()
  if has_backlog then return true end
  local run_id = redis.call('HGET', KEYS[4], 'replicated')
  if not run_id or run_id == get_run_id() then return false end
  local uptime = string.match(read_info('server'), 'uptime_in_seconds:(%d+)')
  return tonumber(uptime or 0) < {RESTART_GRACE_SECONDS}
end
local function is_replica_missing() return not {HAS_REPLICA_LUA} and expects_replica() end
local function record_replication()
  if has_backlog then
    redis.call('HSET', KEYS[4], 'replicated', get_run_id())
  elseif not expects_replica() then
    redis.call('HDEL', KEYS[4], 'replicated')
  end
end
"""

# Defines `head_id`, `is_intact`, `stored_generation`, `is_reserved` and `set_expiry`. Redis evicts
# entire keys, and nothing is appended to a session that lacks one, so a session is intact if its
# keys exist. Earlier releases stored no generation and would recreate an evicted log from its
# middle, so a session without a generation must also have entry 0.
INSPECT_SESSION_LUA = f"""
local function inspect_session()
  local head_id = redis.call('HGET', KEYS[1], 'tip')
  if head_id == '{DELETED_HEAD_ID}' then return head_id, true end
  local stored_generation, is_reserved = unpack(redis.call('HMGET', KEYS[4], 'life', 'reserved'))
  local key_count = redis.call('EXISTS', KEYS[2], KEYS[3])
  if head_id then
    local is_intact = key_count == 2
      and (stored_generation or #redis.call('XRANGE', KEYS[2], '0-1', '0-1') == 1)
    return head_id, is_intact, stored_generation, is_reserved
  end
  if key_count == 0 and is_reserved then return '{DELETED_HEAD_ID}', true end
  if stored_generation == '{STAGED_GENERATION}' or (key_count == 0 and not stored_generation) then
    return '', true
  end
  return '{LOST_HEAD_ID}', false
end
local head_id, is_intact, stored_generation, is_reserved = inspect_session()

local function set_expiry(expiry_time)
  for i, key in ipairs(KEYS) do
    if not expiry_time or (i == 4 and is_reserved) then
      redis.call('PERSIST', key)
    else
      redis.call('EXPIREAT', key, expiry_time)
    end
  end
end
"""
