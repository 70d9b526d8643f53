-- Stores the audit's chain, and reads rows as it needs them. The gateway does the hashing.

local CHAIN, LINKS = prefix .. 'audit-chain', prefix .. 'audit-links'
local MAX_REPLY_BYTES = 2 * 1024 * 1024

local function ending_field(id, time) return format('%d@%s', id, time or '') end

-- The id, the number of fields and their text, the values and the ending.
local function stored(entry)
  local id, row = id_of(entry), entry[2]
  local more = call('HMGET', block_key(id), format('values:%d', id), ending_field(id, row[TIME]))
  return {id, #row, table.concat(row, '\0'), more[1], more[2]}
end

-- Adds a row to a reply, and tells whether that is full.
local bytes = 0
local function add_stored(rows, entry)
  local it = stored(entry)
  rows[#rows + 1], bytes = it, bytes + #it[3] + #(it[4] or '')
  return bytes >= MAX_REPLY_BYTES
end

-- Up to a block of rows. Gives the id after which to go on or false, the newest id, and the rows.
function reads.rows()
  local first, rows = next_id(number() + 1), {}
  local last = first + BLOCK - 1
  for _, entry in ipairs(rows_between(first, last)) do
    if add_stored(rows, entry) then
      last = math.max(first, id_of(entry))
      break
    end
  end
  return {last < audit_last and last, audit_last, rows}
end

-- The ids of rows before row 1, as text, since a score need not be whole.
function reads.strays()
  local limit, ids = number(), {}
  local kept = call('ZRANGEBYSCORE', KEPT, '-inf', '(1', 'WITHSCORES', 'LIMIT', 0, limit)
  for index = 2, #kept, 2 do ids[#ids + 1] = kept[index] end
  for _ in ipairs(call('XRANGE', AUDIT, '-', '0', 'COUNT', limit)) do
    if #ids < limit then ids[#ids + 1] = '0' end
  end
  return ids
end

function reads.ended()
  local rows = {}
  while has_more() do
    local id, time = number(), text()
    local entry = call('HEXISTS', block_key(id), ending_field(id, time)) == 1 and rows_between(id, id)[1]
    if entry and add_stored(rows, entry) then break end
  end
  return rows
end

function reads.state()
  local live = tonumber(call('HGET', META, 'audit_live_groups')) or 0
  return {call('GET', CHAIN), live, call('LRANGE', REMOVALS, 0, number() - 1)}
end

function reads.links()
  local found, links = call('ZRANGEBYSCORE', LINKS, text(), '+inf', 'WITHSCORES', 'LIMIT', 0, text()), {}
  for index = 1, #found, 2 do links[#links + 1] = {tonumber(found[index + 1]), found[index]} end
  return links
end

function reads.leaves()
  local found = {}
  while has_more() do
    local owner, last = text(), text()
    found[#found + 1] = call('ZRANGEBYSCORE', leaves_of(owner), last, last)
  end
  return found
end

function writes.extend()
  local old_tip, tip, link_number, link = optional(), text(), text(), text()
  local removals, first_kept, added = text(), text(), 0
  if call('GET', CHAIN) ~= old_tip then return 0 end
  call('SET', CHAIN, tip)
  call('ZADD', LINKS, link_number, link)
  call('ZREMRANGEBYSCORE', LINKS, '-inf', '(' .. first_kept)
  call('LTRIM', REMOVALS, removals, -1)
  while has_more() do
    local owner, last, leaves = text(), number(), text()
    -- Retention may have taken the rows meanwhile, and would not come back for their leaves.
    if next_id(last) == last then added = added + call('ZADD', leaves_of(owner), whole(last), leaves) end
  end
  call('HINCRBY', META, 'audit_live_groups', added)
  call('HSET', META, 'format', whole(FORMAT))
  return 1
end
