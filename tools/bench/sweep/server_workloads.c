/* The commands that belong to no type: transactions, scripts, messages, connections and the server. */
#include "tools/bench/sweep/workloads.h"

#define READ_SCRIPT "'return redis.call(\"GET\", KEYS[1])'"
#define LIMIT_SCRIPT                                                                                         \
    "'local n = redis.call(\"INCR\", KEYS[1]) if n == 1 then redis.call(\"EXPIRE\", KEYS[1], 60) end "       \
    "return n'"
#define UNLOCK_SCRIPT                                                                                        \
    "'if redis.call(\"GET\", KEYS[1]) == ARGV[1] then return redis.call(\"DEL\", KEYS[1]) end return 0'"
#define WINDOW_SCRIPT                                                                                        \
    "'redis.call(\"ZREMRANGEBYSCORE\", KEYS[1], 0, ARGV[1]) if redis.call(\"ZCARD\", KEYS[1]) > 99 then "    \
    "return 0 end "                                                                                          \
    "return redis.call(\"ZADD\", KEYS[1], ARGV[1], ARGV[2])'"
#define JSON_SCRIPT                                                                                          \
    "'local order = cjson.decode(redis.call(\"GET\", KEYS[1])) order.visits = order.visits + 1 "             \
    "return redis.call(\"SET\", KEYS[1], cjson.encode(order))'"
#define MSGPACK_SCRIPT "'return cmsgpack.unpack(cmsgpack.pack(redis.call(\"HGETALL\", KEYS[1])))'"
#define JOIN_SCRIPT                                                                                          \
    "'local names = {} for i, id in ipairs(redis.call(\"SMEMBERS\", KEYS[1])) do "                           \
    "names[i] = redis.call(\"HGET\", \"user:\" .. id, \"name\") end return names'"
#define COMPUTE_SCRIPT                                                                                       \
    "'local parts = {} for i = 1, 100 do parts[i] = string.format(\"%d:%s\", i, ARGV[1]:sub(1, 8)) end "     \
    "return redis.sha1hex(table.concat(parts))'"

const struct sweep_workload multi_workloads[] = {
    {"empty", "MULTI; EXEC", NOTHING},
    {"reads", "MULTI; HGETALL @user; SCARD @friends; ZREVRANGE @feed 0 9; GET @counter; EXEC", IN_RESP3},
    {"rate-limit", "MULTI; INCR @new; EXPIRE @new 60; EXEC"},
    {"sign-up", "MULTI; HSET @new @profile; SADD @new+1 @tags.in*3; ZADD result @second @uuid; EXEC"},
    {"watch", "WATCH @counter; GET @counter; MULTI; SET @counter @number; EXEC", .undo = RELOAD},
    {"unwatch", "WATCH @user*3; UNWATCH"},
    {"discard", "MULTI; INCR @counter; DISCARD"},
    {0},
};

const struct sweep_workload script_workloads[] = {
    {"evalsha-empty", "EVALSHA 'return 1' 0"},
    {"evalsha-rate-limit", "EVALSHA " LIMIT_SCRIPT " 1 @new"},
    {"evalsha-unlock", "EVALSHA " UNLOCK_SCRIPT " 1 @session @session.value", .undo = RELOAD},
    {"evalsha-window", "EVALSHA " WINDOW_SCRIPT " 1 @feed @second @feed.out", .undo = RELOAD},
    {"evalsha-json", "EVALSHA " JSON_SCRIPT " 1 @order", .undo = RELOAD},
    {"evalsha-msgpack", "EVALSHA " MSGPACK_SCRIPT " 1 @user"},
    {"evalsha-50-calls", "EVALSHA " JOIN_SCRIPT " 1 @friends"},
    {"evalsha-compute", "EVALSHA " COMPUTE_SCRIPT " 0 @uuid"},
    {"evalsha-ro", "EVALSHA_RO " READ_SCRIPT " 1 @session"},
    {"eval", "EVAL " LIMIT_SCRIPT " 1 @new"},
    {"eval-ro", "EVAL_RO " READ_SCRIPT " 1 @session"},
    {"load", "SCRIPT LOAD " JSON_SCRIPT},
    {"load-and-flush", "SCRIPT LOAD " JSON_SCRIPT "; SCRIPT FLUSH"},
    {"exists", "SCRIPT EXISTS e0e1f9fabfc9d4800c877a703b823ac0578ff8db", .before = "SCRIPT LOAD 'return 1'"},
    {0},
};

