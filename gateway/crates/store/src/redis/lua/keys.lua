-- Plugins' own keys: for each namespace a hash of values, and a sorted set of when they expire.

-- The size of each namespace that has keys.
local NAMESPACES = prefix .. 'namespaces'
local SWAPPED, DIFFERS, NO_ROOM = 1, 0, -1
local MAX_NAMESPACE_BYTES, KEY_BYTES = 16 * 1024 * 1024, 64
-- A swap that finds no room removes expired keys, this many at a time, until it does.
local KEYS_PER_RESCUE = 1000

local function values_of(namespace) return prefix .. 'keys:' .. namespace end
local function expiries_of(namespace) return prefix .. 'key-expiry:' .. namespace end
-- The grant that wrote each key, and the size of each grant's keys. Other keys are in neither.
local function owners_of(namespace) return prefix .. 'key-owners:' .. namespace end
local function shares_of(namespace) return prefix .. 'key-shares:' .. namespace end

local function has_expired(namespace, key)
  return (tonumber(call('ZSCORE', expiries_of(namespace), key)) or math.huge) <= now
end

local function get_key(namespace, key)
  local value = call('HGET', values_of(namespace), key)
  return value and not has_expired(namespace, key) and value
end

local function size_of_key(namespace, key)
  local values = values_of(namespace)
  if call('HEXISTS', values, key) == 0 then return 0 end
  return #key + call('HSTRLEN', values, key) + KEY_BYTES
end

local function resize(sizes, name, change)
  if call('HINCRBY', sizes, name, whole(change)) <= 0 then call('HDEL', sizes, name) end
end

local function remove_key(namespace, key)
  local size, owner = size_of_key(namespace, key), call('HGET', owners_of(namespace), key)
  call('ZREM', expiries_of(namespace), key)
  if call('HDEL', values_of(namespace), key) == 1 then resize(NAMESPACES, namespace, -size) end
  if owner then
    call('HDEL', owners_of(namespace), key)
    resize(shares_of(namespace), owner, -size)
  end
end

-- As `shares::has_room` in the base crate.
local function has_room(namespace, owner, more)
  local used, held = tonumber(call('HGET', NAMESPACES, namespace)) or 0, 0
  if more <= 0 or used + more <= MAX_NAMESPACE_BYTES then return true end
  if owner == '' then
    held = used
    for _, size in ipairs(call('HVALS', shares_of(namespace))) do held = held - size end
  else
    held = tonumber(call('HGET', shares_of(namespace), owner)) or 0
  end
  return held + more <= MAX_NAMESPACE_BYTES / 4 - math.max(used - MAX_NAMESPACE_BYTES, 0)
end

-- Tells how many it removed.
local function remove_expired_keys(namespace, by, budget)
  local keys = call('ZRANGEBYSCORE', expiries_of(namespace), '-inf', whole(by), 'LIMIT', 0, budget)
  for _, key in ipairs(keys) do remove_key(namespace, key) end
  return #keys
end

local function next_swap()
  return {namespace = text(), key = text(), expected = optional(), value = optional(), ttl = number(),
    owner = text()}
end

local function swap_key(swap)
  local namespace, key = swap.namespace, swap.key
  if get_key(namespace, key) ~= swap.expected then return DIFFERS end
  if not swap.value then
    remove_key(namespace, key)
    return SWAPPED
  end
  local size = #key + #swap.value + KEY_BYTES
  while not has_room(namespace, swap.owner, size - size_of_key(namespace, key)) do
    if remove_expired_keys(namespace, now, KEYS_PER_RESCUE) == 0 then return NO_ROOM end
  end
  local old_size, old_owner = size_of_key(namespace, key), call('HGET', owners_of(namespace), key)
  -- First, since it is what a full Redis refuses.
  call('HSET', values_of(namespace), key, swap.value)
  resize(NAMESPACES, namespace, size - old_size)
  if old_owner then resize(shares_of(namespace), old_owner, -old_size) end
  if swap.owner == '' then
    call('HDEL', owners_of(namespace), key)
  else
    call('HSET', owners_of(namespace), key, swap.owner)
    resize(shares_of(namespace), swap.owner, size)
  end
  if swap.ttl then
    call('ZADD', expiries_of(namespace), now + swap.ttl, key)
  else
    call('ZREM', expiries_of(namespace), key)
  end
  return SWAPPED
end
