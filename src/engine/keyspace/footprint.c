#include "engine/keyspace/footprint.h"

#include "engine/engine_internal.h"
#include "engine/keyspace/member_deadlines.h"

static size_t side_footprint(struct slice key, const struct value *value)
{
    return value_count(value) ? entry_footprint(key, &(struct key_info){.value = *value}) : 0;
}

size_t key_footprint(struct slice key, const struct key_info *info, const struct value *member_deadlines)
{
    return entry_footprint(key, info) + side_footprint(key, member_deadlines);
}

size_t transaction_key_footprint(struct transaction *transaction, struct slice key,
                                 const struct key_info *info)
{
    struct value deadlines = transaction_member_deadlines(transaction, key);
    struct value masked = database_side_value(transaction_database(transaction), TABLE_MASKED, key,
                                              VALUE_HASH, &transaction->arena);
    return key_footprint(key, info, &deadlines) + side_footprint(key, &masked);
}
