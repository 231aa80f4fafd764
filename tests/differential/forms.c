#include "tests/differential/forms.h"

enum {
    RARE = 1,
    SELDOM = 4,
    OFTEN = 30,
    CONSTANT = 100,
};

#define EXPIRY "( EX seconds | PX milliseconds | EXAT second | PXAT millisecond )"
#define CONDITION "[ ( NX | XX | GT | LT | XX GT | NX LT ) ]"
#define SCAN_OPTIONS "0 [ MATCH glob ] [ COUNT batch ]"
#define LIMIT "[ LIMIT count count ]"
#define SIDE "( LEFT | RIGHT )"
#define COMBINING "#{ ( zset | zset | set ) } [ WEIGHTS ={ weight } ] [ AGGREGATE ( SUM | MIN | MAX ) ]"
#define FIELDS "FIELDS #{ member }"

static const struct form sets[] = {
    {"SADD set *{ member }", .weight = CONSTANT},
    {"SREM set *{ member }", .weight = OFTEN},
    {"SCARD set"},
    {"SISMEMBER set member"},
    {"SMISMEMBER set *{ member }"},
    {"SMEMBERS set", SAME_ITEMS},
    {"SSCAN set " SCAN_OPTIONS, SAME_SCAN},
    {"SPOP set [ count ]", FAIR_POP},
    {"SRANDMEMBER set [ picks ]", FAIR_PICK},
    {"SMOVE set set member"},
    {"( SINTER | SUNION | SDIFF ) { set }", SAME_ITEMS, OFTEN},
    {"( SINTERSTORE | SUNIONSTORE | SDIFFSTORE ) set { set }", .weight = OFTEN},
    {"SINTERCARD #{ set } [ LIMIT count ]"},
};

static const struct form sorted_sets[] = {
    {"ZADD zset *{ score member }", .weight = CONSTANT},
    {"ZADD zset [ ( NX | XX ) ] [ ( GT | LT ) ] [ CH ] *{ score member }", .weight = OFTEN},
    {"ZADD zset [ ( NX | XX | NX XX ) ] [ ( GT | LT ) ] [ CH ] INCR score member"},
    {"ZINCRBY zset score member"},
    {"ZREM zset *{ member }"},
    {"ZCARD zset"},
    {"ZSCORE zset member"},
    {"ZMSCORE zset *{ member }"},
    {"( ZRANK | ZREVRANK ) zset member", .is_intact = true},
    {"( ZRANK | ZREVRANK ) zset member WITHSCORE", .since = 702},
    {"ZCOUNT zset bound bound"},
    {"ZRANGE zset index index [ REV ] [ WITHSCORES ]"},
    {"ZRANGE zset index index LIMIT count count", .weight = RARE},
    {"ZRANGE zset bound bound BYSCORE [ REV ] " LIMIT " [ WITHSCORES ]"},
    {"ZREVRANGE zset index index [ WITHSCORES ]"},
    {"( ZRANGEBYSCORE | ZREVRANGEBYSCORE ) zset bound bound [ WITHSCORES ] " LIMIT},
    {"ZRANGESTORE zset zset ( index index [ REV ] | bound bound BYSCORE [ REV ] " LIMIT " )"},
    {"ZREMRANGEBYRANK zset index index", .weight = SELDOM},
    {"ZREMRANGEBYSCORE zset bound bound", .weight = SELDOM},
    {"( ZPOPMIN | ZPOPMAX ) zset [ count ]"},
    {"ZMPOP #{ zset } ( MIN | MAX ) [ COUNT count ]"},
    {"( BZPOPMIN | BZPOPMAX ) { zset } timeout", .weight = SELDOM},
    {"BZMPOP timeout #{ zset } ( MIN | MAX ) [ COUNT count ]", .weight = SELDOM},
    {"ZRANDMEMBER zset [ picks [ WITHSCORES ] ]", FAIR_PICK},
    {"ZSCAN zset " SCAN_OPTIONS, SAME_SCAN},
    {"( ZUNION | ZINTER ) " COMBINING " [ WITHSCORES ]", .weight = OFTEN},
    {"( ZUNIONSTORE | ZINTERSTORE ) zset " COMBINING},
    {"( ZUNION | ZINTER ) #{ zset } [ WEIGHTS ={ weight } ] AGGREGATE COUNT WITHSCORES", .since = 808},
    {"ZDIFF #{ ( zset | set ) } [ WITHSCORES ]"},
    {"ZDIFFSTORE zset #{ ( zset | set ) }"},
    {"ZINTERCARD #{ ( zset | set ) } [ LIMIT count ]"},
    /* Ranges of members mean something only while all scores are equal. */
    {"ZADD dictionary *{ 0 member }", .weight = OFTEN, .is_intact = true},
    {"ZLEXCOUNT dictionary edge edge"},
    {"( ZRANGEBYLEX | ZREVRANGEBYLEX ) dictionary edge edge " LIMIT},
    {"ZRANGE dictionary edge edge BYLEX [ REV ] " LIMIT},
    {"ZRANGESTORE zset dictionary edge edge BYLEX [ REV ] " LIMIT, .weight = SELDOM},
    {"ZREMRANGEBYLEX dictionary edge edge", .weight = SELDOM},
};

