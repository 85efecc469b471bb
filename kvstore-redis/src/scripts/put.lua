#!lua
-- KEYS: the row. ARGV: its least expiry, the last rank past the cap, the last expired timestamp, then the cells.
local row = KEYS[1]
if redis.call('EXISTS', row) == 0 then
    redis.call('ZADD', row, unpack(ARGV, 4))
    redis.call('PEXPIREAT', row, ARGV[1])
else
    for at = 4, #ARGV, 2 do
        redis.call('ZREMRANGEBYSCORE', row, ARGV[at], ARGV[at])
    end
    redis.call('ZADD', row, unpack(ARGV, 4))
    redis.call('ZREMRANGEBYSCORE', row, '-inf', ARGV[3])
    -- Removing the last cell above took the expiry with it, and GT ignores a key that has none.
    if redis.call('PEXPIREAT', row, ARGV[1], 'GT') == 0 then
        redis.call('PEXPIREAT', row, ARGV[1], 'NX')
    end
end
return redis.call('ZREMRANGEBYRANK', row, 0, ARGV[2])
