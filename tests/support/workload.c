#include "tests/support/workload.h"

#include "base/require.h"

#include <inttypes.h>

/* In a form, $s, $z, $h, $l and $k are a set, a sorted set, a hash, a list and a string, and $* any of them.
 * $m is a member, $v a value, $n a small number, $o an offset and $t a lifetime. A run of words in braces
 * comes many times, with members of one kind. */
static const char *const writes[] = {
    "SADD $s {$m}",
    "SADD $s {$m}",
    "SADD $s $m $m",
    "SREM $s {$m}",
    "SPOP $s $n",
    "SMOVE $s $s $m",
    "SUNIONSTORE $s $s $s",
    "SINTERSTORE $s $s $s",
    "SDIFFSTORE $s $s $s",
    "SQUERYSTORE $s 3 $s $s $z ($1|$2)-$3",
    "SADDEX $s PX $t MEMBERS 3 $m $m $m",
    "SPEXPIRE $s $t MEMBERS 2 $m $m",
    "SPERSIST $s MEMBERS 2 $m $m",
    "ZADD $z {$n $m}",
    "ZADD $z {$n $m}",
    "ZINCRBY $z $n $m",
    "ZREM $z {$m}",
    "ZPOPMIN $z $n",
    "ZPOPDUE $z $n LEASE 0.05",
    "ZMOVE $z $z MAX COUNT 9",
    "ZMOVE $z $z BYSCORE $n 12",
    "ZMOVEMEMBER $z $z MEMBERS 3 $m $m $m",
    "ZREMRANGEBYRANK $z $n 60",
    "ZUNIONSTORE $z 2 $z $s WEIGHTS 0.1 $n",
    "ZINTERSTORE $z 2 $z $z",
    "ZDIFFSTORE $z 2 $z $z",
    "ZRANGESTORE $z $z $n -1",
    "ZPEXPIRE $z $t MEMBERS 3 $m $m $m",
    "HSET $h {$m $n}",
    "HSET $h $m $v",
    "HDEL $h {$m}",
    "HSETEX $h PX $t FIELDS 2 $m $n $m $v",
    "HSETEX $h KEEPTTL FIELDS 2 $m $n $m $v",
    "HGETDEL $h FIELDS 2 $m $m",
    "HINCRBY $h $m $n",
    "HPEXPIRE $h $t FIELDS 3 $m $m $m",
    "RPUSH $l {$m}",
    "LPUSH $l $v $v",
    "LPOP $l $n",
    "LSET $l $n $v",
    "LINSERT $l BEFORE $m $v",
    "LREM $l 0 $m",
    "LTRIM $l $n -2",
    "LMOVE $l $l LEFT RIGHT",
    "SORT $s ALPHA STORE $l",
    "SET $k $v",
    "SET $k $n PX $t",
    "APPEND $k $v",
    "SETRANGE $k $o $v",
    "SETBIT $k $o 1",
    "BITOP XOR $k $k $k",
    "BITOP ONE $k $k $k $k",
    "MSETEX 2 $k $v $k $n PX $t",
    "INCRBY $k $n",
    "PFADD visitors {$m}",
    "PFMERGE all-visitors visitors",
    "PEXPIRE $* $t",
    "PERSIST $*",
    "DEL $*",
    "RENAME $s $s",
    "COPY $z $z REPLACE",
    "COPY $* copy REPLACE",
    "MOVE $* 1",
    "SWAPDB 0 1",
};

static const char *const reads[] = {
    "SMEMBERS $s",
    "SMISMEMBER $s {$m}",
    "SRANDMEMBER $s -5",
    "SRANDMEMBER $s $n",
    "SSCAN $s 0 COUNT 100",
    "SINTER $s $s",
    "SUNION $s $s",
    "SDIFF $s $s",
    "SINTERCARD 2 $s $s",
    "SQUERY 3 $s $s $z $1^$2&$3 RANDOM 5",
    "SPTTL $s MEMBERS 1 $m",
    "ZRANGE $z 0 -1 WITHSCORES",
    "ZRANGE $z +inf $n BYSCORE REV",
    "ZLEXCOUNT $z [m +",
    "ZMSCORE $z {$m}",
    "ZRANK $z $m",
    "ZRANDMEMBER $z $n",
    "ZRANDMEMBER $z $n WEIGHTED",
    "ZSCAN $z 0 COUNT 100",
    "ZUNION 2 $z $s",
    "ZINTER 2 $z $z",
    "HGETALL $h",
    "HMGET $h {$m}",
    "HRANDFIELD $h $n WITHVALUES",
    "HSCAN $h 0 COUNT 100",
    "LRANGE $l 0 -1",
    "LINDEX $l $n",
    "LPOS $l $m RANK -1",
    "GETRANGE $k $n $o",
    "BITCOUNT $k",
    "PFCOUNT visitors all-visitors",
    "KEYS *",
    "RANDOMKEY",
    "DUMP $*",
};