static const struct form strings[] = {
    {"SET string value", .weight = OFTEN},
    {"SET string value [ ( NX | XX | NX XX ) ] [ GET ] [ ( " EXPIRY " | KEEPTTL | KEEPTTL EX 1 ) ]",
     .weight = OFTEN},
    {"( SETNX | GETSET | APPEND ) string value", .weight = OFTEN},
    {"SET string ( value | item ) ( IFEQ | IFNE ) ( value | item ) [ GET ] [ ( " EXPIRY " | KEEPTTL ) ]",
     .since = 804},
    {"SET string bit ( IFDEQ | IFDNE ) digest [ GET ]", .since = 804, .is_intact = true},
    {"DELEX string [ ( IFEQ bit | IFNE bit | IFDEQ digest | IFDNE digest ) ]", .since = 804},
    {"DIGEST string", .since = 804},
    {"MSETEX #{ string value } [ ( NX | XX | NX XX ) ] [ ( " EXPIRY " | KEEPTTL ) ]", .since = 804,
     .is_intact = true},
    {"SETEX string seconds value"},
    {"PSETEX string milliseconds value"},
    {"( GET | STRLEN | GETDEL | INCR | DECR ) string", .weight = OFTEN},
    {"GETEX string [ ( " EXPIRY " | PERSIST ) ]"},
    {"MGET { key }"},
    {"( MSET | MSETNX ) { string value }"},
    {"( INCRBY | DECRBY ) string integer"},
    {"INCRBYFLOAT string decimal"},
    {"( GETRANGE | SUBSTR ) string index index"},
    {"SETRANGE string offset value"},
    {"SET phrase letters"},
    {"LCS phrase phrase [ ( LEN | IDX | IDX | LEN IDX ) ] [ MINMATCHLEN count ] [ WITHMATCHLEN ]"},
    {"SETBIT string position bit"},
    {"GETBIT string position"},
    {"BITCOUNT string [ index index [ ( BYTE | BIT ) ] ]"},
    {"BITPOS string bit [ index [ index [ ( BYTE | BIT ) ] ] ]"},
    {"BITOP ( AND | OR | XOR | NOT ) string { string }"},
    {"BITOP ( DIFF | DIFF1 | ANDOR | ONE ) string { string }", .since = 802},
    {"BITFIELD string { [ OVERFLOW ( WRAP | SAT | FAIL ) ] "
     "( GET width slot | SET width slot operand | INCRBY width slot integer ) }"},
    {"BITFIELD_RO string { GET width slot }", .weight = SELDOM},
    {"PFADD estimate [ *{ member } ]"},
    {"PFCOUNT { estimate }"},
    {"PFMERGE { estimate }", .weight = SELDOM},
    {"DEL estimate", .weight = RARE},
};

