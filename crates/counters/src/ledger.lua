-- One lease from one ledger, as `Ledger::lease` grants it from the database. Gateways of different releases share
-- these hashes, so their fields are a released format.
local start, finish, limit, wanted, spent, back_start, back_total, holder = unpack(ARGV)
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local held = redis.call('HMGET', KEYS[1], 'start', 'end', 'leased', holder)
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
leased = math.min(math.max(0, leased - math.max(0, total - counted)) + spent, 2 ^ 52)
counted = math.max(counted, total)
local granted = math.min(tonumber(wanted), math.ceil(math.max(0, limit - leased) / 4))
leased = leased + granted
if granted + spent + total > 0 then
  if is_new then redis.call('DEL', KEYS[1]) end
  redis.call('HSET', KEYS[1], 'start', start, 'end', finish, 'leased', leased, holder, counted)
  redis.call('PEXPIREAT', KEYS[1], finish + 10000)
end
return {now, granted, math.max(0, limit - leased), counted, start, finish}
