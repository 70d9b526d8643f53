-- One call's charges, of amounts and of members: all are weighed before any is taken.

-- The counter's name and span, the amount or the member, the limit and the cause.
local CHARGE_ARGUMENTS = 5
-- A member is so many hexadecimal digits, and no amount is as long.
local MEMBER_DIGITS = 32

local function skip_charges()
  local count = number()
  cursor = cursor + count * CHARGE_ARGUMENTS
end

-- Reads one call's charges. Gives their counters if all fit. If not, gives nil and the index, the
-- wait (-1 if it is endless) and the cause of the one with the longest wait.
local function weigh(only_looks)
  local count, wanted = number(), {}
  local start = cursor
  for index = 1, count do
    local name, span, asked = text(), number(), text()
    local counter
    if #asked == MEMBER_DIGITS then
      counter = load_members(name, span)
      if counter.latest > now and not only_looks then move_members_to_present(counter) end
      want_member(counter, start, asked)
    else
      counter = load_counter(name, span)
      if counter.refunds then apply_refunds(counter) end
      if counter.latest > now and not only_looks then move_hits_to_present(counter) end
      -- Charges on one counter add up, and the sum must be within the limit of each.
      if counter.wanted_at ~= start then
        counter.wanted_at, counter.want_high, counter.want_low = start, 0, 0
      end
      counter.want_high, counter.want_low = plus(counter.want_high, counter.want_low, big(asked))
    end
    wanted[index], cursor = counter, cursor + 2
  end
  local slowest, longest = 0, 0
  for index = 1, count do
    local counter, last = wanted[index], start + index * CHARGE_ARGUMENTS
    local max = ARGV[last - 1]
    local wait = counter.members and wait_for_member(counter, ARGV[last - 2], max) or wait_for(counter, max)
    if wait > longest then slowest, longest = index, wait end
  end
  if longest == 0 then return wanted end
  return nil, slowest - 1, longest == FOREVER and -1 or longest, ARGV[start + slowest * CHARGE_ARGUMENTS]
end

-- For the call whose row is added next.
local function take(wanted)
  for index = 1, #wanted do
    local counter = wanted[index]
    if counter.members then take_members(counter, audit_last + 1) else take_amount(counter, audit_last + 1) end
  end
end

-- Reads one charge of a refunded call, and undoes it.
local function give_back()
  local name, span, row, time, taken = text(), number(), number(), number(), text()
  if #taken == MEMBER_DIGITS then
    give_back_member(load_members(name, span), row, time, taken)
  else
    give_back_amount(load_counter(name, span), row, time, big(taken))
  end
end