static const struct form lists[] = {
    {"( LPUSH | RPUSH ) list *{ member }", .weight = CONSTANT},
    {"( LPUSHX | RPUSHX ) list { member }"},
    {"( LPOP | RPOP ) list [ count ]", .weight = OFTEN},
    {"LLEN list"},
    {"LINDEX list index"},
    {"LRANGE list index index"},
    {"LSET list place member"},
    {"LINSERT list ( BEFORE | AFTER ) member member", .weight = OFTEN},
    {"LREM list place member"},
    {"LTRIM list index index", .weight = SELDOM},
    {"LPOS list member [ RANK place ] [ COUNT count ] [ MAXLEN count ]"},
    {"RPOPLPUSH list list"},
    {"LMOVE list list " SIDE " " SIDE},
    {"LMPOP #{ list } " SIDE " [ COUNT count ]"},
    {"( BLPOP | BRPOP ) { list } timeout", .weight = SELDOM},
    {"BRPOPLPUSH list list timeout", .weight = SELDOM},
    {"BLMOVE list list " SIDE " " SIDE " timeout", .weight = SELDOM},
    {"BLMPOP timeout #{ list } " SIDE " [ COUNT count ]", .weight = SELDOM},
};

static const struct form hashes[] = {
    {"( HSET | HMSET ) hash *{ member item }", .weight = CONSTANT},
    {"( HSET | HSETNX ) hash member value"},
    {"( HGET | HEXISTS | HSTRLEN ) hash member", .weight = OFTEN},
    {"( HMGET | HDEL ) hash *{ member }", .weight = OFTEN},
    {"HLEN hash"},
    {"( HKEYS | HVALS ) hash", SAME_ITEMS},
    {"HGETALL hash", SAME_PAIRS},
    {"HINCRBY hash member integer"},
    {"HINCRBYFLOAT hash member decimal"},
    {"HRANDFIELD hash [ picks [ WITHVALUES ] ]", FAIR_PICK},
    {"HSCAN hash " SCAN_OPTIONS, SAME_SCAN},
    {"( HEXPIRE hash seconds | HPEXPIRE hash milliseconds | HEXPIREAT hash second | HPEXPIREAT hash "
     "millisecond ) "
     "[ ( NX | XX | GT | LT ) ] " FIELDS,
     .weight = OFTEN, .since = 704, .is_intact = true},
    {"( HTTL | HPTTL | HEXPIRETIME | HPEXPIRETIME ) hash " FIELDS, SAME_TIME, .since = 704,
     .is_intact = true},
    {"HSETEX hash [ ( FNX | FXX ) ] [ ( " EXPIRY " | KEEPTTL ) ] FIELDS #{ member item }", .weight = OFTEN,
     .since = 800, .is_intact = true},
    {"HGETEX hash [ ( " EXPIRY " | PERSIST ) ] " FIELDS, .since = 800, .is_intact = true},
    {"HGETDEL hash " FIELDS, .since = 800},
    {"HPERSIST hash " FIELDS, .since = 704, .is_intact = true},
};

