-- Quota counters. Each is read once and written once by a script.
--
-- A fixed counter holds the total of one window. A sliding counter's total runs on for ever, and a
-- hit notes what it was before each millisecond with a charge. The use since any moment is then
-- one seek and a subtraction.

-- Lua's numbers are exact to 2^53, so an amount is two: high * BASE + low.
local BASE = 1e12

local function big(digits)
  if #digits <= 12 then return 0, tonumber(digits) end
  return tonumber(digits:sub(1, -13)), tonumber(digits:sub(-12))
end

local function digits(high, low)
  return high == 0 and whole(low) or format('%d%012d', high, low)
end

local function plus(high, low, more_high, more_low)
  high, low = high + more_high, low + more_low
  if low >= BASE then return high + 1, low - BASE end
  return high, low
end

local function below(high, low, other_high, other_low)
  return high < other_high or (high == other_high and low < other_low)
end

-- Stops at zero.
local function minus(high, low, less_high, less_low)
  if below(high, low, less_high, less_low) then return 0, 0 end
  if low < less_low then return high - less_high - 1, low - less_low + BASE end
  return high - less_high, low - less_low
end

-- The names of the counters, by the time after which they hold nothing.
local COUNTERS = prefix .. 'counters'
-- That time is rounded up for a sliding counter, so that a busy one seldom moves.
local LISTING_STEP = 10000
-- A counter gains at most 1,000 hits a second, and once a second drops up to this many old ones.
local HITS_PER_TRIM = 2000
local FOREVER = math.huge

local function parse_hit(hit)
  local time, before = hit:match('^(%d+):(%d+)$')
  return tonumber(time), big(before)
end

local function add_hit(counter, time, high, low)
  call('ZADD', counter.hits, whole(time), format('%d:%s', time, digits(high, low)))
end

-- The time of the first hit after `time`, and the total before it. Without one, the whole total.
local function hit_after(counter, time)
  local hit = counter.seeks[time]
  if not hit then
    hit = call('ZRANGEBYSCORE', counter.hits, format('(%d', time), '+inf', 'LIMIT', '0', '1')[1]
    if not hit then return nil, counter.high, counter.low end
    hit = {parse_hit(hit)}
    counter.seeks[time] = hit
  end
  return hit[1], hit[2], hit[3]
end

-- Otherwise a clock that was once set years ahead would keep the counter full for years.
local function move_hits_to_present(counter)
  local _, high, low = hit_after(counter, now - 1)
  call('ZREMRANGEBYSCORE', counter.hits, NOW, '+inf')
  add_hit(counter, now, high, low)
  counter.latest, counter.listed, counter.seeks, counter.changed = now, 0, {}, true
end

local counters = {}

-- `span` is in milliseconds, and negative for a sliding window. `latest` is the time of a sliding
-- counter's newest hit, or the start of a fixed one's window. `first_row` is the id of the audit row
-- of the call with which the count began.
local function load_counter(name, span)
  local counter = counters[name]
  if counter then return counter end
  local key = prefix .. 'counter:' .. name
  local stored = call('HMGET', key, 'total', 'max', 'latest', 'listed', 'first_row')
  counter = {key = key, span = math.abs(span), stored_max = stored[2], exists = stored[1],
    latest = tonumber(stored[3]) or -1, listed = tonumber(stored[4]) or 0,
    first_row = tonumber(stored[5]) or 0}
  counter.high, counter.low = big(stored[1] or '0')
  if span < 0 then
    counter.hits, counter.seeks = prefix .. 'hits:' .. name, {}
  elseif counter.latest ~= now - now % span then
    counter.high, counter.low, counter.latest, counter.listed = 0, 0, now - now % span, 0
    counter.exists = false
  end
  counters[name] = counter
  return counter
end

