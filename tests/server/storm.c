#include "tests/server/storm.h"

#include <ctype.h>

/* Placeholders:
 *     $s $z $l $h $t $p   a shared set, sorted set, list, hash, string or HyperLogLog
 *     $k                  any of those
 *     $o                  one of many keys for results, which so tend to last until they are compared
 *     $n  a size, small or large    $i  a small number    $m  a member    $e  a long member
 *     $d  a short life in ms        $b  a database        $w  STORM_WHOLE_SIZE
 * In upper case, a placeholder repeats its last value. A `whole` key changes by all its members at once. */

enum {
    RARE = 1,
    SELDOM = 4,
    USUAL = 10,
    OFTEN = 40,
    KEYS_A_TYPE = 3,
    RESULT_KEYS = 60,
    SMALL = 100,
    LARGE = 6000,
    LONG_MEMBER_SIZE = 400,
};

#define YEARS_AWAY "4000000000"
#define LASTING "20 <names 20>"
#define CALL(words) "redis.call(" words ") "
#define SCRIPT(body) "EVAL \"" body "\" 0"
/* Reads twice, around a step that may have to finish a job. */
#define AROUND(read, step)                                                                                   \
    "local function read() return " CALL(read) "end return {read(), " CALL(step) ", read()}"

/* clang-format off */
static const struct volley volleys[] = {
    {"SADD $s <ints $n>", .weight = OFTEN}, {"SADD $s <names $n> $e", .weight = OFTEN},
    {"SREM $s <ints $n>; SREM $s <names $n>"}, {"SPOP $s $n"}, {"SPOP $s; SADD $s $m"}, {"SMOVE $s $s $m"},
    {"SMEMBERS $s"}, {"SRANDMEMBER $s $n; SRANDMEMBER $s -$n"}, {"SSCAN $s 0 COUNT $n"},
    {"SMISMEMBER $s <names $n>"}, {"SINTER $s $s; SUNION $s $s"}, {"SDIFF $s $s; SINTERCARD 2 $s $s"},
    {"SINTERSTORE $o $s $s"}, {"SUNIONSTORE $o $s $s $s"}, {"SDIFFSTORE $o $s $s"}, {"SUNIONSTORE $s $S $s"},
    {"SQUERYSTORE $o 3 $s $s $z ($1|$2)-$3"}, {"SQUERY 2 $s $z $1^$2 RANDOM $n"},
    {"SQUERYSTORE $o 3 $s $s $z atleast(2,$1..$3) RANDOM $n"}, {"SQUERYFACETS 3 $s $z $s $1|$2 FACETS $1..$3"},
    {"ZQUERY 2 $s $z $1 BY $2 LIMIT $n 5; ZQUERY 2 $s $z $1|$2 BY $1..$2 REV LIMIT 0 $n"},
    {"SPEXPIRE $s $d MEMBERS $n <names $N>"}, {"SADDEX $s PX $d MEMBERS $n <ints $N>"},
    {"SPEXPIREAT $s " YEARS_AWAY "000 MEMBERS " LASTING}, {"SPERSIST $s MEMBERS $n <names $N>"},

    {"ZADD $z <pairs $n> 0.$i $e", .weight = OFTEN}, {"ZINCRBY $z 0.$i $m"}, {"ZREM $z <names $n>"},
    {"ZRANGE $z 0 -1 WITHSCORES"}, {"ZRANDMEMBER $z $n; ZSCAN $z 0 COUNT $n"}, {"ZPOPMIN $z $n"},
    {"ZREMRANGEBYRANK $z $i $n"}, {"ZREMRANGEBYSCORE $z $n +inf"}, {"ZRANGESTORE $o $z $i $n"},
    {"ZUNIONSTORE $o 3 $z $s $z WEIGHTS 0.$i 0.$i 0.$i"}, {"ZINTERSTORE $o 3 $z $z $s WEIGHTS 0.$i 0.$i -0"},
    {"ZDIFFSTORE $o 2 $z $s"}, {"ZUNIONSTORE $z 2 $Z $z AGGREGATE MAX"}, {"ZUNION 2 $z $s; ZINTERCARD 2 $z $z"},
    {"ZPEXPIRE $z $d MEMBERS $n <names $N>"}, {"ZPEXPIREAT $z " YEARS_AWAY "000 MEMBERS " LASTING},
    {"BZPOPMAX $z $z 0.003"}, {"BZMPOP 0.003 2 $z $z MIN COUNT $n"}, {"BZPOPDUE $z 0.003 $n"},
    {"BZPOPDUE $z 0.003 $n LEASE 0.01"}, {"BZMOVE $z $z MAX 0.003 COUNT $n"}, {"ZMOVE $z $z BYSCORE $i $n"},
    {"ZMOVEMEMBER $z $z MEMBERS $n <names $N>"}, {"ZRANDMEMBER $z $n WEIGHTED; ZRANDMEMBER $z -$n WEIGHTED"},

    {"RPUSH $l <ints $n>; LTRIM $L -9000 -1", .weight = OFTEN}, {"LPUSH $l $i $i; LSET $l $i $i"},
    {"LPOP $l $n"}, {"LRANGE $l 0 -1"}, {"LREM $l 0 $i"}, {"LTRIM $l $i $n"}, {"LINSERT $l AFTER $n $i"},
    {"LPOS $l $n COUNT 0"}, {"BLMOVE $l $l LEFT RIGHT 0.003"}, {"BLMPOP 0.003 2 $l $l RIGHT COUNT $n"},
    {"BLPOP $l $l 0.003"}, {"SORT $l DESC STORE $o"}, {"SORT $s ALPHA BY text* GET hash*->1 STORE $o"},
    {"SORT_RO $l BY hash*->1 GET text* LIMIT 0 $n ALPHA", .weight = SELDOM},

    {"HSET $h <pairs $n> $m $e", .weight = OFTEN}, {"HSET $h $e $m; HINCRBY $h n $i"},
    {"HDEL $h <ints $n>"}, {"HGETALL $h"}, {"HRANDFIELD $h $n WITHVALUES"},
    {"HPEXPIRE $h $d FIELDS $n <ints $N>"}, {"HPEXPIREAT $h " YEARS_AWAY "000 FIELDS " LASTING},

    {"SET $t <bytes $n00>"}, {"SETRANGE $t $n00 <bytes $n0>"}, {"APPEND $t $e; SETBIT $t $n000 1"},
    {"GET $t; BITCOUNT $t"}, {"BITOP XOR $o $t $t"}, {"BITOP NOT $t $t"}, {"SET $t $i PX $d"},
    {"BITFIELD $t INCRBY u8 $n $i SET i32 $n00 $i"}, {"MGET $t $t <names $n>"},
    {"MSET <pairs $n>; DEL <ints $N>", .weight = SELDOM},
    {"PFADD $p <names $n>"}, {"PFMERGE $p $p $p; PFCOUNT $p $p"}, {"MULTI; DEL $o; PFMERGE $O $p $p; EXEC"},

    {"DEL $k"}, {"PEXPIRE $k $d", .weight = OFTEN}, {"PERSIST $k"}, {"EXPIREAT $k " YEARS_AWAY},
    {"COPY $k $o REPLACE", .weight = OFTEN}, {"COPY $k $K DB $b REPLACE"}, {"MOVE $k $b"}, {"RENAME $k $o"},
    {"RENAME $s $s; RENAME $z $z"}, {"RENAME $l $l; RENAME $h $h"}, {"DUMP $k"}, {"KEYS *; RANDOMKEY"},
    {"SCAN 0 COUNT $n; DBSIZE"}, {"SELECT $b", .weight = SELDOM}, {"SWAPDB $b $b", .weight = SELDOM},
    {"FLUSHDB", .weight = RARE},

    {"WATCH $k; MULTI; SUNIONSTORE $o $s $s; SREM $S <ints $n>; ZPOPMAX $z $i; EXEC"},
    {"MULTI; SWAPDB 0 1; COPY $k $o REPLACE; SPOP $s $i; SWAPDB 0 1; EXEC", .weight = SELDOM},
    {"MULTI; COPY $s $o REPLACE; " SCRIPT(CALL("'sadd','$s','$m'")) "; EXEC"},
    {SCRIPT(CALL("'sunionstore','$s','$s','$s'") CALL("'copy','$S','$o','replace'"))},
    {SCRIPT(CALL("'zunionstore','$o',2,'$z','$s'") CALL("'zrem','$z','$m'") CALL("'lpop','$l'"))},
    {SCRIPT("local dump = " CALL("'dump','$k'") "if dump then " CALL("'restore','$o',0,dump,'replace'") "end")},
    {SCRIPT(AROUND("'scard','$s'", "'zadd','$z',$i,'$m'")), EQUAL},
    {SCRIPT(AROUND("'type','$o'", "'del','$k'")), EQUAL, OFTEN},
    {SCRIPT(AROUND("'scard','whole:copy'", "'persist','whole:set'")), EQUAL},
    {"MULTI; SCARD whole:copy; " SCRIPT(CALL("'persist','whole:set'")) "; SCARD whole:copy; EXEC", EQUAL},

    {"SADD whole:set <names $w>; SCARD whole:set", WHOLE}, {"SREM whole:set <names $w>", WHOLE},
    {"SPEXPIRE whole:set $d MEMBERS $w <names $w>; SMEMBERS whole:set", WHOLE},
    {"SUNIONSTORE whole:copy whole:set", WHOLE}, {"SCARD whole:copy", WHOLE}, {"SPOP whole:copy $w", WHOLE},
    {"ZADD whole:zset <pairs $w>", WHOLE}, {"ZINTERSTORE whole:zset 2 whole:zset whole:set", WHOLE},
    {"ZPEXPIRE whole:zset $d MEMBERS $w <names $w>; ZCARD whole:zset", WHOLE},
    {SCRIPT("return " CALL("'zcard','whole:zset'")), WHOLE},
    {"DEL whole:list; RPUSH whole:list <ints $w>", WHOLE},
    {"LPOP whole:list $w; LLEN whole:list", WHOLE},
    {"HSET whole:hash <pairs $w>", WHOLE}, {"HDEL whole:hash <ints $w>; HLEN whole:hash", WHOLE},
};
/* clang-format on */