static const struct form keys[] = {
    {"( DEL | UNLINK ) { key }", .weight = SELDOM},
    {"( EXISTS | TOUCH ) { key }"},
    {"TYPE key"},
    {"KEYS keyglob", SAME_ITEMS},
    {"SCAN 0 [ MATCH keyglob ] [ COUNT batch ] [ TYPE typename ]", SAME_SCAN},
    {"RANDOMKEY", FAIR_KEY},
    {"DBSIZE", SAME_SIZE},
    {"( RENAME | RENAMENX ) ( key key | set set | zset zset | list list | hash hash | string string )"},
    {"COPY ( key key | set set | zset zset | list list | hash hash | string string ) [ DB database ] [ "
     "REPLACE ]"},
    {"MOVE key database"},
    {"SELECT database", .weight = RARE},
    {"SWAPDB database database", .weight = RARE},
    {"( FLUSHDB | FLUSHALL ) [ ( SYNC | ASYNC ) ]", .weight = RARE},
    {"( EXPIRE key seconds | PEXPIRE key milliseconds | EXPIREAT key second | PEXPIREAT key millisecond "
     ") " CONDITION,
     .weight = OFTEN},
    {"( TTL | PTTL | EXPIRETIME | PEXPIRETIME ) key", SAME_TIME, OFTEN},
    {"PERSIST key"},
    {"DUMP key", SAME_DUMPED},
    {"( RESTORE | RESTORE-ASKING ) key 0 member [ REPLACE ] [ ABSTTL ]", .weight = RARE},
    {"( SORT | SORT_RO ) ( list | set | zset ) " LIMIT " [ ( ASC | DESC ) ] [ ALPHA ] [ { GET lookup } ]",
     SAME_SORTED},
    {"SORT ( list | set | zset ) " LIMIT " [ DESC ] [ ALPHA ] [ GET lookup ] STORE list", SAME_SORTED},
    {"SORT ( list | set | zset ) BY lookup " LIMIT " [ DESC ]", SAME_SORTED, .is_intact = true},
    {"SORT queue BY NOSORT " LIMIT " [ DESC ] [ GET lookup ]", .weight = SELDOM},
    {"RPUSH queue { member }", .weight = SELDOM},
    {"( PING [ member ] | ECHO member )", .weight = SELDOM},
    {"( EXEC | DISCARD | UNWATCH )", .weight = RARE, .is_intact = true},
};

const struct form_group form_groups[] = {
    {"sets", sets, COUNT_OF(sets)},          {"sorted sets", sorted_sets, COUNT_OF(sorted_sets)},
    {"strings", strings, COUNT_OF(strings)}, {"lists", lists, COUNT_OF(lists)},
    {"hashes", hashes, COUNT_OF(hashes)},    {"keys", keys, COUNT_OF(keys)},
};
const size_t form_group_count = COUNT_OF(form_groups);

static const struct {
    const char *commands, *reason;
} exemptions[] = {
    {"MULTI WATCH", "the test wraps the other forms in them"},
    {"OBJECT", "encodings differ by design; tests/cases pins ours"},
    {"DELIFEQ", "only Valkey has it; tests/cases pins it"},
    {"WAIT", "it is about replicas, whose protocols differ"},
    {"SUNIONCARD SDIFFCARD SQUERY SQUERYCARD SQUERYSTORE SQUERYFACETS ZQUERY ZPOPDUE BZPOPDUE SADDEX "
     "SEXPIRE SPEXPIRE SEXPIREAT SPEXPIREAT STTL SPTTL SEXPIRETIME SPEXPIRETIME SPERSIST "
     "ZEXPIRE ZPEXPIRE ZEXPIREAT ZPEXPIREAT ZTTL ZPTTL ZEXPIRETIME ZPEXPIRETIME ZPERSIST",
     "no oracle has them, so they are tested against models"},
    {"ZMOVE BZMOVE ZMOVEMEMBER", "only Redis 8.12 has them, so they are tested against a model"},
};

static bool has_word(const char *text, struct slice word)
{
    while (*(text += strspn(text, " "))) {
        size_t size = strcspn(text, " ");
        if (size == word.size && *text < 'a' && strncasecmp(text, (const char *)word.data, size) == 0)
            return true;
        text += size;
    }
    return false;
}

const char *form_exemption(struct slice command)
{
    for (size_t i = 0; i < COUNT_OF(exemptions); i++)
        if (has_word(exemptions[i].commands, command))
            return exemptions[i].reason;
    return NULL;
}

bool form_exists(struct slice command)
{
    for (size_t i = 0; i < form_group_count; i++)
        for (size_t j = 0; j < form_groups[i].count; j++)
            if (has_word(form_groups[i].forms[j].grammar, command))
                return true;
    return false;
}