-- Lowers the totals that follow the refunded hits, in one pass for all refunds.
local function apply_refunds(counter)
  local refunds, earliest = counter.refunds, FOREVER
  counter.refunds = nil
  for time in pairs(refunds) do earliest = math.min(earliest, time) end
  local hits = call('ZRANGEBYSCORE', counter.hits, whole(earliest), '+inf')
  if #hits == 0 then return end
  local time, high, low = parse_hit(hits[1])
  call('ZREMRANGEBYSCORE', counter.hits, format('(%d', time), '+inf')
  local back_high, back_low = 0, 0
  for index = 1, #hits do
    local next_time, next_high, next_low = nil, counter.high, counter.low
    if hits[index + 1] then next_time, next_high, next_low = parse_hit(hits[index + 1]) end
    local refund = refunds[time]
    if refund and not below(next_high, next_low, plus(high, low, refund[1], refund[2])) then
      back_high, back_low = plus(back_high, back_low, refund[1], refund[2])
    end
    if next_time then add_hit(counter, next_time, minus(next_high, next_low, back_high, back_low)) end
    time, high, low = next_time, next_high, next_low
  end
  counter.high, counter.low = minus(counter.high, counter.low, back_high, back_low)
  counter.seeks, counter.changed = {}, true
end

-- Undoes a charge, unless its window has passed.
local function give_back_amount(counter, row, time, high, low)
  -- A clock that steps back can begin a window a second time, without the charges of the first.
  if row < counter.first_row then return end
  if counter.hits then
    if time <= now - counter.span then return end
    counter.refunds = counter.refunds or {}
    local earlier = counter.refunds[time] or {0, 0}
    counter.refunds[time] = {plus(earlier[1], earlier[2], high, low)}
  elseif counter.exists and counter.latest == time - time % counter.span then
    counter.high, counter.low = minus(counter.high, counter.low, high, low)
    counter.changed = true
  end
end

-- In how many milliseconds what the call wants fits under `max`; 0 if it does now.
local function wait_for(counter, max)
  local max_high, max_low = big(max)
  if below(max_high, max_low, counter.want_high, counter.want_low) then return FOREVER end
  if not counter.max or below(max_high, max_low, big(counter.max)) then counter.max = max end
  local high, low = plus(counter.high, counter.low, counter.want_high, counter.want_low)
  if not below(max_high, max_low, high, low) then return 0 end
  if not counter.hits then return counter.latest + counter.span - now end

  high, low = minus(high, low, max_high, max_low)
  local edge = now - counter.span
  local first, gone_high, gone_low = hit_after(counter, edge)
  if not below(gone_high, gone_low, high, low) then return 0 end
  -- Find the hit that has to leave the window. It is most often the oldest, so try that first.
  local probe, last = first, counter.latest
  while first < last do
    local time, before_high, before_low = hit_after(counter, probe)
    if time and below(before_high, before_low, high, low) then first = time else last = probe end
    probe = floor((first + last) / 2)
  end
  return first - edge
end

-- Adds what the call with that row wants, once.
local function take_amount(counter, row)
  if counter.want_high + counter.want_low == 0 then return end
  if not counter.exists then counter.first_row, counter.is_new = row, true end
  if counter.hits and now > counter.latest then
    add_hit(counter, now, counter.high, counter.low)
    if floor(now / 1000) > floor(counter.latest / 1000) then
      local old = call('ZCOUNT', counter.hits, '-inf', whole(cutoff() - counter.span))
      if old > 0 then call('ZREMRANGEBYRANK', counter.hits, 0, math.min(old, HITS_PER_TRIM) - 1) end
    end
    counter.latest = now
  end
  counter.high, counter.low = plus(counter.high, counter.low, counter.want_high, counter.want_low)
  counter.want_high, counter.want_low, counter.exists, counter.changed = 0, 0, true, true
end

local function save_counters()
  for name, counter in pairs(counters) do
    if counter.refunds then apply_refunds(counter) end
    local max = counter.max or counter.stored_max
    if counter.exists and (counter.changed or max ~= counter.stored_max) then
      local ends, was_listed = counter.latest + counter.span, counter.listed
      if ends > was_listed then
        counter.listed = counter.hits and ends - ends % LISTING_STEP + LISTING_STEP or ends
      end
      call('HSET', counter.key, 'total', digits(counter.high, counter.low), 'max', max,
        'latest', whole(counter.latest), 'listed', whole(counter.listed))
      if counter.is_new then call('HSET', counter.key, 'first_row', whole(counter.first_row)) end
      if counter.listed ~= was_listed then
        call('ZADD', COUNTERS, whole(counter.listed), name)
        -- The sweep removes it. Format 1 left that to Redis, which believes any step of its clock.
        call('PERSIST', counter.key)
        if counter.hits then call('PERSIST', counter.hits) end
      end
    end
  end
end
