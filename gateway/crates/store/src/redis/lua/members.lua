-- Counters of different values, which are called their members.
--
-- Each is a counter whose total stays zero, with a sorted set of its members by their latest use.
-- An expired member stays until its place is needed. A hash has each member's last few uses, as
-- `ROW@TIME`, so that a refund takes back its own use and no other.

-- As `src/model.rs` has it.
local REFUNDABLE_USES = 8

local function load_members(name, span)
  local counter = load_counter(name, span)
  if not counter.members then
    counter.members, counter.uses = prefix .. 'members:' .. name, prefix .. 'uses:' .. name
    counter.size = counter.exists and call('ZCARD', counter.members) or 0
  end
  return counter
end

local function time_of(use) return use:match('@(%d+)') end

-- A use that stands for all before it, and that no refund names.
local function kept_at(time) return '0@' .. time end

-- Oldest first.
local function uses_of(counter, member)
  local uses = {}
  for use in (call('HGET', counter.uses, member) or ''):gmatch('%S+') do uses[#uses + 1] = use end
  return uses
end

local function write_member(counter, member, uses)
  counter.size = counter.size + call('ZADD', counter.members, time_of(uses[#uses]), member)
  call('HSET', counter.uses, member, table.concat(uses, ' '))
end

local function remove_member(counter, member)
  counter.size = counter.size - call('ZREM', counter.members, member)
  call('HDEL', counter.uses, member)
end

-- Otherwise a clock that was once set years ahead would keep the counter full for years.
local function move_members_to_present(counter)
  for _, member in ipairs(call('ZRANGEBYSCORE', counter.members, '(' .. NOW, '+inf')) do
    write_member(counter, member, {kept_at(NOW)})
  end
  counter.latest, counter.listed, counter.changed = now, 0, true
end

-- For how long a member that was last used at `used` still counts.
local function time_left_of(counter, used)
  return math.max((counter.hits and math.min(used, now) or counter.latest) + counter.span - now, 0)
end

-- Notes that the call whose charges start at `start` uses `member`.
local function want_member(counter, start, member)
  if counter.wanted_at ~= start then
    counter.wanted_at, counter.want = start, {members = {}, is_live = {}, ranks = {}, waits = {}, max = FOREVER}
  end
  local want = counter.want
  if want.is_live[member] ~= nil then return end
  local used = counter.exists and call('ZSCORE', counter.members, member)
  want.members[#want.members + 1] = member
  want.is_live[member] = used and time_left_of(counter, tonumber(used)) > 0 or false
  if used then want.ranks[#want.ranks + 1] = call('ZRANK', counter.members, member) end
end

local function wait_for_room(counter, max)
  local want = counter.want
  local room = max - #want.members
  if room < 0 then return FOREVER end
  -- Of the other members, the oldest must have expired, up to this one.
  local rank = counter.size - #want.ranks - room - 1
  if rank < 0 then return 0 end
  table.sort(want.ranks)
  for _, own in ipairs(want.ranks) do
    if own <= rank then rank = rank + 1 end
  end
  return time_left_of(counter, tonumber(call('ZRANGE', counter.members, rank, rank, 'WITHSCORES')[2]))
end

-- In how many milliseconds the charge for one of the wanted members fits under `max`; 0 if it does now.
local function wait_for_member(counter, member, max)
  local want, most = counter.want, tonumber(max)
  want.max = math.min(want.max, most)
  if not counter.max or most < tonumber(counter.max) then counter.max = max end
  if want.is_live[member] then return 0 end
  want.waits[max] = want.waits[max] or wait_for_room(counter, most)
  return want.waits[max]
end

-- Adds or renews the wanted members, once, for the call with that row.
local function take_members(counter, row)
  local want = counter.want
  if not want then return end
  -- What is there is of another fixed window.
  if not counter.exists then call('UNLINK', counter.members, counter.uses) end
  for _, member in ipairs(want.members) do
    local uses = uses_of(counter, member)
    uses[#uses + 1] = format('%d@%s', row, NOW)
    if #uses > REFUNDABLE_USES + 1 then table.remove(uses, 1) end
    if #uses > REFUNDABLE_USES then uses[1] = kept_at(time_of(uses[1])) end
    write_member(counter, member, uses)
  end
  counter.want, counter.exists, counter.changed = nil, true, true
  if not counter.hits then return end
  counter.latest = now
  local surplus, edge = counter.size - want.max, whole(now - counter.span)
  if surplus <= 0 then return end
  for _, member in ipairs(call('ZRANGEBYSCORE', counter.members, '-inf', edge, 'LIMIT', 0, surplus)) do
    remove_member(counter, member)
  end
end

-- Undoes one use, unless it is no longer on record.
local function give_back_member(counter, row, time, member)
  if not counter.exists then return end
  local uses, refunded = uses_of(counter, member), format('%d@%d', row, time)
  for index, use in ipairs(uses) do
    if use == refunded then
      table.remove(uses, index)
      if #uses == 0 then return remove_member(counter, member) end
      return write_member(counter, member, uses)
    end
  end
end

-- How many members are live, and from when the one that expires first counts.
local function live_members(counter)
  if not counter.hits then return counter.size, counter.latest end
  local edge = format('(%d', now - counter.span)
  local oldest = call('ZRANGEBYSCORE', counter.members, edge, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)
  return call('ZCOUNT', counter.members, edge, '+inf'), tonumber(oldest[2])
end
