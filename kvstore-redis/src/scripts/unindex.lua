#!lua flags=allow-oom
-- KEYS: as for index.lua. ARGV: one triple as for index.lua.
local stamps = KEYS[tonumber(ARGV[3])]
if tonumber(redis.call('ZSCORE', stamps, ARGV[1]) or 0) <= tonumber(ARGV[2]) then
    redis.call('ZREM', KEYS[1], ARGV[1])
    redis.call('ZREM', stamps, ARGV[1])
end
return 1
