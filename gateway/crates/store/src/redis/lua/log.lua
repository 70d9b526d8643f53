-- Reads the audit, a few milliseconds' work at a time, since every call waits meanwhile.

-- One step ends when it has spent this much. Reading a row costs 1.
local EFFORT = 400
local MAX_REPLY_BYTES = 2 * 1024 * 1024

local effort = 0

local function entries(first, last, backwards)
  local found = rows_between(first, last)
  for index = 1, backwards and #found / 2 or 0 do
    found[index], found[#found + 1 - index] = found[#found + 1 - index], found[index]
  end
  effort = effort + 1 + #found
  return found
end

local function block_of(id)
  local first = id - id % BLOCK
  return first, first + BLOCK - 1
end

local function group_of(row) return '["' .. row[OUTCOME] .. '",' .. row[WHO] .. ',' .. row[CAUSE] .. ']' end

local function count(groups, group, calls, latest)
  local sum = groups[group] or {0, 0}
  groups[group] = {sum[1] + calls, math.max(sum[2], latest)}
end

-- A block's earliest and latest time, and its calls by group as JSON. It is made by the first
-- reader that needs it, so that writing a row costs nothing more.
local function summary(id)
  local key = block_key(id)
  local kept = call('HMGET', key, 'earliest', 'latest', 'groups')
  effort = effort + 2
  if kept[1] then return tonumber(kept[1]), tonumber(kept[2]), kept[3] end
  local first, last = block_of(id)
  local earliest, latest, groups = math.huge, 0, {}
  for _, entry in ipairs(entries(first, last)) do
    local row = entry[2]
    local time = tonumber(row[TIME])
    earliest, latest = math.min(earliest, time), math.max(latest, time)
    if row[TYPE] ~= 'event' then count(groups, group_of(row), 1, time) end
  end
  groups = cjson.encode(groups)
  if may_write and last <= audit_last and earliest <= latest then
    -- A Redis that is full can still be read.
    redis.pcall('HSET', key, 'earliest', whole(earliest), 'latest', whole(latest), 'groups', groups)
  end
  return earliest, latest, groups
end

-- Counts the calls from a time on, by bucket and group. Gives the id at which to go on, or false.
function reads.count()
  local id, since, start, width = next_id(number()), number(), number(), number()
  local buckets = {}
  local function bucket_of(time)
    local bucket = floor((time - start) / width)
    buckets[bucket] = buckets[bucket] or {}
    return buckets[bucket]
  end
  while id <= audit_last and effort < EFFORT do
    local first, last = block_of(id)
    local earliest, latest, groups = summary(id)
    if latest >= since and earliest <= latest then
      if earliest >= since and bucket_of(earliest) == bucket_of(latest) then
        for group, sum in pairs(cjson.decode(groups)) do
          count(bucket_of(earliest), group, sum[1], sum[2])
          effort = effort + 1
        end
      else
        for _, entry in ipairs(entries(first, last)) do
          local row = entry[2]
          local time = tonumber(row[TIME])
          if time >= since and row[TYPE] ~= 'event' then count(bucket_of(time), group_of(row), 1, time) end
        end
      end
    end
    id = next_id(last + 1)
  end
  local sums = {}
  for bucket, groups in pairs(buckets) do
    for group, sum in pairs(groups) do sums[#sums + 1] = {bucket, group, sum[1], sum[2]} end
  end
  return {id <= audit_last and id, sums}
end

local function ending_of(id, row)
  return (row[TYPE] == 'admitted' or row[OUTCOME] == 'limited')
    and call('HGET', block_key(id), format('%d@%s', id, row[TIME]))
end

-- As `Entry::status` gives it.
local STATUSES = {withheld = 'withheld', interrupted = 'interrupted', unsent = 'failed', lost = 'failed',
  timeout = 'failed'}
local function status_of(id, row)
  local result = row[TYPE] == 'admitted' and (ending_of(id, row) or ''):match('^%[%w+,%["(%a+)')
  return STATUSES[result] or row[OUTCOME]
end

-- The rest of the arguments. Gives the times, the status or '', and two tests: of a row's fields, and of all.
local function next_filter()
  local since, before, shadow, status = number(), number(), text() == '1', text()
  local places, needles = {outcome = OUTCOME, who = WHO, cause = CAUSE, approval = APPROVAL, about = ABOUT}, {}
  while has_more() do needles[#needles + 1] = {places[text()], text()} end

  local function has_needles(row)
    for _, needle in ipairs(needles) do
      local place, wanted = needle[1], needle[2]
      if place == OUTCOME or place == APPROVAL then
        if row[place] ~= wanted then return false end
      elseif not row[place]:find(wanted, 1, true) then
        return false
      end
    end
    return true
  end
  local function matches(id, row)
    local time = tonumber(row[TIME])
    return time >= (since or 0) and time < (before or math.huge) and has_needles(row)
      and (status == '' or status_of(id, row) == status)
      and (not shadow or row[SHADOW] ~= '' or (ending_of(id, row) or ''):find(',"shadow",', 1, true))
  end
  return since, before, status, has_needles, matches
end

-- Counts a row in `groups`, a list of {is a call, status, approval, who, rows} that is also keyed by those.
local function add_to(groups, id, row)
  local is_call, status = row[TYPE] == 'event' and 0 or 1, status_of(id, row)
  local key = table.concat({is_call, status, row[APPROVAL], row[WHO]}, ' ')
  if not groups[key] then
    groups[key] = {is_call, status, row[APPROVAL], row[WHO], 0}
    groups[#groups + 1] = groups[key]
  end
  groups[key][5] = groups[key][5] + 1
end

-- A block's groups. They are kept with the number of the block's fields, which a call's ending raises.
local function tally(id)
  local key, first, last = block_key(id), block_of(id)
  local kept, fields = call('HGET', key, 'tally'), call('HLEN', key)
  if kept then
    local fields_then, groups = cmsgpack.unpack(kept)
    effort = effort + 1 + floor(#groups / 8)
    if fields_then == fields then return groups end
  end
  local groups = {}
  for _, entry in ipairs(entries(first, last)) do add_to(groups, id_of(entry), entry[2]) end
  groups = {unpack(groups)}
  if may_write and last <= audit_last and #groups > 0 then
    redis.pcall('HSET', key, 'tally', cmsgpack.pack(kept and fields or fields + 1, groups))
  end
  return groups
end

-- Counts the rows that match, from an id backwards. Gives the id at which to go on or false, the effort
-- spent on blocks within the times, the time that it has reached, and the groups, each with a time.
function reads.summarise()
  local id, start, width, is_coarse = next_id(math.min(number(), audit_last), true), number(), number(), text() == '1'
  local since, before, status, has_needles, matches = next_filter()
  local found, spent, reached = {}, 0, 0
  local function bucket_of(time) return start + floor((time - start) / width) * width end
  local function give(time, group) found[#found + 1] = {time, group[1], group[2], group[3], group[5]} end
  since, before = since or 0, before or math.huge
  while id > 0 and effort < EFFORT do
    local first, last = block_of(id)
    local earliest, latest = summary(id)
    if earliest <= latest and latest >= since and earliest < before then
      local effort_before = effort
      if is_coarse and earliest >= since and latest < before and bucket_of(earliest) == bucket_of(latest) then
        for _, group in ipairs(tally(id)) do
          if (status == '' or group[2] == status) and has_needles({[WHO] = group[4]}) then give(latest, group) end
        end
      else
        local buckets = {}
        for _, entry in ipairs(entries(first, last)) do
          if matches(id_of(entry), entry[2]) then
            local bucket = bucket_of(tonumber(entry[2][TIME]))
            buckets[bucket] = buckets[bucket] or {}
            add_to(buckets[bucket], id_of(entry), entry[2])
          end
        end
        for bucket, groups in pairs(buckets) do
          for _, group in ipairs(groups) do give(bucket, group) end
        end
      end
      spent, reached = spent + effort - effort_before, earliest
    end
    id = next_id(first - 1, true)
  end
  return {id > 0 and id, spent, reached, found}
end

-- Finds the rows that match. Gives the id at which to go on or false, the newest id, and the rows.
function reads.search()
  local first, last = next_id(number()), math.min(number(), audit_last)
  local backwards, limit, is_for_events = text() == '1', number(), text() == '1'
  local since, before, status, _, matches = next_filter()

  local function may_hold_some(id)
    if since or before then
      local earliest, latest = summary(id)
      if latest < (since or 0) or earliest >= (before or math.huge) then return false end
    end
    if not is_for_events or status == '' then return true end
    -- Few blocks have such events, and the console looks for outages with each summary.
    for _, group in ipairs(tally(id)) do
      if group[1] == 0 and group[2] == status then return true end
    end
    return false
  end

  local rows, bytes, step = {}, 0, backwards and -1 or 1
  local id = backwards and last or first
  local function result() return {id >= first and id <= last and id, audit_last, rows} end
  while id >= first and id <= last and effort < EFFORT do
    local low, high = block_of(id)
    if backwards then low, high = math.max(low, first), id else low, high = id, math.min(high, last) end
    for _, entry in ipairs(may_hold_some(id) and entries(low, high, backwards) or {}) do
      local row = entry[2]
      id = id_of(entry)
      if matches(id, row) then
        rows[#rows + 1] = {id, tonumber(row[TIME]), row[TYPE], row[OUTCOME], row[WHO], row[CAUSE],
          row[APPROVAL], row[SHADOW], row[ABOUT], ending_of(id, row),
          call('HGET', block_key(id), format('values:%d', id))}
        bytes, effort = bytes + row[SIZE], effort + 1
        if #rows >= limit or bytes >= MAX_REPLY_BYTES then
          id = id + step
          return result()
        end
      end
    end
    id = next_id((backwards and low or high) + step, backwards)
  end
  return result()
end

function reads.definition() return call('HGET', prefix .. 'definitions', text()) end
