#include "tools/inspect/log/effects.h"

#include "base/require.h"
#include "tools/inspect/log/changes.h"

static const struct op_effect effects[] = {
    {"sadd", EFFECT_SETS_MEMBERS, .type = VALUE_SET},
    {"srem", EFFECT_REMOVES_MEMBERS, VALUE_SET, .only_removes = true},
    {"zadd", EFFECT_UPDATES_MEMBERS, .type = VALUE_ZSET},
    {"zrem", EFFECT_REMOVES_MEMBERS, VALUE_ZSET, .only_removes = true},
    {"zremrange", EFFECT_REMOVES_RANKS, VALUE_ZSET, .only_removes = true},
    {"hset", EFFECT_SETS_MEMBERS, .type = VALUE_HASH},
    {"hupdate", EFFECT_UPDATES_MEMBERS, .type = VALUE_HASH},
    {"hdel", EFFECT_REMOVES_MEMBERS, VALUE_HASH, .only_removes = true},

    {"set", EFFECT_SETS_STRING, .type = VALUE_STRING},
    {"setrange", EFFECT_EDITS_STRING, .type = VALUE_STRING},
    {"pfadd", EFFECT_EDITS_STRING, .type = VALUE_STRING},
    {"pfmerge", EFFECT_EDITS_STRING, .type = VALUE_STRING},

    {"lpush", EFFECT_PUSHES_HEAD, .type = VALUE_LIST},
    {"rpush", EFFECT_PUSHES_TAIL, .type = VALUE_LIST},
    {"linsert", EFFECT_INSERTS_ELEMENT, .type = VALUE_LIST},
    {"lset", EFFECT_SETS_ELEMENT, .type = VALUE_LIST},
    {"lpop", EFFECT_POPS_HEAD, VALUE_LIST, .only_removes = true},
    {"rpop", EFFECT_POPS_TAIL, VALUE_LIST, .only_removes = true},
    {"ltrim", EFFECT_TRIMS, VALUE_LIST, .only_removes = true},
    {"lrem", EFFECT_REMOVES_ELEMENTS, VALUE_LIST, .only_removes = true},

    {"expire", .effect = EFFECT_SETS_DEADLINE},
    {"persist", .effect = EFFECT_SETS_DEADLINE},
    {"expired", .effect = EFFECT_EXPIRES_KEY},
    {"expire-members", .effect = EFFECT_SETS_MEMBER_DEADLINES},
    {"persist-members", .effect = EFFECT_SETS_MEMBER_DEADLINES},
    {"remove-members", EFFECT_REMOVES_MEMBERS, .only_removes = true},
    {"expired-members", EFFECT_EXPIRES_MEMBERS, .only_removes = true},
    {"expired-until", EFFECT_EXPIRES_MEMBERS, .only_removes = true},

    {"flushdb", .effect = EFFECT_FLUSHES},
    {"swapdb", .effect = EFFECT_SWAPS},
    {"rename", .effect = EFFECT_RENAMES},
    {"del", .effect = EFFECT_REPLACES},
    {"copy", .effect = EFFECT_REPLACES},
    {"bitop", .effect = EFFECT_REPLACES},
    {"sinterstore", .effect = EFFECT_REPLACES},
    {"sunionstore", .effect = EFFECT_REPLACES},
    {"sdiffstore", .effect = EFFECT_REPLACES},
    {"squerystore", .effect = EFFECT_REPLACES},
    {"zrangestore", .effect = EFFECT_REPLACES},
    {"zunionstore", .effect = EFFECT_REPLACES},
    {"zinterstore", .effect = EFFECT_REPLACES},
    {"zdiffstore", .effect = EFFECT_REPLACES},
    {"store-string", .effect = EFFECT_REPLACES},
    {"store-list", .effect = EFFECT_REPLACES},
    {"store-set", .effect = EFFECT_REPLACES},
    {"store-zset", .effect = EFFECT_REPLACES},
    {"store-hash", .effect = EFFECT_REPLACES},
};

const struct op_effect *effect_of(const struct change *change)
{
    for (size_t i = 0; i < COUNT_OF(effects); i++)
        if (change_is(change, effects[i].name))
            return &effects[i];
    UNREACHABLE();
}