static unsigned weight_of(const struct volley *volley)
{
    return volley->weight ? volley->weight : USUAL;
}

static const struct volley *pick_volley(struct random *random)
{
    for (;;) {
        const struct volley *volley = &volleys[random_below(random, COUNT_OF(volleys))];
        if (random_below(random, OFTEN) < weight_of(volley))
            return volley;
    }
}

static unsigned up_to(struct random *random, unsigned most)
{
    return 1 + (unsigned)random_below(random, most);
}

static void draw_value(struct random *random, int letter, struct buffer *value)
{
    static const char letters[] = "szlhtp";
    static const char *const stems[] = {"set", "zset", "list", "hash", "text", "estimate"};
    const char *type =
        letter == 'k' ? letters + random_below(random, COUNT_OF(stems)) : strchr(letters, letter);
    value->size = 0;
    if (type)
        buffer_printf(value, "%s%u", stems[type - letters], up_to(random, KEYS_A_TYPE));
    else if (letter == 'o')
        buffer_printf(value, "result%u", up_to(random, RESULT_KEYS));
    else if (letter == 'n')
        buffer_printf(value, "%u", up_to(random, random_below(random, 3) ? LARGE : SMALL));
    else if (letter == 'm' || letter == 'i')
        buffer_printf(value, "%s%u", letter == 'm' ? "m" : "", up_to(random, SMALL - 1));
    else if (letter == 'e')
        buffer_printf(value, "<bytes %u>", up_to(random, LONG_MEMBER_SIZE));
    else if (letter == 'd')
        buffer_printf(value, "%u", up_to(random, STORM_LONGEST_LIFE_MS));
    else
        buffer_printf(value, "%u", letter == 'b' ? up_to(random, STORM_DATABASES) - 1 : STORM_WHOLE_SIZE);
}

static void fill_in(struct random *random, const char *form, struct buffer *text)
{
    struct buffer values['z' - 'a' + 1] = {0};
    text->size = 0;
    for (; *form; form++) {
        if (*form != '$' || isdigit(form[1])) {
            buffer_append_byte(text, (uint8_t)*form);
            continue;
        }
        int letter = tolower(*++form);
        if (letter == *form)
            draw_value(random, letter, &values[letter - 'a']);
        buffer_append(text, buffer_slice(&values[letter - 'a']));
    }
    buffer_append_byte(text, '\0');
    for (size_t i = 0; i < COUNT_OF(values); i++)
        buffer_free(&values[i]);
}

const struct volley *storm_queue(struct random *random, struct remote *client, struct buffer *text,
                                 size_t *count)
{
    const struct volley *volley = pick_volley(random);
    fill_in(random, volley->form, text);
    *count = remote_queue_lines(client, (const char *)text->data);
    return volley;
}
