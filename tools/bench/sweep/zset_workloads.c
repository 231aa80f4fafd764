#include "tools/bench/sweep/workloads.h"

#define ONE_RATING "@rated MEMBERS 1 @rated.in"
#define EXPIRE_RATING "ZEXPIRE @rated @ttl MEMBERS 1 @rated.in"
/* A job that is due before all that the schedule has. */
#define ADD_EARLY_JOB "ZADD @schedule @number @schedule.out"
#define POP_DUE_JOB "ZRANGE @schedule -inf " FAR_SECOND " BYSCORE LIMIT 0 1; ZPOPMIN @schedule"
/* No stock command puts back what it has read, so the peers run scripts. */
#define LEASE_SCRIPT                                                                                         \
    "'local job = redis.call(\"ZRANGE\", KEYS[1], \"-inf\", ARGV[1], \"BYSCORE\", \"LIMIT\", 0, 1, "         \
    "\"WITHSCORES\") "                                                                                       \
    "if job[1] then redis.call(\"ZADD\", KEYS[1], ARGV[2], job[1]) end return job'"
#define LEASE_DUE_JOB "EVALSHA " LEASE_SCRIPT " 1 @schedule 1000000000 " FAR_SECOND
#define MOVE_SCRIPT(take)                                                                                    \
    "'" take " local words, moved = {}, {} for i = 1, #taken, 2 do "                                         \
    "words[i], words[i + 1], moved[#moved + 1] = taken[i + 1], taken[i], {taken[i], taken[i + 1]} end "      \
    "if not taken[1] then return false end redis.call(\"ZADD\", KEYS[2], unpack(words)) return moved'"
#define MOVE_END "EVALSHA " MOVE_SCRIPT("local taken = redis.call(ARGV[1], KEYS[1], ARGV[2])")
#define MOVE_SCORES                                                                                          \
    "EVALSHA " MOVE_SCRIPT(                                                                                  \
        "local taken = redis.call(\"ZRANGEBYSCORE\", KEYS[1], ARGV[1], ARGV[2], \"WITHSCORES\") "            \
        "redis.call(\"ZREMRANGEBYSCORE\", KEYS[1], ARGV[1], ARGV[2])")
#define MOVE_NAMED                                                                                           \
    "EVALSHA " MOVE_SCRIPT(                                                                                  \
        "local taken = {} for i, score in ipairs(redis.call(\"ZMSCORE\", KEYS[1], unpack(ARGV))) do "        \
        "if score then taken[#taken + 1] = ARGV[i] taken[#taken + 1] = score end end "                       \
        "redis.call(\"ZREM\", KEYS[1], unpack(ARGV))")
/* It reads the whole set, and draws with repeats. */
#define DRAW_BY_SUMS                                                                                         \
    "EVALSHA 'local all, sums, picks = redis.call(\"ZRANGE\", KEYS[1], 0, -1, \"WITHSCORES\"), {[0] = 0}, "  \
    "{} "                                                                                                    \
    "for i = 1, #all / 2 do sums[i] = sums[i - 1] + all[2 * i] end for pick = 1, tonumber(ARGV[1]) do "      \
    "local at, low, high = math.random() * sums[#sums], 1, #sums while low < high do "                       \
    "local middle = math.floor((low + high) / 2) if sums[middle] > at then high = middle else low = middle " \
    "+ 1 end "                                                                                               \
    "end picks[pick] = all[2 * low - 1] end return picks'"
/* It keeps a uniform pick with the chance of its score over the highest, which is quicker on a large set. */
#define DRAW_BY_TRIES                                                                                        \
    "EVALSHA 'local top, picks, has_won = redis.call(\"ZRANGE\", KEYS[1], -1, -1, \"WITHSCORES\")[2], {}, "  \
    "{} "                                                                                                    \
    "local wanted = tonumber(ARGV[1]) while #picks < wanted do "                                             \
    "local tries = redis.call(\"ZRANDMEMBER\", KEYS[1], 2 * (#picks - wanted), \"WITHSCORES\") "             \
    "for i = 1, #tries, 2 do if #picks < wanted and not has_won[tries[i]] and "                              \
    "math.random() * top < tonumber(tries[i + 1]) then has_won[tries[i]] = true picks[#picks + 1] = "        \
    "tries[i] "                                                                                              \
    "end end end return picks'"

