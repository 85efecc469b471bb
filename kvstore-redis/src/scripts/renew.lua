#!lua flags=allow-oom
-- KEYS: the row. ARGV: the retention.
local newest = redis.call('ZRANGE', KEYS[1], -1, -1, 'WITHSCORES')[2]
return newest and redis.call('PEXPIREAT', KEYS[1], string.format('%d', newest + ARGV[1])) or 0