static const char TYPE_LETTERS[] = "szhlk";

enum member_kind {
    MEMBER_DENSE,
    MEMBER_NAME,
    MEMBER_SPARSE,
    MEMBER_KINDS,
};

enum {
    SMALL_LIMIT = 20,
    SHORT_VALUE = 40,
    LONG_VALUE = 6000,
    LONG_MEMBER = 400,
    RARELY = 200,
};

static uint64_t below(struct workload *workload, uint64_t bound)
{
    return random_below(&workload->random, bound);
}

/* Low numbers come more often, so that requests meet each other's members and most values stay small. */
static uint64_t skewed(struct workload *workload, uint64_t bound)
{
    return below(workload, 1 + below(workload, 1 + below(workload, bound)));
}

static void add_member(struct workload *workload, enum member_kind kind, struct phrase *request)
{
    const uint64_t sparse_step = UINT64_C(0x10000000F1);
    uint64_t number = skewed(workload, SMALL_LIMIT * workload->most_items);
    if (kind == MEMBER_NAME)
        phrase_add_format(request, "m%0*" PRIu64, below(workload, RARELY) ? 1 : LONG_MEMBER, number);
    else
        phrase_add_integer(request, (int64_t)(kind == MEMBER_DENSE ? number : number * sparse_step));
}

static void add_value(struct workload *workload, struct phrase *request)
{
    uint8_t bytes[LONG_VALUE];
    size_t size = below(workload, below(workload, 4) ? SHORT_VALUE : LONG_VALUE);
    random_fill(&workload->random, bytes, size);
    phrase_add(request, slice_of(bytes, size));
}

static void add_word(struct workload *workload, struct slice word, enum member_kind kind,
                     struct phrase *request)
{
    int letter = word.size == 2 && word.data[0] == '$' ? word.data[1] : 0;
    if (letter == '*')
        letter = (unsigned char)TYPE_LETTERS[below(workload, strlen(TYPE_LETTERS))];
    if (letter == 0)
        phrase_add(request, word);
    else if (letter == 'm')
        add_member(workload, kind, request);
    else if (letter == 'v')
        add_value(workload, request);
    else if (letter == 'n')
        phrase_add_integer(request, (int64_t)below(workload, SMALL_LIMIT));
    else if (letter == 'o')
        phrase_add_integer(request, (int64_t)skewed(workload, SMALL_LIMIT * LONG_VALUE));
    else if (letter == 't')
        phrase_add_integer(request, workload->shortest_life_ms * (int64_t)(1 + below(workload, SMALL_LIMIT)));
    else
        phrase_add_format(request, "%c%d", letter, (int)below(workload, WORKLOAD_KEYS_A_TYPE));
}

/* Returns the brace, or the end, at which it stopped. */
static const char *add_words(struct workload *workload, const char *form, enum member_kind kind,
                             struct phrase *request)
{
    for (size_t size; (size = strcspn(form, " {}")) > 0; form += size + (form[size] == ' '))
        add_word(workload, slice_of(form, size), kind, request);
    return form;
}

void workload_expand(struct workload *workload, const char *form, struct phrase *request)
{
    enum member_kind kind = (enum member_kind)below(workload, MEMBER_KINDS);
    phrase_clear(request);
    const char *rest = add_words(workload, form, kind, request);
    if (*rest == '\0')
        return;
    REQUIRE(*rest == '{');
    for (uint64_t count = 1 + below(workload, below(workload, 2) ? workload->most_items : SMALL_LIMIT);
         count--;)
        add_words(workload, rest + 1, kind, request);
}

void workload_write(struct workload *workload, struct phrase *request)
{
    workload_expand(workload, below(workload, RARELY) ? writes[below(workload, COUNT_OF(writes))] : "FLUSHDB",
                    request);
}

void workload_read(struct workload *workload, struct phrase *request)
{
    workload_expand(workload, reads[below(workload, COUNT_OF(reads))], request);
}
