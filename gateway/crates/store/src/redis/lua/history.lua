-- Plugins' histories: a list for each, a hash of their sizes, and a sorted set of when they expire.

local HISTORY_SIZES, HISTORY_EXPIRY = prefix .. 'history-sizes', prefix .. 'history-expiry'
-- The grant whose call began each, and those grants by the size of their histories.
local HISTORY_OWNERS, HISTORY_SHARES = prefix .. 'history-owners', prefix .. 'history-shares'
-- The field of HISTORY_SIZES for their sum. No history has this name.
local ALL_HISTORIES = ''
-- As `src/history.rs` has them.
local MAX_HISTORY_BYTES, TRIMMED_BYTES, MAX_TOTAL_BYTES, ENTRY_BYTES = 1048576, 917504, 67108864, 64

local function next_history()
  local namespace = text()
  return whole(#namespace) .. ':' .. namespace .. text()
end

local function entries_of(name) return prefix .. 'history:' .. name end

local function is_live(name) return (tonumber(call('ZSCORE', HISTORY_EXPIRY, name)) or 0) > now end

-- As HISTORY_EXPIRY, for one owner.
local function histories_of(owner) return prefix .. 'histories-of:' .. owner end

-- Gives its size.
local function resize_history(name, owner, change)
  if call('HINCRBY', HISTORY_SIZES, ALL_HISTORIES, whole(change)) <= 0 then
    call('HDEL', HISTORY_SIZES, ALL_HISTORIES)
  end
  if tonumber(call('ZINCRBY', HISTORY_SHARES, whole(change), owner)) <= 0 then call('ZREM', HISTORY_SHARES, owner) end
  return call('HINCRBY', HISTORY_SIZES, name, whole(change))
end

local function remove_history(name)
  local owner = call('HGET', HISTORY_OWNERS, name) or ''
  call('UNLINK', entries_of(name))
  resize_history(name, owner, -(tonumber(call('HGET', HISTORY_SIZES, name)) or 0))
  call('HDEL', HISTORY_SIZES, name)
  call('HDEL', HISTORY_OWNERS, name)
  call('ZREM', HISTORY_EXPIRY, name)
  call('ZREM', histories_of(owner), name)
end

local function append(name, entry, ttl, owner)
  if not is_live(name) then
    if call('HEXISTS', HISTORY_SIZES, name) == 1 then remove_history(name) end
    call('HSET', HISTORY_OWNERS, name, owner)
  end
  owner = call('HGET', HISTORY_OWNERS, name) or ''
  call('RPUSH', entries_of(name), entry)
  call('ZADD', HISTORY_EXPIRY, 'GT', whole(now + ttl), name)
  call('ZADD', histories_of(owner), 'GT', whole(now + ttl), name)
  local size, freed = resize_history(name, owner, #entry + ENTRY_BYTES), 0
  if size <= MAX_HISTORY_BYTES then return end
  while size - freed > TRIMMED_BYTES do
    local oldest = call('LPOP', entries_of(name))
    freed = oldest and freed + #oldest + ENTRY_BYTES or size
  end
  resize_history(name, owner, -freed)
end

local function read_history(name)
  return is_live(name) and call('LRANGE', entries_of(name), 0, -1) or {}
end

-- Removes those that have expired or are too much. Tells whether more may be left.
local function sweep_histories(by, budget)
  for _ = 1, budget do
    local first = call('ZRANGE', HISTORY_EXPIRY, 0, 0, 'WITHSCORES')
    local total = tonumber(call('HGET', HISTORY_SIZES, ALL_HISTORIES)) or 0
    if #first == 0 then return false end
    if tonumber(first[2]) > by then
      if total <= MAX_TOTAL_BYTES then return false end
      first = call('ZRANGE', histories_of(call('ZRANGE', HISTORY_SHARES, -1, -1)[1]), 0, 0)
    end
    remove_history(first[1])
  end
  return true
end
