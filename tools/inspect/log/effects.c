#include "tools/inspect/log/effects.h"

#include "base/require.h"

static const struct op_effect effects[OP_LIMIT] = {
    [OP_SADD] = {EFFECT_SETS_MEMBERS, .type = VALUE_SET},
    [OP_SREM] = {EFFECT_REMOVES_MEMBERS, VALUE_SET, .only_removes = true},
    [OP_ZADD] = {EFFECT_UPDATES_MEMBERS, .type = VALUE_ZSET},
    [OP_ZREM] = {EFFECT_REMOVES_MEMBERS, VALUE_ZSET, .only_removes = true},
    [OP_ZREMRANGE] = {EFFECT_REMOVES_RANKS, VALUE_ZSET, .only_removes = true},
    [OP_HSET] = {EFFECT_SETS_MEMBERS, .type = VALUE_HASH},
    [OP_HUPDATE] = {EFFECT_UPDATES_MEMBERS, .type = VALUE_HASH},
    [OP_HDEL] = {EFFECT_REMOVES_MEMBERS, VALUE_HASH, .only_removes = true},

    [OP_SET] = {EFFECT_SETS_STRING, .type = VALUE_STRING},
    [OP_SETRANGE] = {EFFECT_EDITS_STRING, .type = VALUE_STRING},
    [OP_PFADD] = {EFFECT_EDITS_STRING, .type = VALUE_STRING},
    [OP_PFMERGE] = {EFFECT_EDITS_STRING, .type = VALUE_STRING},

    [OP_LPUSH] = {EFFECT_PUSHES_HEAD, .type = VALUE_LIST},
    [OP_RPUSH] = {EFFECT_PUSHES_TAIL, .type = VALUE_LIST},
    [OP_LINSERT] = {EFFECT_INSERTS_ELEMENT, .type = VALUE_LIST},
    [OP_LSET] = {EFFECT_SETS_ELEMENT, .type = VALUE_LIST},
    [OP_LPOP] = {EFFECT_POPS_HEAD, VALUE_LIST, .only_removes = true},
    [OP_RPOP] = {EFFECT_POPS_TAIL, VALUE_LIST, .only_removes = true},
    [OP_LTRIM] = {EFFECT_TRIMS, VALUE_LIST, .only_removes = true},
    [OP_LREM] = {EFFECT_REMOVES_ELEMENTS, VALUE_LIST, .only_removes = true},

    [OP_EXPIRE] = {.effect = EFFECT_SETS_DEADLINE},
    [OP_PERSIST] = {.effect = EFFECT_SETS_DEADLINE},
    [OP_EXPIRED] = {.effect = EFFECT_EXPIRES_KEY},
    [OP_EXPIRE_MEMBERS] = {.effect = EFFECT_SETS_MEMBER_DEADLINES},
    [OP_PERSIST_MEMBERS] = {.effect = EFFECT_SETS_MEMBER_DEADLINES},
    [OP_REMOVE_MEMBERS] = {EFFECT_REMOVES_MEMBERS, .only_removes = true},
    [OP_EXPIRED_MEMBERS] = {EFFECT_EXPIRES_MEMBERS, .only_removes = true},
    [OP_EXPIRED_UNTIL] = {EFFECT_EXPIRES_MEMBERS, .only_removes = true},

    [OP_FLUSHDB] = {.effect = EFFECT_FLUSHES},
    [OP_SWAPDB] = {.effect = EFFECT_SWAPS},
    [OP_RENAME] = {.effect = EFFECT_RENAMES},
    [OP_DEL] = {.effect = EFFECT_REPLACES},
    [OP_COPY] = {.effect = EFFECT_REPLACES},
    [OP_BITOP] = {.effect = EFFECT_REPLACES},
    [OP_SINTERSTORE] = {.effect = EFFECT_REPLACES},
    [OP_SUNIONSTORE] = {.effect = EFFECT_REPLACES},
    [OP_SDIFFSTORE] = {.effect = EFFECT_REPLACES},
    [OP_SQUERYSTORE] = {.effect = EFFECT_REPLACES},
    [OP_ZRANGESTORE] = {.effect = EFFECT_REPLACES},
    [OP_ZUNIONSTORE] = {.effect = EFFECT_REPLACES},
    [OP_ZINTERSTORE] = {.effect = EFFECT_REPLACES},
    [OP_ZDIFFSTORE] = {.effect = EFFECT_REPLACES},
    [OP_STORE_STRING] = {.effect = EFFECT_REPLACES},
    [OP_STORE_LIST] = {.effect = EFFECT_REPLACES},
    [OP_STORE_SET] = {.effect = EFFECT_REPLACES},
    [OP_STORE_ZSET] = {.effect = EFFECT_REPLACES},
    [OP_STORE_HASH] = {.effect = EFFECT_REPLACES},
};

const struct op_effect *effect_of(const struct change *change)
{
    REQUIRE(effects[change->op].effect != EFFECT_UNKNOWN);
    return &effects[change->op];
}
