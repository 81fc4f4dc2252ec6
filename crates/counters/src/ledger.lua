-- One lease from one ledger, as `Ledger::lease` grants it from the database. Gateways of different releases share
-- these hashes, so their fields are a released format.
local start, finish, limit, wanted, spent, back_start, back_total, holder, serial, unanswered = unpack(ARGV)
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local held = redis.call('HMGET', KEYS[1], 'start', 'end', 'leased', holder, holder .. ':receipts')
local leased, counted = tonumber(held[3]), tonumber(held[4])
-- A clock that has been set back by more than a window also begins a new one.
local is_new = not held[2] or now >= tonumber(held[2]) or held[1] - now > math.max(held[2] - held[1], 5000)
if is_new then
  start, finish, leased, counted = tonumber(start), tonumber(finish), 0, nil
  if now < start or now >= finish then return {now} end
else
  start, finish = tonumber(held[1]), tonumber(held[2])
end
local total = tonumber(back_start) == start and tonumber(back_total) or 0
-- A holder that is not known here hands back what a lost ledger granted.
counted = counted or total
leased = math.max(0, leased - math.max(0, total - counted))
counted = math.max(counted, total)

-- A receipt is a request's serial number, what it was granted, and what it reported as spent.
local receipts = {}
for number, granted, spent in string.gmatch(not is_new and held[5] or '', '(%d+),(%d+),(%d+)') do
  table.insert(receipts, {number, tonumber(granted), tonumber(spent)})
end
local function find(number)
  for index, receipt in ipairs(receipts) do
    if receipt[1] == number then return index end
  end
end
for number in string.gmatch(unanswered, '%d+') do
  local index = find(number)
  if index then
    local undone = table.remove(receipts, index)
    leased = math.max(0, leased - undone[2] - undone[3])
  end
  -- An empty receipt also stops the request, if it is still on its way.
  table.insert(receipts, {number, 0, 0})
end
local granted
if find(serial) then
  granted = receipts[find(serial)][2]
else
  leased = math.min(leased + spent, 2 ^ 52)
  granted = math.min(tonumber(wanted), math.ceil(math.max(0, limit - leased) / 4))
  leased = leased + granted
  if serial ~= '0' then table.insert(receipts, {serial, granted, tonumber(spent)}) end
end
local kept = ''
for index = math.max(1, #receipts - 7), #receipts do
  kept = kept .. string.format('%s,%.0f,%.0f ', unpack(receipts[index]))
end

if granted + spent + total + serial > 0 or unanswered ~= '' then
  if is_new then redis.call('DEL', KEYS[1]) end
  redis.call('HSET', KEYS[1], 'start', start, 'end', finish, 'leased', leased, holder, counted, holder .. ':receipts', kept)
  redis.call('PEXPIREAT', KEYS[1], finish + 10000)
end
return {now, granted, math.max(0, limit - leased), counted, start, finish}
