-- An approval is a hash. Sorted sets find those that wait, that match a call, and that have run out.

local PENDING = prefix .. 'approvals:pending'
-- By expiry: the pending and approved ones, and the others.
local OPEN, CLOSED = prefix .. 'approvals:open', prefix .. 'approvals:closed'
-- How many are pending and how large their arguments are, in all and for each grant.
local LOAD = prefix .. 'approvals:load'
-- Those that are approved for more than one call, in the order of their decisions.
local STANDING = prefix .. 'approvals:standing'

local function approval_key(id) return prefix .. 'approval:' .. id end
local function matches_of(fingerprint) return prefix .. 'approvals:of:' .. fingerprint end
-- `key` is a fingerprint, or for any arguments a scope.
local function standing_for(key) return prefix .. 'approvals:standing:' .. key end
local function standing_of(grant) return prefix .. 'approvals:standing-of:' .. grant end
local function outbox_of(webhook) return prefix .. 'approvals:outbox:' .. webhook end

-- Its `state` is as of now, though the sweep may not have come to it yet.
local function load_approval(id)
  local key = approval_key(id)
  local it = call('HMGET', key, 'state', 'expires', 'grant', 'fingerprint', 'size', 'webhook', 'standing_key')
  if not it[1] then return nil end
  local expires = tonumber(it[2])
  local is_overdue = (it[1] == 'pending' or it[1] == 'approved') and expires <= now
  return {id = id, key = key, state = is_overdue and 'expired' or it[1], stored_state = it[1],
    expires = expires, grant = it[3], fingerprint = it[4], size = tonumber(it[5]), webhook = it[6],
    standing_key = it[7]}
end

local function add_load(grant, count, bytes)
  for _, whose in ipairs({'', ':' .. grant}) do
    call('HINCRBY', LOAD, 'bytes' .. whose, whole(bytes))
    if call('HINCRBY', LOAD, 'count' .. whose, count) <= 0 then
      call('HDEL', LOAD, 'count' .. whose, 'bytes' .. whose)
    end
  end
end

local function set_state(approval, state)
  if approval.stored_state == 'pending' then
    call('HDEL', approval.key, 'arguments')
    call('ZREM', PENDING, approval.id)
    add_load(approval.grant, -1, -approval.size)
  end
  call('HSET', approval.key, 'state', state)
  if state ~= 'approved' then
    call('ZREM', OPEN, approval.id)
    call('ZADD', CLOSED, whole(approval.expires), approval.id)
    if approval.standing_key then
      call('HDEL', approval.key, 'standing_arguments')
      call('ZREM', STANDING, approval.id)
      call('SREM', standing_for(approval.standing_key), approval.id)
      call('SREM', standing_of(approval.grant), approval.id)
    end
  end
  if state == 'used' or state == 'expired' then
    call('ZREM', matches_of(approval.fingerprint), approval.id)
  end
end

-- A standing one only leaves its matches, once the held call has run. A repeat is then a new call,
-- with an id of its own.
local function spend(approval, row)
  if not approval.standing_key then return set_state(approval, 'used') end
  if cjson.decode(call('HGET', approval.key, 'about')).call == cjson.decode(row.about).call then
    call('ZREM', matches_of(approval.fingerprint), approval.id)
  end
end

-- Records what has run out, and tells how many.
local function expire_approvals(budget)
  local ids = call('ZRANGEBYSCORE', OPEN, '-inf', NOW, 'LIMIT', 0, budget)
  for _, id in ipairs(ids) do
    call('ZREM', OPEN, id)
    local approval = load_approval(id)
    if approval then
      set_state(approval, 'expired')
      local event = call('HMGET', approval.key, 'event_who', 'event_about')
      add_row('event', {outcome = 'expired', who = event[1], cause = 'null', approval = id, shadow = '',
        about = event[2], values = ''})
    end
  end
  return #ids
end
