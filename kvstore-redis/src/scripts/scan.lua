#!lua flags=no-writes
-- KEYS: as for index.lua. ARGV: the two ends of the range, and the limit.
local entries = {}
for at, name in ipairs(redis.call('ZRANGE', KEYS[1], ARGV[1], ARGV[2], 'BYLEX', 'LIMIT', 0, ARGV[3])) do
    entries[at] = { name, tonumber(redis.call('ZSCORE', KEYS[2], name) or redis.call('ZSCORE', KEYS[3], name) or 0) }
end
return entries