const struct sweep_workload zset_workloads[] = {
    {"zadd-new-key", "ZADD @new @feed.old"},
    {"zadd-feed", "ZADD @feed @feed.add", EVERY_WAY, .undo = "ZREM @feed @feed.out"},
    {"zadd-feed-capped", "ZADD @feed @feed.add; ZREMRANGEBYRANK @feed 0 -31", .undo = RELOAD},
    {"zadd-update", "ZADD @rated @rated.put", NOTHING, .undo = "ZADD @rated @rated.old"},
    {"zadd-present", "ZADD @feed NX @feed.put", NOTHING},
    {"zadd-league", "ZADD @league @league.add; ZREM @league @league.out"},
    {"zadd-large", "ZADD @board @board.add", .undo = "ZREM @board @board.out"},
    {"zadd-large-20", "ZADD @board @board.add*20", .undo = "ZREM @board @board.out*20"},
    {"zadd-large-uuids", "ZADD @schedule @schedule.add", .undo = "ZREM @schedule @schedule.out"},
    {"zadd-large-update", "ZADD @board @board.put", NOTHING, .undo = "ZADD @board @board.old"},
    {"zadd-large-greater", "ZADD @board GT CH @board.put", SOMETIMES, .undo = "ZADD @board @board.old"},
    {"zincrby", "ZINCRBY @rated @digit @rated.in", IN_RESP3, .undo = "ZADD @rated @rated.old"},
    {"zincrby-large", "ZINCRBY @board @position @board.in", .undo = "ZADD @board @board.old"},
    {"zrem-feed", "ZREM @feed @feed.in", .undo = "ZADD @feed @feed.old"},
    {"zrem-large", "ZREM @board @board.in", .undo = "ZADD @board @board.old"},
    {"zrem-miss", "ZREM @feed @feed.out", NOTHING},
    {"zremrangebyrank", "ZREMRANGEBYRANK @feed 0 4", .undo = RELOAD},
    {"zremrangebyrank-large", "ZREMRANGEBYRANK @schedule 0 0", .before = ADD_EARLY_JOB},
    {"zremrangebyscore", "ZREMRANGEBYSCORE @feed -inf @feed.value", .undo = RELOAD},
    {"zremrangebyscore-large", "ZREMRANGEBYSCORE @board -@number -@number", SOMETIMES,
     "ZADD @board -@number @board.out"},
    {"zremrangebyscore-miss", "ZREMRANGEBYSCORE @feed -inf 0", NOTHING},
    {"zremrangebylex", "ZREMRANGEBYLEX @lexicon [@lexicon.in [@lexicon.in",
     .undo = "ZADD @lexicon @lexicon.old"},

    {"zpopmin-feed", "ZPOPMIN @feed", IN_RESP3, .undo = RELOAD},
    {"zpopmin-large", "ZPOPMIN @schedule", .before = ADD_EARLY_JOB},
    {"zpopmin-league-10", "ZPOPMIN @league 10", .undo = RELOAD},
    {"zpopmin-with-zadd", ADD_EARLY_JOB "; ZPOPMIN @schedule"},
    {"zpopmin-miss", "ZPOPMIN @new", NOTHING},
    {"zpopmax-rated", "ZPOPMAX @rated 3", .undo = RELOAD},
    {"zpopmax-large", "ZPOPMAX @board", .before = "ZADD @board @second @board.out"},
    {"bzpopmin", "BZPOPMIN @schedule 1", .before = ADD_EARLY_JOB},
    {"bzpopmax", "BZPOPMAX @new @rated 1", .undo = RELOAD},
    {"zmpop", "ZMPOP 2 @new @rated MIN COUNT 2", .undo = RELOAD},
    {"bzmpop", "BZMPOP 1 1 @schedule MIN", .before = ADD_EARLY_JOB},
    {"zpopdue", "ZPOPDUE @schedule", .before = ADD_EARLY_JOB, .stock = POP_DUE_JOB},
    {"bzpopdue", "BZPOPDUE @schedule 1", .before = ADD_EARLY_JOB, .stock = POP_DUE_JOB},
    {"zpopdue-lease", "ZPOPDUE @schedule LEASE 3600", .before = ADD_EARLY_JOB,
     .undo = "ZREM @schedule @schedule.out", .stock = LEASE_DUE_JOB},
    {"bzpopdue-lease", "BZPOPDUE @schedule 1 LEASE 3600", .before = ADD_EARLY_JOB,
     .undo = "ZREM @schedule @schedule.out", .stock = LEASE_DUE_JOB},

    {"zmove-feed", "ZMOVE @feed @new MIN", .undo = RELOAD, .stock = MOVE_END " 2 @feed @new ZPOPMIN 1"},
    {"zmove-league-20", "ZMOVE @league result MAX COUNT 20", .undo = RELOAD,
     .stock = MOVE_END " 2 @league result ZPOPMAX 20"},
    {"zmove-byscore", "ZMOVE @feed @new BYSCORE -inf @feed.value", .undo = RELOAD,
     .stock = MOVE_SCORES " 2 @feed @new -inf @feed.value"},
    {"bzmove-large", "BZMOVE @schedule result MIN 1", .before = ADD_EARLY_JOB,
     .stock = MOVE_END " 2 @schedule result ZPOPMIN 1"},
    {"zmovemember-rated", "ZMOVEMEMBER @rated @new MEMBERS 1 @rated.in", .undo = RELOAD,
     .stock = MOVE_NAMED " 2 @rated @new @rated.in"},
    {"zmovemember-large-10", "ZMOVEMEMBER @board result NX MEMBERS 10 @board.in*10",
     .undo = "ZADD @board @board.old*10", .stock = MOVE_NAMED " 2 @board result @board.in*10"},

    {"zcard", "ZCARD @feed"},
    {"zcard-large", "ZCARD @board"},
    {"zscore-feed", "ZSCORE @feed @feed.in", EVERY_WAY},
    {"zscore-miss", "ZSCORE @feed @feed.out", NOTHING},
    {"zscore-large", "ZSCORE @board @board.in"},
    {"zscore-large-miss", "ZSCORE @board @board.out", NOTHING},
    {"zscore-large-times", "ZSCORE @schedule @schedule.in"},
    {"zmscore-rated", "ZMSCORE @rated @rated.in*3 @rated.out"},
    {"zmscore-large-20", "ZMSCORE @board @board.in*20"},
    {"zrank-feed", "ZRANK @feed @feed.in", SOMETIMES},
    {"zrank-large", "ZRANK @board @board.in", SOMETIMES},
    {"zrank-miss", "ZRANK @board @board.out", NOTHING},
    {"zrevrank-league", "ZREVRANK @league @league.in WITHSCORE"},
    {"zrevrank-large", "ZREVRANK @board @board.in", SOMETIMES},
    {"zcount-feed", "ZCOUNT @feed @feed.value +inf"},
    {"zcount-large", "ZCOUNT @board @board.value +inf"},
    {"zlexcount", "ZLEXCOUNT @lexicon [@lexicon.in +"},
    {"zrandmember-feed", "ZRANDMEMBER @feed", VARIES},
    {"zrandmember-large-10", "ZRANDMEMBER @board 10 WITHSCORES", VARIES},
    {"zrandmember-weighted", "ZRANDMEMBER @rated -3 WEIGHTED", VARIES, .stock = DRAW_BY_SUMS " 1 @rated 3"},
    {"zrandmember-weighted-large-10", "ZRANDMEMBER @board 10 WEIGHTED", VARIES,
     .stock = DRAW_BY_TRIES " 1 @board 10"},
    {"zscan-feed", "ZSCAN @feed 0"},
    {"zscan-large", "ZSCAN @board 0 COUNT 100", VARIES},

    {"zrange-feed", "ZRANGE @feed 0 -1"},
    {"zrange-feed-scores", "ZRANGE @feed 0 9 REV WITHSCORES", EVERY_WAY},
    {"zrange-league", "ZRANGE @league 0 -1 WITHSCORES"},
    {"zrange-large-page", "ZRANGE @board 1000 1099"},
    {"zrange-large-all", "ZRANGE @season 0 -1 WITHSCORES"},
    {"zrange-large-byscore", "ZRANGE @schedule @schedule.value +inf BYSCORE LIMIT 0 20 WITHSCORES"},
    {"zrange-miss", "ZRANGE @new 0 -1", NOTHING},
    {"zrevrange-feed", "ZREVRANGE @feed 0 19"},
    {"zrevrange-large-top", "ZREVRANGE @board 0 9 WITHSCORES"},
    {"zrangebyscore-feed", "ZRANGEBYSCORE @feed @feed.value +inf"},
    {"zrangebyscore-large", "ZRANGEBYSCORE @board @board.value +inf LIMIT 0 10"},
    {"zrangebyscore-offset", "ZRANGEBYSCORE @board -inf +inf LIMIT @position 10"},
    {"zrevrangebyscore-feed", "ZREVRANGEBYSCORE @feed @feed.value -inf WITHSCORES LIMIT 0 10"},
    {"zrangebylex", "ZRANGEBYLEX @lexicon [@lexicon.in + LIMIT 0 10"},
    {"zrevrangebylex", "ZREVRANGEBYLEX @lexicon [@lexicon.in - LIMIT 0 10"},
    {"zrangestore-feed", "ZRANGESTORE @new @feed 0 9"},
    {"zrangestore-large", "ZRANGESTORE result @board 0 999"},

    {"zunion-feeds", "ZUNION 3 @feed*3 WITHSCORES"},
    {"zunion-count", "ZUNION 5 @friends*5 AGGREGATE COUNT WITHSCORES"},
    {"zunion-large", "ZUNION 2 @season*2"},
    {"zunionstore-rated", "ZUNIONSTORE @new 2 @rated*2 WEIGHTS 1 2"},
    {"zunionstore-feeds-20", "ZUNIONSTORE result 20 @feed*20 AGGREGATE MAX"},
    {"zunionstore-large", "ZUNIONSTORE result 2 @season*2"},
    {"zinter-rated", "ZINTER 2 @rated*2 WITHSCORES", SOMETIMES},
    {"zinter-with-set", "ZINTER 2 @rated @tags", SOMETIMES},
    {"zinter-small-with-large", "ZINTER 2 @league @board WITHSCORES"},
    {"zinterstore-feeds", "ZINTERSTORE @new 2 @feed*2", SOMETIMES},
    {"zinterstore-set-with-large", "ZINTERSTORE result 2 @circle @schedule WEIGHTS 0 1", SOMETIMES},
    {"zinterstore-large", "ZINTERSTORE result 2 @season*2"},
    {"zintercard-feeds", "ZINTERCARD 2 @feed*2", SOMETIMES},
    {"zintercard-large", "ZINTERCARD 2 @season*2"},
    {"zquery-rated", "ZQUERY 2 @tags @rated $1 BY $2 REV LIMIT 0 5 WITHSCORES", SOMETIMES,
     .stock = "ZINTERSTORE result 2 @tags @rated WEIGHTS 0 1; ZRANGE result 0 4 REV WITHSCORES"},
    {"zquery-narrow", "ZQUERY 2 @circle @schedule $1 BY $2 LIMIT 0 10", SOMETIMES,
     .stock = "ZINTERSTORE result 2 @circle @schedule WEIGHTS 0 1; ZRANGE result 0 9"},
    {"zquery-broad", "ZQUERY 2 @visitors @schedule $1 BY $2 REV LIMIT 20 20",
     .stock = "ZINTERSTORE result 2 @visitors @schedule WEIGHTS 0 1; ZRANGE result 20 39 REV"},
    {"zquery-mutual", "ZQUERY 20 @friends*20 any($1..$20) BY $1..$20 REV LIMIT 0 10 WITHSCORES",
     .stock = "ZUNIONSTORE result 20 @friends*20; ZRANGE result 0 9 REV WITHSCORES"},
    {"zquery-sums", "ZQUERY 2 @season*2 $1|$2 BY $1..$2 REV LIMIT 0 10 WITHSCORES",
     .stock = "ZUNIONSTORE result 2 @season*2; ZRANGE result 0 9 REV WITHSCORES"},
    {"zdiff-feeds", "ZDIFF 2 @feed*2"},
    {"zdiff-small-with-large", "ZDIFF 2 @league @board WITHSCORES"},
    {"zdiffstore-rated", "ZDIFFSTORE @new 2 @rated*2"},
    {"zdiffstore-large", "ZDIFFSTORE result 2 @season*2"},

    {"zexpire", EXPIRE_RATING, .undo = RELOAD},
    {"zpexpire", "ZPEXPIRE @rated 3600000 MEMBERS 1 @rated.in", .undo = RELOAD},
    {"zexpireat", "ZEXPIREAT @rated " FAR_SECOND " MEMBERS 1 @rated.in", .undo = RELOAD},
    {"zpexpireat", "ZPEXPIREAT @rated " FAR_MILLISECOND " MEMBERS 1 @rated.in", .undo = RELOAD},
    {"zttl", "ZTTL " ONE_RATING, VARIES, EXPIRE_RATING, RELOAD},
    {"zpttl", "ZPTTL " ONE_RATING, VARIES, EXPIRE_RATING, RELOAD},
    {"zexpiretime", "ZEXPIRETIME " ONE_RATING, VARIES, EXPIRE_RATING, RELOAD},
    {"zpexpiretime", "ZPEXPIRETIME " ONE_RATING, VARIES, EXPIRE_RATING, RELOAD},
    {"zpersist", "ZPERSIST " ONE_RATING, .before = EXPIRE_RATING, .undo = RELOAD},
    {0},
};
