#!lua flags=allow-oom
-- KEYS: names, stamps of expiring entries, stamps of lasting ones. ARGV: the last expired stamp, then triples of
-- name, stamp and the position in KEYS of the stamps that hold it.
-- It runs on a full server too, because freeing space takes writes, and each write is indexed first.
-- Members cannot expire by themselves, so each write removes more expired ones than it can add.
for _, name in ipairs(redis.call('ZRANGE', KEYS[2], '-inf', ARGV[1], 'BYSCORE', 'LIMIT', 0, #ARGV + 100)) do
    redis.call('ZREM', KEYS[1], name)
    redis.call('ZREM', KEYS[2], name)
end
for at = 2, #ARGV, 3 do
    redis.call('ZADD', KEYS[1], 0, ARGV[at])
    redis.call('ZADD', KEYS[tonumber(ARGV[at + 2])], 'GT', ARGV[at + 1], ARGV[at])
end
return 1
