-- Plugins' own keys: for each namespace a hash of values, and a sorted set of when they expire.

-- The size of each namespace that has keys.
local NAMESPACES = prefix .. 'namespaces'
local SWAPPED, DIFFERS, NO_ROOM = 1, 0, -1
local MAX_NAMESPACE_BYTES, KEY_BYTES = 16 * 1024 * 1024, 64
-- A swap that finds no room removes expired keys, this many at a time, until it does.
local KEYS_PER_RESCUE = 1000

local function values_of(namespace) return prefix .. 'keys:' .. namespace end
local function expiries_of(namespace) return prefix .. 'key-expiry:' .. namespace end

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

local function resize(namespace, change)
  if call('HINCRBY', NAMESPACES, namespace, whole(change)) <= 0 then call('HDEL', NAMESPACES, namespace) end
end

local function remove_key(namespace, key)
  local size = size_of_key(namespace, key)
  call('ZREM', expiries_of(namespace), key)
  if call('HDEL', values_of(namespace), key) == 1 then resize(namespace, -size) end
end

-- Tells how many it removed.
local function remove_expired_keys(namespace, by, budget)
  local keys = call('ZRANGEBYSCORE', expiries_of(namespace), '-inf', whole(by), 'LIMIT', 0, budget)
  for _, key in ipairs(keys) do remove_key(namespace, key) end
  return #keys
end

local function next_swap()
  return {namespace = text(), key = text(), expected = optional(), value = optional(), ttl = number()}
end

local function swap_key(swap)
  local namespace, key = swap.namespace, swap.key
  if get_key(namespace, key) ~= swap.expected then return DIFFERS end
  if not swap.value then
    remove_key(namespace, key)
    return SWAPPED
  end
  local function growth()
    local change = #key + #swap.value + KEY_BYTES - size_of_key(namespace, key)
    local used = tonumber(call('HGET', NAMESPACES, namespace)) or 0
    return used + change <= MAX_NAMESPACE_BYTES and change
  end
  local change = growth()
  while not change do
    if remove_expired_keys(namespace, now, KEYS_PER_RESCUE) == 0 then return NO_ROOM end
    change = growth()
  end
  call('HSET', values_of(namespace), key, swap.value)
  resize(namespace, change)
  if swap.ttl then
    call('ZADD', expiries_of(namespace), now + swap.ttl, key)
  else
    call('ZREM', expiries_of(namespace), key)
  end
  return SWAPPED
end
