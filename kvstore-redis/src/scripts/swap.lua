-- KEYS: the value, and this call's receipt. ARGV: the expected version and the new record, each empty for none.
-- The cluster client resends a command whose reply was lost; the receipt gives the resent one the same answer.
if redis.call('EXISTS', KEYS[2]) == 1 then
    return 1
end
if redis.call('GETRANGE', KEYS[1], 0, 63) ~= ARGV[1] then
    return 0
end
if ARGV[2] == '' then
    redis.call('DEL', KEYS[1])
else
    redis.call('SET', KEYS[1], ARGV[2])
end
redis.call('SET', KEYS[2], '', 'EX', 60)
return 1
