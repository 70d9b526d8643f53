-- For wrk: sends a call with a new id each time, and checks every reply.
-- Arguments: the body with @ID@ for its id, and the text that a right reply holds.

local ID_MARK = "@ID@"
-- Ids of nine digits keep the body's length constant.
local FIRST_ID = 100000000

local threads = {}
local unanswered = {}
local head, tail, expected

-- Global, so that done() can read them from the thread.
sent, wrong, first_wrong = 0, 0, ""

-- wrk is slower if this is defined at all.
local pause = tonumber(os.getenv("PAUSE_MS")) or 0
if pause > 0 then
  function delay() return pause end
end

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  local body = args[1]:gsub(ID_MARK, FIRST_ID)
  head, tail = wrk.format("POST", nil, nil, body):match("^(.*\r\n\r\n.-)" .. FIRST_ID .. "(.*)$")
  expected = args[2]
end

function request()
  local id = FIRST_ID + sent
  sent = sent + 1
  unanswered[id] = true
  return head .. id .. tail
end

function response(status, _, body)
  local id = tonumber(body:match('"id":(%d+)'))
  if status == 200 and unanswered[id] and body:find(expected, 1, true) then
    unanswered[id] = nil
    return
  end
  wrong = wrong + 1
  if wrong == 1 then
    first_wrong = status .. " " .. body:sub(1, 500)
  end
end

function done(summary, latency)
  local thread, errors = threads[1], summary.errors
  io.write(string.format(
    "RESULT %d %d %d %d %d %d %d %s\n",
    thread:get("sent"),
    summary.requests,
    thread:get("wrong"),
    errors.connect + errors.read + errors.write + errors.timeout,
    summary.duration,
    latency:percentile(50),
    latency:percentile(99),
    thread:get("first_wrong")
  ))
end