const struct sweep_workload pubsub_workloads[] = {
    {"publish", "PUBLISH news @json", .listener = "SUBSCRIBE news"},
    {"publish-pattern", "PUBLISH @user @json", .listener = "PSUBSCRIBE user:*"},
    {"publish-unheard", "PUBLISH @user @json", NOTHING},
    {"subscribe", "SUBSCRIBE @user; UNSUBSCRIBE @user", IN_RESP3},
    {"psubscribe", "PSUBSCRIBE news.*; PUNSUBSCRIBE news.*"},
    {"channels", "PUBSUB CHANNELS", .listener = "SUBSCRIBE <names 50>"},
    {"numsub", "PUBSUB NUMSUB news", .listener = "SUBSCRIBE news"},
    {"numpat", "PUBSUB NUMPAT", .listener = "PSUBSCRIBE news.*"},
    {0},
};

const struct sweep_workload connection_workloads[] = {
    {"ping", "PING"},
    {"echo", "ECHO @json"},
    {"auth", "AUTH default @uuid"},
    {"hello", "HELLO 3", VARIES},
    {"select", "SELECT @digit"},
    {"reset", "RESET"},
    {"client-id", "CLIENT ID", VARIES},
    {"client-setname", "CLIENT SETNAME worker-@number"},
    {"client-getname", "CLIENT GETNAME", NOTHING},
    {"client-setinfo", "CLIENT SETINFO LIB-NAME redis-py"},
    {"client-info", "CLIENT INFO", VARIES},
    {"client-list", "CLIENT LIST", VARIES},
    {"client-kill-miss", "CLIENT KILL ID 999999999", NOTHING},
    {"client-unblock-miss", "CLIENT UNBLOCK 999999999", NOTHING},
    {"client-pause", "CLIENT PAUSE 1000 WRITE; CLIENT UNPAUSE"},
    {"client-reply", "CLIENT REPLY ON"},
    {"client-no-evict", "CLIENT NO-EVICT ON"},
    {0},
};

const struct sweep_workload server_workloads[] = {
    {"config-get", "CONFIG GET maxmemory", VARIES},
    {"config-set", "CONFIG SET slowlog-max-len 128"},
    {"config-resetstat", "CONFIG RESETSTAT"},
    {"info", "INFO", VARIES},
    {"info-section", "INFO replication", VARIES},
    {"command", "COMMAND", VARIES},
    {"command-count", "COMMAND COUNT", VARIES},
    {"command-info", "COMMAND INFO sadd", VARIES},
    {"command-docs", "COMMAND DOCS zadd", VARIES},
    {"command-list", "COMMAND LIST", VARIES},
    {"command-getkeys", "COMMAND GETKEYS SINTERSTORE @tags*3"},
    {"command-getkeysandflags", "COMMAND GETKEYSANDFLAGS SINTERSTORE @tags*3", VARIES},
    {"slowlog-get", "SLOWLOG GET 0", NOTHING},
    {"slowlog-len", "SLOWLOG RESET; SLOWLOG LEN; PING", VARIES},
    {"monitor", "GET @session", .listener = "MONITOR"},
    {"time", "TIME", VARIES},
    {"memory-usage", "MEMORY USAGE @feed", VARIES},
    {"memory-usage-large", "MEMORY USAGE @visitors", VARIES},
    {"lastsave", "LASTSAVE", VARIES},
    {"role", "ROLE", VARIES},
    {"wait", "WAIT 0 0", NOTHING},
    {"waitaof", "WAITAOF 1 0 0"},
    {"save", "SAVE", SINGLY | SAVES, "MSET @new.put*1000"},
    {"bgsave", "BGSAVE", SINGLY | SAVES, "MSET @new.put*1000"},
    {0},
};
